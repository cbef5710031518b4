"""One announced limit: how much of it is left now, given a reading that is already a reply's time old."""

import math
from typing import NamedTuple

from adjudge.judges.llm.pacing.headers import Reading

_LAG = 0.03  # how much later than we sent a request the server may have counted it
# Servers give a spent allowance back bit by bit, or all at once, and their headers do not say which.
# So each refusal that a guess earns makes the next guess more careful.
_ALL_AT_ONCE, _NO_GUESSING = 2, 4
_FORGIVEN_AFTER = 100  # replies


class Receipt(NamedTuple):
    amount: float
    spent: float  # the running total, this amount included
    guessed: bool  # it counted on more than the last reading showed
    doubt: int


class Allowance:
    def __init__(self, unit: str, limit: float | None) -> None:
        self.unit, self._limit = unit, limit
        self.rate = 0.0  # at which it comes back, each second
        self.size = 0.0  # the most that was ever seen free; a server may allow less at once than its limit
        self._spent = 0.0
        # The last reading, when its request was sent and answered, and what had been spent by then.
        self._remaining, self._sent, self._answered, self._spent_then = 0.0, -math.inf, 0.0, 0.0
        self.reset = 0.0
        self._longest = (0.0, 0.0)  # reset and remaining: the longest reset gives the most exact rate
        # Time in which the allowance stood full earns nothing.
        self._headroom, self._headroom_at = math.inf, 0.0
        self._doubt = self._calm = 0

    def observe(
        self, reading: Reading, amount: float, receipt: Receipt | None, sent: float, now: float
    ) -> None:
        """`amount` is what the request took; `receipt` is None if this limit was unknown when it went."""
        limit = self._limit or math.inf
        self.size = max(self.size, min(limit, reading.remaining + amount), 1)
        if sent < self._sent:
            if self._sent - sent < _LAG:  # the two may have reached the server the other way round
                self._remaining = min(self._remaining, reading.remaining)
            return
        self._remaining, self._sent, self._answered = reading.remaining, sent, now
        self._spent_then = receipt.spent if receipt else self._spent
        if reading.reset and (reading.reset, -reading.remaining) >= (self._longest[0], -self._longest[1]):
            self._longest = (reading.reset, reading.remaining)
        self.rate = (self._limit or self.size) / 60
        reset, remaining = self._longest
        if reset and remaining < limit:
            self.rate = min((limit - remaining) / reset, max(self.rate, (self.size - remaining) / reset))
        self.reset = (self.size - reading.remaining) / self.rate if reading.reset is None else reading.reset

    def wait(self, amount: float, now: float, idle: bool) -> float:
        """Seconds until `amount` is free; infinite if only a reply that is under way can tell."""
        amount = min(amount, self.size)
        short = amount - self._certain()
        if short <= 0:
            return 0.0
        ready = math.inf
        if self._doubt < _ALL_AT_ONCE:
            ready = self._sent + _LAG + (short + self._doubt * amount / 2) / self.rate
            ready = max(ready, self._headroom_at + (amount - self._headroom) / self.rate)
        elif self._doubt < _NO_GUESSING and short <= self.size - self._remaining:
            ready = self._sent + _LAG * (1 + 2 * (self._doubt - _ALL_AT_ONCE)) + self.reset
        if idle:
            ready = min(ready, self._answered + self.reset)
        return max(0.0, ready - now)

    def spend(self, amount: float, now: float) -> Receipt:
        guessed = amount > self._certain()
        self._spent += amount
        earned = self._headroom + (now - self._headroom_at) * self.rate
        self._headroom, self._headroom_at = max(0.0, min(self.size, earned) - amount), now
        return Receipt(amount, self._spent, guessed, self._doubt)

    def accepted(self) -> None:
        self._calm += 1
        if self._doubt and self._calm >= _FORGIVEN_AFTER:
            self._doubt, self._calm = self._doubt - 1, 0

    def refused(self, receipt: Receipt) -> None:
        if receipt.guessed and receipt.doubt == self._doubt:
            self._doubt, self._calm = min(self._doubt + 1, _NO_GUESSING), 0

    def _certain(self) -> float:
        return self._remaining - (self._spent - self._spent_then)
