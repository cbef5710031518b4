"""A value with its interval."""

from statistics import NormalDist
from typing import NamedTuple


class Estimate(NamedTuple):
    """What is undefined is None, never NaN."""

    value: float | None
    low: float | None
    high: float | None

    def to_json(self) -> dict[str, float | None]:
        return self._asdict()


UNDEFINED = Estimate(None, None, None)


def z_value(confidence: float) -> float:
    """The normal quantile for a two-sided interval."""
    return NormalDist().inv_cdf(0.5 + confidence / 2)
