"""Rate limits as providers keep them."""

import asyncio
import math
import time
from collections import deque
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass
class Limit:
    """`amount` requests or tokens each `period` seconds."""

    amount: float
    period: float = 60.0
    unit: str = "requests"  # or "tokens", which count the output cap up front
    announced: bool = True  # in the headers of every reply, and by Retry-After
    burst: float | None = None  # how much can be spent at once, if less than `amount`
    windowed: bool = False  # all comes back when a period ends, in place of bit by bit
    sliding: bool = False  # what a request took comes back a period after it

    def __post_init__(self):
        self.size = self.burst or self.amount
        self.rate = self.amount / self.period
        self.level = self.size
        self.updated = None
        self.taken = deque()

    def take(self, cost):
        self.level -= cost
        if self.sliding:
            self.taken.append((asyncio.get_running_loop().time() + self.period, cost))

    def wait(self, cost):
        """Seconds until `cost` is allowed."""
        now = asyncio.get_running_loop().time()
        self.updated = self.updated or now
        if self.sliding:
            while self.taken and self.taken[0][0] <= now:
                self.level += self.taken.popleft()[1]
            free, when = self.level, now
            for due, amount in self.taken:
                if free < cost:
                    free, when = free + amount, due
            return when - now
        if self.windowed:
            if periods := (now - self.updated) // self.period:
                self.level, self.updated = self.size, self.updated + periods * self.period
            return self.updated + self.period - now if cost > self.level else 0.0
        self.level, self.updated = min(self.size, self.level + (now - self.updated) * self.rate), now
        return max(0.0, (cost - self.level) / self.rate)

    def headers(self, anthropic):
        if not self.announced:
            return {}
        reset = self.wait(self.size)
        remaining = math.floor(self.amount - self.size + self.level)
        values = {"limit": str(int(self.amount)), "remaining": str(remaining)}
        if anthropic:
            values["reset"] = datetime.fromtimestamp(math.ceil(time.time() + reset), UTC).isoformat()
            return {f"anthropic-ratelimit-{self.unit}-{key}": value for key, value in values.items()}
        minutes, seconds = divmod(reset, 60)
        values["reset"] = (
            f"{math.ceil(reset * 1000)}ms"
            if reset < 1
            else f"{minutes:.0f}m{seconds:.3f}s".removeprefix("0m")
        )
        return {f"x-ratelimit-{key}-{self.unit}": value for key, value in values.items()}


def generous():
    return [Limit(30_000), Limit(180_000_000, unit="tokens")]
