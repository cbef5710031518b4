"""Calls, tokens and money."""

from typing import NamedTuple


class Usage(NamedTuple):
    calls: int = 0  # replies that were fetched, valid or not
    cached: int = 0  # answers that were at hand, and cost nothing
    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0  # the part of `input_tokens` that the provider's prompt cache served
    reasoning_tokens: int = 0  # the part of `output_tokens` that went on reasoning
    cost_usd: float | None = 0.0  # None if a price is unknown

    def plus(self, other: "Usage") -> "Usage":
        if self is NO_USAGE:
            return other
        known = self.cost_usd is not None and other.cost_usd is not None
        counts = (a + b for a, b in zip(self[:-1], other[:-1], strict=True))
        return Usage._make((*counts, (self.cost_usd or 0) + (other.cost_usd or 0) if known else None))


NO_USAGE = Usage()
