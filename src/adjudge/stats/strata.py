"""How cases divide into strata, and how many labels each stratum should get."""

import heapq
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from adjudge.stats.rates import Groups, clustering, effective_size

_ERROR_RATE = 0.15  # about how often a fair judge puts a case on the wrong side


class Strata(NamedTuple):
    """All that an estimate needs to know of the cases that have no label."""

    sizes: Sequence[int]
    effective: float  # how many independent cases they are worth, going by the judge's verdicts
    group_size: float  # that of the average case's group
    groups: float  # how many groups of that size they amount to


def stratify(strata: Sequence[int], count: int, scores: Sequence[float], groups: Groups) -> Strata:
    """From each case's stratum (one of `count`), the judge's score for it in 0..1, and its group."""
    sizes = Counter(strata)
    size = clustering(groups) if strata else 1.0
    return Strata([sizes[n] for n in range(count)], effective_size(scores, groups), size, len(strata) / size)


def expected_errors(failed: int, passed: int) -> tuple[float, float]:
    """A guess, before any label, at the share of the judge's failures and of its passes that are wrong.

    Each side's mistakes come from the other side, so the rarer verdict is the less reliable one.
    """

    def share(own: int, other: int) -> float:
        return min(max(_ERROR_RATE * other / max(own, 1), 0.02), 0.5)

    return share(failed, passed), share(passed, failed)


def allocate(size: int, sizes: Sequence[int], errors: Sequence[float], taken: Sequence[int]) -> list[int]:
    """Spends `size` more labels, each where it cuts the variance most (Neyman, 1934; Wright, 2012)."""
    counts = list(taken)

    def priority(n: int) -> tuple[bool, float, int]:
        gain = sizes[n] ** 2 * errors[n] * (1 - errors[n]) / max(counts[n] * (counts[n] + 1), 1)
        return counts[n] > 0, -gain, n  # every stratum gets one label first

    queue = sorted(priority(n) for n in range(len(sizes)) if counts[n] < sizes[n])
    while queue and size:
        n = heapq.heappop(queue)[-1]
        counts[n] += 1
        size -= 1
        if counts[n] < sizes[n]:
            heapq.heappush(queue, priority(n))
    return [now - before for now, before in zip(counts, taken, strict=True)]
