"""Cases from a user's tables, logs and traces."""

import glob
import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from adjudge.core.case import Case, CaseSet
from adjudge.core.errors import InputError
from adjudge.core.text import plural
from adjudge.formats.cells import decimal_mark, read_text, read_time
from adjudge.formats.columns import KNOWN, checked_mapping
from adjudge.formats.documents import CutOff
from adjudge.formats.fields import NUMBERS, Layout
from adjudge.formats.fields import case_fields as case_fields
from adjudge.formats.identity import content_id, request_id
from adjudge.formats.logs import response_time
from adjudge.formats.messages import awaits_tools, reply_messages
from adjudge.formats.selection import Selection
from adjudge.formats.tables import Keeper, Reader, Source, is_empty, missing_column, no_rows
from adjudge.formats.traces import TRACE_KEYS, Traces
from adjudge.formats.values import Row, path_steps, structure

_log = logging.getLogger("adjudge")


def read_cases(
    source: Source | Sequence[str | PathLike[str]],
    mapping: Mapping[str, str] | None = None,
    *,
    limit: int | None = None,
    sample: float | None = None,
    since: str | None = None,
) -> CaseSet:
    """`mapping` is field to column or dotted path. `since` selects first, then `sample`, then `limit`."""
    mapping = checked_mapping(mapping)
    known = {*KNOWN, *mapping.values(), *(step for path in mapping.values() for step in path_steps(path)[:1])}
    readers = [Reader(each, known - {""}) for each in _sources(source)]
    name = readers[0].name + (f" and {plural(len(readers) - 1, 'more file')}" if readers[1:] else "")
    gathering = _Gathering(name, mapping, Selection(limit, sample, since))
    for reader in readers:
        gathering.read(reader)
    return gathering.finish()


def _sources(source: Any) -> list[Source]:
    paths = [source] if isinstance(source, str | PathLike) else source
    if not (isinstance(paths, list | tuple) and paths and all(isinstance(p, str | PathLike) for p in paths)):
        return [source]
    files: dict[Path, Source] = {}
    for path in map(os.fspath, paths):
        matches = [path]
        if glob.has_magic(path) and not os.path.exists(path):  # noqa: PTH110 (never raises)
            matches = sorted(glob.glob(os.path.expanduser(path), recursive=True))  # noqa: PTH111, PTH207
            if not (matches := [match for match in matches if not Path(match).is_dir()]):
                raise InputError(f"No file matches {path}.")
        for match in matches:
            files.setdefault(Path(match).absolute(), match)
    return list(files.values())


class _Entry(NamedTuple):
    id: str
    given: bool  # the input names the id
    question_id: str | None  # the id without its suffix, if it was made from the question
    logged: bool
    layout: Layout
    row: Row
    reader: Reader
    number: int


