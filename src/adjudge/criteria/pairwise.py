"""Which of two answers is better? It is asked in both orders, and only a winner of both wins."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from adjudge.core.case import Case
from adjudge.core.digest import digest
from adjudge.core.questions import Grade, Guidance
from adjudge.core.verdict import Outcome, Verdict
from adjudge.criteria.criterion import Ask, Criterion, Score

NAME = "pairwise"
SCALE = {"b": "Answer B is better.", "tie": "Neither is better.", "a": "Answer A is better."}
_SCORES = {"b": 0.0, "tie": 0.5, "a": 1.0}
_SWAPPED = {"b": "a", "tie": "tie", "a": "b"}
_GIVEN = ("history", "question", "contexts", "reference", "key_facts")
_INSTRUCTIONS = (
    "Which answer serves the question better? First: which does exactly what was asked, and is right, going "
    "by the reference and contexts if there are any. Then: which is more helpful. Their order means nothing, "
    "and a confident tone is no merit."
)

Orders = Sequence[str | None]
"""The winner with A shown first, and then with B shown first, both in terms of A and B."""


class Preference:
    """Lives for one run, to keep every reading of a jury or of repeats."""

    def __init__(self, instructions: str = "") -> None:
        self._guidance = Guidance(instructions) if instructions.strip() else None
        self._readings: dict[str, list[Orders]] = {}
        self.criterion = Criterion(
            name=NAME,
            function=self._compare,
            version=digest([_INSTRUCTIONS, instructions.strip()]),
            description=f"Which answer is better, A or B? {instructions}".strip(),
            optional=(*_GIVEN, "answer_a", "answer_b"),
            asks=(Grade,),
            scale=SCALE,
        )

    async def _compare(self, case: Case, ask: Ask) -> Score:
        a, b = case.row["answer_a"], case.row["answer_b"]
        if a == b:
            return _score("tie", "The answers are the same.")
        if not a or not b:
            return _score("a" if a else "b", f"Answer {'B' if a else 'A'} is empty.")
        given = {name: case.get(name) for name in _GIVEN}
        shown = (given | {"answer_a": first, "answer_b": second} for first, second in ((a, b), (b, a)))
        ab, ba = await ask.all(
            *(Grade(_INSTRUCTIONS, each, SCALE, guidance=self._guidance) for each in shown)
        )
        orders = [ab.level, _SWAPPED[ba.level]]
        self._readings.setdefault(case.id, []).append(orders)
        return _combined(orders, ab.reason)

    def settled(self, case: Case, verdict: Verdict) -> Verdict:
        """A vote on pass or fail would count a tie for B. Here either side needs more than half the votes."""
        readings = sorted(self._readings.get(case.id, []), key=str)
        if not verdict.votes or not readings:
            return verdict
        votes, total = Counter(_level(orders) for orders in readings), len(verdict.votes)
        level = next((side for side in "ab" if 2 * votes[side] > total), "tie")
        missing = total - len(readings)
        if level == "tie" and 2 * (max(votes["a"], votes["b"]) + missing) > total:
            why = verdict.reason if verdict.outcome is Outcome.ERROR else ""
            result = Verdict.error(
                f"{missing} of {total} votes are missing, and could decide it. {why}".strip()
            )
        else:
            counted = f"Votes: A {votes['a']}, tie {votes['tie']}, B {votes['b']}."
            why = verdict.reason if verdict.details.get("level") == level else ""
            result = _verdict(_score(level, f"{counted} {why}".strip(), orders=readings))
        return replace(result, votes=verdict.votes, usage=verdict.usage, requests=verdict.requests)


def recorded_verdict(orders: Orders) -> Verdict:
    """Of one order or both. None is a reply that could not be read."""
    if None in orders:
        return Verdict.error(
            "No verdict is recorded" + " in one order" * any(orders) + ".", orders=[list(orders)]
        )
    return _verdict(_combined(orders, ""))


def _level(orders: Orders) -> str:
    return str(orders[0]) if len(set(orders)) == 1 else "tie"


def _combined(orders: Orders, reason: str) -> Score:
    level = _level(orders)
    if len(set(orders)) > 1:
        ab, ba = ("a tie" if each == "tie" else str(each).upper() for each in orders)
        return _score(
            level, f"A tie, since the order decides: {ab} with A first, {ba} with B first.", orders=[orders]
        )
    return _score(level, f"{SCALE[level]} {reason}".strip(), orders=[orders])


def _score(level: str, reason: str, **details: list[Orders]) -> Score:
    return Score(_SCORES[level], reason, {"level": level, **details})


def _verdict(score: Score) -> Verdict:
    return Verdict(
        Outcome.PASS if score.value == 1 else Outcome.FAIL, score.value, score.reason, score.details
    )
