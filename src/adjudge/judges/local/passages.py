"""Cuts passages into pieces of evidence that read as sentences, even if they were JSON or a table."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from adjudge.core.text import sentences
from adjudge.judges.local.claims import parts
from adjudge.judges.local.words import plain

_ROW = re.compile(r"^[ \t]*\|.*\|[ \t\r]*$", re.MULTILINE)
_TABLE = re.compile(r"((?:^[ \t]*\|.*\|[ \t\r]*(?:\n|\Z)){2,})", re.MULTILINE)
_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])|_")
_HOURS = re.compile(r"(\d\d?):(\d\d?)-(\d\d?):(\d\d?)")


class Piece(NamedTuple):
    passage: int  # counted from 0
    quote: str  # as it stands in the passage
    text: str  # as the models read it
    from_data: bool = False


def pieces(passages: Sequence[str]) -> list[Piece]:
    found = []
    for index, passage in enumerate(passages):
        data = _data(passage)
        for quote, text in data or _prose(passage):
            found += [Piece(index, quote, part, bool(data)) for part in parts(plain(text)) if part]
    return found


def _prose(passage: str) -> Iterator[tuple[str, str]]:
    for place, block in enumerate(_TABLE.split(passage)):
        if place % 2 == 0:
            yield from ((sentence, sentence) for sentence in sentences(block))
            continue
        header, *rows = [row.strip() for row in _ROW.findall(block) if any(map(str.isalnum, row))] or [""]
        for row in rows or [header]:
            cells = zip(_cells(header) + [""] * row.count("|"), _cells(row), strict=False)
            yield row, ", ".join(f"{name}: {cell}" if name else cell for name, cell in cells) + "."


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in row[1:-1].split("|")]


def _data(passage: str) -> list[tuple[str, str]]:
    if not passage.lstrip().startswith(("{", "[")):
        return []
    try:
        return [(_as_written(quote, passage), text) for quote, text in _facts(json.loads(passage), ())]
    except (ValueError, RecursionError):
        return []


def _as_written(quote: str, passage: str) -> str:
    """The passage may be spaced or escaped in another way."""
    forms = (quote, quote.replace('": ', '":', 1), json.dumps(quote)[1:-1], quote.partition('": ')[2])
    return next((form for form in forms if form and form in passage), passage[:200])


def _facts(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _facts(inner, (*path, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _facts(inner, path)
    elif isinstance(value, str) and len(value.split()) > 15:
        yield from ((sentence, sentence) for sentence in sentences(value))
    elif value is not None:
        subject = _JOINT.sub(" ", " ".join(path[-2:])).lower()
        written = json.dumps(value, ensure_ascii=False)
        quote = f'"{path[-1]}": {written}' if path else written
        if value is False or value in ("no", "none"):
            yield quote, f"There is no {subject}."
        elif value is True:
            yield quote, f"There is {subject}."
        else:
            yield quote, f"The {subject} is {_HOURS.sub(_opening_hours, str(value))}."


def _opening_hours(found: re.Match[str]) -> str:
    times = [(int(found[group]), int(found[group + 1])) for group in (1, 3)]
    return " to ".join(f"{h % 12 or 12}:{m:02} {'PM' if 12 <= h < 24 else 'AM'}" for h, m in times)
