"""How many requests may be in flight. A server that queues never refuses; it only gets slower."""

import math
from statistics import fmean

_FEWEST = 2  # so that the server has the next one at hand


class Window:
    def __init__(self, largest: int) -> None:
        self.size = 1.0
        self._largest = largest
        self._replies = 0
        self._usual = math.inf  # seconds for a reply that did not queue
        self._latencies: list[float] = []  # of the requests sent in this round
        self._round_began = -math.inf
        self._before_cut: float | None = None  # the last round's latency, if it made us cut
        self._growth = 2.0

    def open(self) -> None:
        """For a server that announces its limits, and so will refuse what it cannot take."""
        self.size = self._largest

    def accepted(self, sent: float, now: float, in_flight: int) -> None:
        latency = now - sent
        self._replies += 1
        if self._replies <= 4:  # the first may have included loading the model
            self._usual = min(self._usual, latency)
        slow = 3 * self._usual + 0.25
        if latency <= slow and in_flight >= self.size / 2:
            self.size = min(self._largest, self.size + self._growth + (self._replies == 1))
        if sent < self._round_began:
            return
        self._latencies.append(latency)
        if len(self._latencies) < max(4, min(in_flight, 32)):
            return
        mean = fmean(self._latencies)
        if mean <= slow:
            self._usual, self._before_cut = min(self._usual, mean), None
        elif self._before_cut and mean > 0.8 * self._before_cut:
            # Fewer at once was no quicker: the work got longer, and there is no queue of ours.
            self._usual, self._before_cut, self._growth = mean / 2, None, 1.0
        else:
            self.size = max(_FEWEST, min(self.size, in_flight) / 2)
            self._before_cut, self._growth = mean, 0.2
        self._latencies, self._round_began = [], now
