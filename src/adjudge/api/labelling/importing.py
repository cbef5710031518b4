"""Reads filled-in sheets into the store: all of their labels, or none."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from adjudge.api.arguments import listed
from adjudge.api.labelling.join import AnyRun, AnyStore, Labelling, new_label, open_run
from adjudge.api.labelling.samples import chances
from adjudge.core.case import Case
from adjudge.core.errors import InputError
from adjudge.core.label import Label, standing
from adjudge.core.text import plural
from adjudge.formats.labels.ratings import is_blank, read_level
from adjudge.formats.labels.sheet import Entry, read_sheet
from adjudge.formats.tables import Source
from adjudge.store import labels as stored

_SHOWN_PROBLEMS = 10


def import_labels(
    sheet: Source,
    run: AnyRun = None,
    *,
    criterion: str | None = None,
    rater: str | None = None,
    columns: Iterable[str] = (),
    store: AnyStore = None,
) -> dict[str, Any]:
    """Reads a sheet from `export_labels`, or any table with `id` and `label` columns. A blank is no label.

    An exported sheet knows its own run and criterion. `columns` names label columns, one for each rater.
    If any cell cannot be read, the error names it and nothing is imported. Importing twice changes nothing.
    """
    source, entries = read_sheet(sheet, listed(columns))
    named = list(dict.fromkeys(entry.criterion.casefold() for entry in entries if entry.criterion))
    if len(named) > 1 and criterion is None:
        raise InputError(f"{source} has labels for {', '.join(named)}. Import one at a time, with -c.")
    if criterion is not None and named:
        entries = [entry for entry in entries if entry.criterion.casefold() in ("", criterion.casefold())]
        if not entries:
            raise InputError(f"{source} has labels for {', '.join(named)}, not for {criterion}.")
    with open_run(run or _own_run(entries, store), store, writes=True) as (found, opened):
        work = Labelling(found, criterion or next(iter(named), None), opened)
        file = Path(source).name if isinstance(sheet, str | os.PathLike) else None
        labels, blank = _labels(work, entries, rater, file)
        if not labels:
            raise InputError(
                f"{source} has no labels yet. Fill in its {entries[0].column!r} column and save it."
            )
        changes = _changes(work, labels, anonymous=not rater and not any(entry.rater for entry in entries))
        stored.append_labels(
            opened, work.subject, [label for label, change in changes if change != "unchanged"]
        )
    counts = Counter(change for _, change in changes)
    return {
        "run": work.info.id,
        "criterion": work.criterion.name,
        **{change: counts[change] for change in ("added", "corrected", "unchanged")},
        "blank": blank,
        "hand_picked": sum(label.sample is None for label in labels),
        "raters": sorted({label.rater for label in labels}),
    }


def _own_run(entries: Sequence[Entry], store: AnyStore) -> AnyRun:
    """The run that the sheet was exported from, if the store has it."""
    with suppress(InputError), open_run(next((e.key.run for e in entries if e.key), None), store) as (run, _):
        return run
    return None


def _labels(
    work: Labelling, entries: Sequence[Entry], rater: str | None, file: str | None
) -> tuple[list[Label], int]:
    by_id = {case.id: case for case, _ in work.results}
    by_content = {content: case for content, (case, _) in zip(work.contents, work.results, strict=True)}
    drawn, problems, blank = chances(work), list[str](), 0
    cases = [by_content.get(e.key.content) if e.key else by_id.get(e.case_id) for e in entries]
    rows = [(work.content(case), entry) for entry, case in zip(entries, cases, strict=True) if case]
    listed, filled = {own for own, _ in rows}, {own for own, entry in rows if not is_blank(entry.label)}
    waiting = drawn.keys() - standing(stored.history(work.store, work.subject)).keys()
    # Rows without keys are the sample's if they hold nothing else, and most of it: not a chosen few.
    is_sample = any(
        own <= drawn.keys() and 2 * len(own & sample) > len(sample)
        for own in (listed, filled)
        for sample in (set(drawn), waiting)
    )
    labels: dict[tuple[str, str], Label] = {}
    for entry, case in zip(entries, cases, strict=True):
        try:
            if (level := read_level(entry.label, work.levels)) is None:
                blank += 1
                continue
            case = _checked(work, entry, case)
            draws = drawn.get(work.content(case), []) if entry.key or is_sample else []
            draw = max(
                draws, key=lambda each: bool(entry.key and each[0] == entry.key.sample), default=(None, None)
            )
            label = new_label(work, case, level, entry.rater or rater, entry.note, *draw)._replace(
                source=file
            )
            if labels.setdefault((label.content, label.rater.casefold()), label).level != level:
                raise InputError(
                    "the same answer has another label further up. Make them agree, or name their raters."
                )
        except InputError as error:
            problems.append(f"{entry.where}, column {entry.column!r}: {error}")
    if problems:
        more = [f"... and {len(problems) - _SHOWN_PROBLEMS:,} more."] * (len(problems) > _SHOWN_PROBLEMS)
        opening = (
            f"Nothing was imported, because of {plural(len(problems), 'label')}. Mend or empty the cell:"
        )
        raise InputError("\n  ".join([opening, *problems[:_SHOWN_PROBLEMS], *more]))
    return list(labels.values()), blank


def _checked(work: Labelling, entry: Entry, case: Case | None) -> Case:
    run = f"run {work.info.label}"
    if case is None:
        missing = "this answer" if entry.key else f"a case {entry.case_id!r}"
        raise InputError(f"{run} does not have {missing}. Name the run that was labelled, with --run.")
    if not entry.key and entry.answer and _letters(entry.answer) != _letters(case.answer or ""):
        raise InputError(
            f"case {case.id} has another answer in {run}. Name the run that was labelled, with --run."
        )
    return case


def _letters(text: str) -> str:
    """What is left of a text after any spreadsheet has saved it."""
    return "".join(each for each in text.casefold() if each.isascii() and each.isalnum())


def _changes(work: Labelling, labels: Sequence[Label], anonymous: bool) -> list[tuple[Label, str]]:
    current = standing(stored.history(work.store, work.subject))
    changes = []
    for label in labels:
        old = next(
            (
                each
                for each in current.get(label.content, ())
                if each.rater.casefold() == label.rater.casefold()
            ),
            None,
        )
        if old is None:
            changes.append((label, "added"))
        elif old.level != label.level and anonymous and old.source != label.source:
            raise InputError(
                f"Nothing was imported: these labels differ from those that {old.rater} gave "
                f"{f'in {old.source}' if old.source else 'before'}. If they are someone else's, "
                f"say whose with --rater NAME. If they are corrections, use --rater {old.rater}."
            )
        elif old.level != label.level or label.note not in ("", old.note):
            changes.append((label, "corrected"))
        else:
            changes.append(
                (
                    label._replace(note=old.note),
                    "unchanged" if label.sample in (None, *old.samples) else "added",
                )
            )
    return changes
