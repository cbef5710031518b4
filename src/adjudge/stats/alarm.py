"""Is a pass rate lower than it was, by more than chance?"""

import math
from collections.abc import Sequence

from adjudge.stats.rates import Groups, effective_size


def effective_counts(passed: Sequence[bool], groups: Groups | None = None) -> tuple[int, int]:
    """The passes and failures of as many independent cases as these clustered ones are worth."""
    share = effective_size(passed, groups) / len(passed) if passed else 0
    return round(sum(passed) * share), round((len(passed) - sum(passed)) * share)


def drop_p_value(before: tuple[int, int], after: tuple[int, int]) -> float:
    """Fisher's exact test, one-sided, on (passes, failures). It holds its level however few cases fail."""
    passes, failures, drawn = before[0] + after[0], before[1] + after[1], sum(after)
    ways = _log_choose(passes + failures, drawn)
    chances = (
        math.exp(_log_choose(failures, failed) + _log_choose(passes, drawn - failed) - ways)
        for failed in range(after[1], min(failures, drawn) + 1)
    )
    return min(math.fsum(chances), 1.0)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
