"""A candidate beside its baseline, case by case."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from adjudge.analysis.moves import Move, Pair, moves
from adjudge.analysis.pairing import pair_cases, question_key
from adjudge.analysis.rates import tally
from adjudge.analysis.slices import slices
from adjudge.analysis.spending import spending
from adjudge.core.run import RunData
from adjudge.core.text import clip
from adjudge.stats.paired import change, detectable_in


@dataclass(repr=False)
class ComparisonData:
    baseline: RunData
    candidate: RunData
    _moves: dict[str, list[Move]] = field(default_factory=dict, init=False)

    @cached_property
    def pairs(self) -> list[Pair]:
        """Every case of either run: the paired ones, then the added, then the missing."""
        before, after = self.baseline.results, self.candidate.results
        if self.baseline.info.id == self.candidate.info.id and _ids(self.baseline) == _ids(self.candidate):
            return [Pair(*both) for both in zip(before, after, strict=True)]  # one run needs no ids
        names = f"Run {self.baseline.info.label}", f"run {self.candidate.info.label}"
        found = pair_cases([each.case for each in before], [each.case for each in after], names)
        return [
            *(Pair(before[old], after[new]) for old, new in found.pairs),
            *(Pair(None, after[new]) for new in found.added),
            *(Pair(before[old], None) for old in found.missing),
        ]

    @property
    def criteria(self) -> list[str]:
        """Those that both runs have."""
        return [name for name in self.candidate.info.criteria if name in self.baseline.info.criteria]

    def moves(self, criterion: str) -> list[Move]:
        """One for each of `pairs`."""
        if criterion not in self._moves:
            self._moves[criterion] = moves(self.pairs, criterion, self.baseline.info, self.candidate.info)
        return self._moves[criterion]

    def broke(self, criterion: str) -> list[Move]:
        return [move for move in self.moves(criterion) if move.broke]

    def fixed(self, criterion: str) -> list[Move]:
        return [move for move in self.moves(criterion) if move.fixed]


def summarize_comparison(both: ComparisonData, by: Iterable[str] | None = None) -> dict[str, Any]:
    """Every figure is of the paired cases, so that the two sides describe the same questions."""
    paired = [pair for pair in both.pairs if all(pair)]
    criteria = {name: both.moves(name)[: len(paired)] for name in both.criteria}
    return {
        **overview(both),
        "criteria": {name: _criterion(each) for name, each in criteria.items()},
        "slices": {
            title: {name: _rates([each[at] for at in positions]) for name, each in criteria.items()}
            for title, positions in slices([pair.case for pair in paired], by).items()
            if by is not None or len(positions) < len(paired)
        },
    }


def overview(both: ComparisonData) -> dict[str, Any]:
    """What holds whatever the criterion."""
    paired = [(before.case, after.case) for before, after in both.pairs if before and after]
    return {
        "baseline": identity(both.baseline),
        "candidate": identity(both.candidate),
        "paired": len(paired),
        "added": [pair.case.id for pair in both.pairs if pair.before is None],
        "missing": [pair.case.id for pair in both.pairs if pair.after is None],
        "reworded": [
            new.id
            for old, new in paired
            if old.question != new.question and question_key(old) != question_key(new)
        ],
        "added_criteria": [name for name in both.candidate.info.criteria if name not in both.criteria],
        "missing_criteria": [name for name in both.baseline.info.criteria if name not in both.criteria],
        **{
            measure: {
                side: spending((pair[at] for pair in paired), measure)
                for at, side in enumerate(("baseline", "candidate"))
            }
            for measure in ("cost", "latency")
        },
    }


def identity(run: RunData) -> dict[str, Any]:
    info = run.info
    labelled = sum("labelled" in v.details for _, verdicts in run.results for v in verdicts.values())
    return {
        "run": info.id,
        "name": info.name,
        "judge": info.judge_name,
        "cases": len(run.results),
        "settled_by_labels": labelled,
    }


def change_of(some: Sequence[Move]) -> dict[str, Any]:
    counted = [(move.span, move.case.group) for move in some if move.span]
    estimate = change([span for span, _ in counted], _groups([group for _, group in counted]))
    value, low, high = estimate
    return {
        "change": estimate.to_json(),
        "beyond_noise": None if value is None or low is None or high is None else low > 0 or high < 0,
        "broke": sum(move.broke for move in some),
        "fixed": sum(move.fixed for move in some),
        "undecided": sum(move.open for move in some),
    }


def sensitivity(some: Sequence[Move]) -> float | None:
    settled = [(move.span.worst, move.case.group) for move in some if move.span and not move.open]
    return detectable_in([each for each, _ in settled], _groups([group for _, group in settled]))


def describe(move: Move) -> dict[str, Any]:
    """The reason is that of the run whose verdict is the news, or is yet to be settled."""
    before, after = move.before, move.after
    in_doubt = move.open and before and before.outcome.undecided and not (after and after.outcome.undecided)
    telling = before if in_doubt else after
    return {
        "id": move.case.id,
        "question": clip(move.case.question or move.case.answer or "", 200),
        "baseline": before and before.outcome.value,
        "candidate": after and after.outcome.value,
        "reason": telling.reason if telling else "",
    }


def _criterion(paired: Sequence[Move]) -> dict[str, Any]:
    scored = [(span, move.case.group) for move in paired if (span := move.score_span)]
    return {
        **_rates(paired),
        "score_change": change(
            [span for span, _ in scored], _groups([group for _, group in scored])
        ).to_json(),
        "detectable_drop": sensitivity(paired),
        "broke_cases": [describe(move) for move in paired if move.broke],
        "fixed_cases": [describe(move) for move in paired if move.fixed],
        "undecided_cases": [describe(move) for move in paired if move.open],
    }


def _rates(paired: Sequence[Move]) -> dict[str, Any]:
    return {
        "cases": len(paired),
        "baseline": tally((move.case, move.before) for move in paired if move.before).to_json(),
        "candidate": tally((move.case, move.after) for move in paired if move.after).to_json(),
        **change_of(paired),
    }


def _groups(groups: list[str | None]) -> list[str | None] | None:
    return groups if any(groups) else None


def _ids(run: RunData) -> list[str]:
    return [case.id for case, _ in run.results]
