"""Makes a case of each two systems' answers to one question."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

from adjudge.analysis.comparing.pairing import pair_cases
from adjudge.core.case import Case, CaseSet, column_key
from adjudge.core.errors import InputError
from adjudge.core.text import plural
from adjudge.core.verdict import Outcome, Verdict

_log = logging.getLogger("adjudge")


def matchups(systems: Mapping[str, CaseSet], answer_columns: set[str]) -> CaseSet:
    """Columns ride along if both systems' cases agree in them, but for those that hold an answer."""
    pairs: list[tuple[str, str, Case, Case]] = []
    for (name_a, a), (name_b, b) in combinations(systems.items(), 2):
        pairing = pair_cases(a.cases, b.cases, (name_a, name_b))
        if alone := len(pairing.missing) + len(pairing.added):
            _log.warning("Left out %s that only one of %s and %s has.", plural(alone, "case"), name_a, name_b)
        pairs += [(name_a, name_b, a.cases[at], b.cases[other]) for at, other in sorted(pairing.pairs)]
    every = dict.fromkeys(column for cases in systems.values() for column in cases.columns)
    shared = [
        column
        for column in every
        if column not in answer_columns and column_key(column) not in ("id", "case_id")
        if all(a.row.get(column) == b.row.get(column) for _, _, a, b in pairs)
    ]
    cases = [_matchup(*pair, shared, several=len(systems) > 2) for pair in pairs]
    fields = frozenset().union(*(each.fields for each in systems.values())) - {"answer"}
    return CaseSet(" vs ".join(systems), cases, fields, tuple(cases[0].row))


def _matchup(name_a: str, name_b: str, a: Case, b: Case, shared: list[str], several: bool) -> Case:
    if a.question and b.question and a.question.split() != b.question.split():
        raise InputError(f"Case {a.id!r} asks one question in {name_a} and another in {name_b}.")
    case = Case(
        id=f"{a.id}:{name_a}:{name_b}" if several else a.id,
        question=a.question or b.question,
        history=tuple(turn for turn in a.history if turn in b.history),  # not one side's system prompt
        reference=b.reference or a.reference,
        key_facts=b.key_facts or a.key_facts,
        contexts=a.contexts or None if a.contexts == b.contexts else None,
        tags=a.tags or b.tags,
        group=a.group or b.group or (a.id if several else None),
    )
    row = {"id": case.id, **{column: a.row.get(column) for column in shared}}
    row |= {"answer_a": a.answer or "", "answer_b": b.answer or "", "system_a": name_a, "system_b": name_b}
    lost = (
        Verdict.error(f"{name} gave no answer. {side.unanswered.reason}")
        for name, side in ((name_a, a), (name_b, b))
        if side.unanswered and side.unanswered.outcome is Outcome.ERROR
    )
    return replace(case, row=row, unanswered=next(lost, None))
