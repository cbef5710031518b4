"""Finds the same case in two lists: by its id, or else by its question. Never by its position."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from adjudge.core.case import Case
from adjudge.core.errors import InputError
from adjudge.core.text import clip

_FIX = "Add an `id` column that names each case the same way in both, or name one with --map id=COLUMN."


class Pairing(NamedTuple):
    """Positions in the two lists."""

    pairs: list[tuple[int, int]]  # in the second list's order
    missing: list[int]  # only in the first
    added: list[int]  # only in the second


def pair_cases(first: Sequence[Case], second: Sequence[Case], names: tuple[str, str]) -> Pairing:
    """Refuses lists with no case in common, or with cases that only their position tells apart."""
    for cases, name in zip((first, second), names, strict=True):
        _check_ids(cases, name)
    by_id = {case.id: at for at, case in enumerate(first)}
    namesakes = {at: by_id[case.id] for at, case in enumerate(second) if case.id in by_id}
    partners = {at: old for at, old in namesakes.items() if same_question(first[old], second[at])}
    taken = set(partners.values())
    if len(partners) < min(len(first), len(second)):
        # Ids that number the rows shift when a row is added or removed. Then the question knows better.
        once = _asked_once(first)
        by_question = [(at, once[key]) for key, at in _asked_once(second).items() if key in once]
        for at, old in [*by_question, *namesakes.items()]:
            if at not in partners and old not in taken:
                partners[at] = old
                taken.add(old)
    if not partners:
        raise InputError(f"{names[0]} and {names[1]} have no case in common, by id or by question. {_FIX}")
    pairs = [(partners[at], at) for at in sorted(partners)]
    missing = [at for at in range(len(first)) if at not in taken]
    return Pairing(pairs, missing, [at for at in range(len(second)) if at not in partners])


def same_question(one: Case, other: Case) -> bool:
    return one.question == other.question or _question_key(one) == _question_key(other)


def _question_key(case: Case) -> Hashable:
    """Equal for cases that ask the same, whatever a spreadsheet or an editor did to the white space."""
    return " ".join((case.question or "").split()), case.history


def _asked_once(cases: Sequence[Case]) -> dict[Hashable, int]:
    keys = [_question_key(case) for case in cases]
    counts = Counter(keys)
    return {key: at for at, key in enumerate(keys) if counts[key] == 1 and cases[at].question}


def _check_ids(cases: Sequence[Case], name: str) -> None:
    if nameless := next((case for case in cases if case.positional_id), None):
        why = (
            f"asks “{clip(nameless.question, 80)}” more than once" if nameless.question else "lacks questions"
        )
        raise InputError(f"{name} has no ids and {why}, so its cases cannot be paired. {_FIX}")
    for case_id, count in Counter(case.id for case in cases).items():
        if count > 1:
            raise InputError(f"{name} has the id {case_id!r} {count} times, so its cases cannot be paired.")
