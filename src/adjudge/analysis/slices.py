"""Parts of a run that are worth a rate of their own. A slice is named `column=value`, or `tag=value`."""

from collections.abc import Iterable, Sequence

from adjudge.core.case import FIELDS, Case, column_key
from adjudge.core.errors import InputError, suggestion

MOST_VALUES = 12  # a column with more is free text or an id, unless the user names it
_LONGEST_VALUE = 40


def slices(cases: Sequence[Case], by: Iterable[str] | None = None) -> dict[str, list[int]]:
    """The positions of each slice's cases. By default: by tag, generator, and columns of a few values."""
    found: dict[str, list[int]] = {}
    for column in _default_columns(cases) if by is None else _checked(cases, by):
        members: dict[str, list[int]] = {}
        for position, case in enumerate(cases):
            for value in _values(case, column):
                members.setdefault(value.casefold(), []).append(position)
        prefix = "tag" if column == "tags" else column
        found |= {f"{prefix}={value}": members[value] for value in sorted(members)}
    return found


def _values(case: Case, column: str) -> Iterable[str]:
    value = case.get(column)
    values = value if isinstance(value, tuple | list) else [value]
    return {text.casefold() for each in values if each is not None and (text := str(each).strip())}


def _checked(cases: Sequence[Case], by: Iterable[str]) -> list[str]:
    columns = ["tags" if column_key(name) == "tag" else column_key(name) for name in by]
    for column in columns:
        if cases and not any(_values(case, column) for case in cases):
            hint = suggestion(column, [*cases[0].row, "tag"])
            raise InputError(f"No case has a value for {column!r} to slice by.{hint}")
    return columns


def _default_columns(cases: Sequence[Case]) -> list[str]:
    own = dict.fromkeys(column_key(column) for case in cases[:100] for column in case.row)
    candidates = ["generator", "answerable", *(column for column in own if column not in (*FIELDS, "tag"))]
    return ["tags", *(column for column in candidates if _is_category(cases, column))]


def _is_category(cases: Sequence[Case], column: str) -> bool:
    seen: set[str] = set()
    for case in cases:
        value = case.get(column)
        if isinstance(value, dict | list | float) or len(str(value)) > _LONGEST_VALUE:
            return False
        if column not in FIELDS and value is not None and value in (case.question, case.answer, case.group):
            return False  # a field under another name
        seen.update(_values(case, column))
        if len(seen) > MOST_VALUES:
            return False
    return 1 < len(seen) <= len(cases) / 2
