"""What the system under test spent on its answers, in dollars and in seconds."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from adjudge.core.case import Case


def quantile(values: Sequence[float], share: float) -> float:
    """Interpolates between the two nearest values, as numpy and spreadsheets do. Takes infinite ones."""
    ordered = sorted(values)
    place = round(share * (len(ordered) - 1), 9)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return below if below == above else below + (above - below) * (place % 1)


STATISTICS: dict[str, Callable[[Sequence[float]], float]] = {
    "mean": lambda values: math.fsum(values) / len(values),
    "median": lambda values: quantile(values, 0.5),
    "p95": lambda values: quantile(values, 0.95),
}


def spending(cases: Iterable[Case], measure: str) -> dict[str, Any] | None:
    """`measure` is `cost` or `latency`. None if no case has it."""
    known = [value for case in cases if (value := case.get(measure)) is not None]
    if not known:
        return None
    return {"cases": len(known), **{name: statistic(known) for name, statistic in STATISTICS.items()}}
