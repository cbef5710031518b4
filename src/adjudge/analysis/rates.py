"""What one criterion's verdicts add up to."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from adjudge.core.case import Case
from adjudge.core.verdict import Outcome, Verdict
from adjudge.stats.estimate import Estimate
from adjudge.stats.rates import mean, pass_rate


@dataclass(frozen=True)
class Tally:
    counts: Counter[Outcome]
    pass_rate: Estimate
    mean_score: Estimate
    decided: float | None  # the share of the applicable cases that passed or failed

    def to_json(self) -> dict[str, Any]:
        return {
            **{outcome.value: self.counts[outcome] for outcome in Outcome},
            "pass_rate": self.pass_rate.to_json(),
            "mean_score": self.mean_score.to_json(),
            "decided": self.decided,
        }


def tally(judged: Iterable[tuple[Case, Verdict]]) -> Tally:
    counts: Counter[Outcome] = Counter()
    groups, passed, scores = [], [], []
    for case, verdict in judged:
        counts[verdict.outcome] += 1
        if verdict.outcome is not Outcome.NOT_APPLICABLE:
            groups.append(case.group)
            passed.append(None if verdict.outcome.undecided else verdict.outcome is Outcome.PASS)
            scores.append(verdict.score)
    decided = 1 - passed.count(None) / len(passed) if passed else None
    rate = pass_rate(passed, groups)
    return Tally(counts, rate, rate if scores == passed else mean(scores, groups), decided)