class _Gathering:
    """Rows pass once, and only as much of each is looked at as choosing it takes."""

    def __init__(self, name: str, mapping: dict[str, str], selection: Selection[_Entry]) -> None:
        self.name, self.mapping, self.selection = name, mapping, selection
        self.layouts: dict[tuple[str, ...], Layout] = {}
        self.keeper = Keeper()
        self.traces = Traces(selection)
        self.trace_reader: Reader | None = None
        self.asked: dict[str, int] = {}  # how often each question came
        self.skipped: Counter[str] = Counter()
        self.is_log = self.has_times = self.has_rows = False

    def read(self, reader: Reader) -> None:
        selection = self.selection
        try:
            for number, row in () if selection.full else reader:
                try:
                    if TRACE_KEYS.isdisjoint(row):
                        self.offer(row, reader, number)
                    else:
                        self.trace_reader, self.is_log, self.has_rows = reader, True, True
                        self.traces.add(row)
                except InputError as error:
                    raise reader.locate(error, number) from None
                if selection.full:
                    break
        except CutOff as error:
            layouts = self.layouts.values()
            chats = any("messages" in layout.places or "time" in layout.places for layout in layouts)
            if not (self.is_log or chats) or any(layout.is_test_set for layout in layouts):
                raise
            _log.warning(
                "%s is half written, and waits for the next run.", str(error).partition(": the last")[0]
            )

    def offer(self, row: Row, reader: Reader, number: int, *, traced: bool = False) -> None:
        if (layout := self.layouts.get(shape := tuple(row))) is None:
            layout = self.layouts[shape] = Layout(map(str, shape), self.mapping)
        question_id = None
        if not (given := bool(case_id := read_text(layout.value(row, "id")))):
            if case_id := request_id(layout, row) or "":
                self.is_log = True
            elif is_empty(row):
                return
            else:
                case_id = question_id = content_id(layout, row)
                self.asked[question_id] = repeat = self.asked.get(question_id, 0) + 1
                if repeat > 1:
                    case_id = f"{question_id}-{repeat}"
        self.has_rows = True
        if not self.selection.may_hold(case_id) or not self._is_recent(layout, row):
            return
        logged = traced or (request_id(layout, row) is not None if given else question_id is None)
        self.is_log |= logged
        if logged and awaits_tools(reply_messages(structure(layout.value(row, "answer"))) or []):
            self.skipped["in which the model only calls tools"] += 1
            return
        row = self.keeper.keep(row)
        self.selection.add(case_id, _Entry(case_id, given, question_id, logged, layout, row, reader, number))

    def _is_recent(self, layout: Layout, row: Row) -> bool:
        if self.selection.since is None:
            return True
        moment = read_time(layout.value(row, "time") or response_time(structure(layout.value(row, "answer"))))
        if moment is None:
            self.skipped["without a time"] += 1
            return False
        self.has_times = True
        return moment >= self.selection.since

    def finish(self) -> CaseSet:
        if reader := self.trace_reader:
            reader.unit = "trace"
            for number, row in enumerate(self.traces.rows(), 1):
                if not self.selection.full:
                    self.offer(row, reader, number, traced=True)
        entries = self.selection.take()
        if self.is_log and any(_has_case(entry.layout) for entry in entries):
            count = len(entries)
            entries = [entry for entry in entries if _has_case(entry.layout)]
            self.skipped["with no question, answer or messages"] += count - len(entries)
        notes = [f"{plural(count, 'row')} {why}" for why, count in self.skipped.items() if count]
        notes += self.traces.notes()
        if not entries:
            raise self._nothing(notes)
        self._check_mapping(entries)
        if notes:
            _log.warning("%s: left out %s.", self.name, "; ".join(notes))
        cases, fields = self._build(entries)
        return CaseSet(self.name, cases, frozenset(fields), tuple(self.keeper.columns))

    def _nothing(self, notes: list[str]) -> InputError:
        if not self.has_rows:
            return no_rows(self.name)
        if self.selection.since and self.skipped["without a time"] and not self.has_times:
            return InputError(
                f"--since needs times, and {self.name} has none. Name them with --map time=COLUMN"
            )
        options = ["--since"] * bool(self.selection.since) + ["--sample"] * self.selection.sampling
        after = f" after {' and '.join(options)}" if options else ""
        return InputError(f"{self.name}: no case is left{after}." + "".join(f" Left out {n}." for n in notes))

    def _check_mapping(self, entries: list[_Entry]) -> None:
        for name, path in self.mapping.items():
            having = ((entry, entry.layout.places[name]) for entry in entries if name in entry.layout.places)
            if path and not any(not at.steps or e.layout.value(e.row, name) is not None for e, at in having):
                raise missing_column(self.name, path, self.keeper.columns)

    def _build(self, entries: list[_Entry]) -> tuple[list[Case], set[str]]:
        marks = {
            name: decimal_mark(entry.layout.value(entry.row, name) for entry in entries)
            for name in NUMBERS
            if any(name in layout.places for layout in self.layouts.values())
        }
        cases, present = [], {"id"} if any(entry.given for entry in entries) else set()
        owners: dict[str, _Entry] = {}
        repeats: Counter[str] = Counter()
        spellings: dict[str, str] = {}
        for entry in entries:
            try:
                fields = entry.layout.fields(entry.row, marks)
            except InputError as error:
                raise entry.reader.locate(error, entry.number) from None
            fields["id"] = entry.id
            if (owner := owners.setdefault(entry.id, entry)) is not entry:
                if entry.given or owner.given:
                    raise InputError(
                        f"{entry.reader.where(entry.number)}: the id {entry.id!r} is also that of "
                        f"{owner.reader.where(owner.number)}. Give each case its own, or ignore ids with --map id="
                    )
                repeats[entry.id] += 1
                fields["id"] = f"{entry.id}-{repeats[entry.id] + 1}"
            if entry.logged and "contexts" in entry.layout.places and not fields.get("contexts"):
                if entry.layout.value(entry.row, "contexts") in (None, ""):
                    del fields["contexts"]  # this request had no retrieval, which is not an empty one
            if tags := fields.get("tags"):
                fields["tags"] = tuple(dict.fromkeys(spellings.setdefault(t.casefold(), t) for t in tags))
            present.update(name for name in fields if name != "id")
            positional = self.asked.get(entry.question_id or "", 0) > 1
            cases.append(Case(**fields, row=entry.row, positional_id=positional))
        if not any(case.history for case in cases) and not any("history" in e.layout.places for e in entries):
            present.discard("history")
        if "answer" in present:  # a row that lacks the key is as blank as an empty cell
            cases = [replace(case, answer="") if case.answer is None else case for case in cases]
        return cases, present


def _has_case(layout: Layout) -> bool:
    return any(name in layout.places for name in ("question", "answer", "messages", "turns"))
