"""The rate of sending where no header gives it: raised until refusals come, then set to what got through."""

import math
from collections import deque

_FASTEST = 5000.0  # requests a second; more than one process can send
_CATCH_UP = 0.02  # seconds of sending that may be made up at once, since timers are coarse
_LONG_WAIT = 3.0
# A stray refusal proves no limit. Each adds 1 to the evidence, and each request sent takes a little off.
_ENOUGH, _FADE = 2.5, 0.125


class Pace:
    def __init__(self) -> None:
        self.rate = 0.0  # requests a second; 0 until the first reply
        self._next = -math.inf
        self._paused_until = -math.inf
        self._pause = 0.0
        self._evidence = 0.0
        self._through = 0  # sent, less refused
        self._calm = 0  # replies since the last refusal
        self._marks: deque[tuple[float, int]] = deque(maxlen=3)  # when we met the limit, and `_through` then
        self._slowed = -math.inf
        self._last_minute: deque[float] = deque()
        self._announced = math.inf

    def wait(self, now: float) -> float:
        return max(0.0, self._next - now, self._paused_until - now)

    def sent(self, now: float) -> None:
        self._through += 1
        self._evidence = max(0.0, self._evidence - _FADE)
        if self.rate:
            self._next = max(self._next, now - _CATCH_UP) + 1 / self.rate

    def announce(self, at_once: float, rate: float) -> None:
        """Headers allow `at_once` requests now and `rate` a second; the server may yet mind bursts."""
        self._announced = rate
        if not self._marks:
            self.rate = max(self.rate, min(_FASTEST, max(at_once / 4, rate * 8)))

    def accepted(self, latency: float, now: float, in_demand: bool) -> None:
        self._calm += 1
        self._last_minute.append(now)
        while self._last_minute[0] < now - 60:
            self._last_minute.popleft()
        if self.rate and not in_demand:
            return
        if not self._marks:
            # Three times as many in each round trip.
            self.rate += (2 if self.rate else 4) / max(latency, 0.02)
        elif self.rate < self._announced:
            self.rate = min(self._announced, self.rate * (1 + min(0.05, 0.004 + self._calm / 3000)))
        else:
            self.rate *= 1.001
        self.rate = min(self.rate, _FASTEST)

    def refused(self, sent: float, now: float, wait: float | None) -> None:
        self._through -= 1
        self._calm = 0
        if wait and (wait >= _LONG_WAIT or not self.rate):
            self.pause(now + wait)
        if sent <= self._slowed:
            return  # it left before we slowed down
        self._evidence += 1
        if self._evidence < _ENOUGH and now >= self._paused_until:
            return
        self._slowed = now
        through = self._through - self._marks[-1][1] if self._marks else 0
        if through >= 3:
            # The allowance was used up then and is now, so what got through in between is the limit.
            then, before = self._marks[0]
            self.rate = min(self._announced, (self._through - before) / (now - then))
            self._marks.append((now, self._through))
            self._evidence = self._pause = 0.0
            return
        if not self._marks:
            self._marks.append((now, self._through))
        self._pause = min(10.0, 2 * self._pause or 0.2)
        self.pause(now + (wait or self._pause))
        self.rate = (
            min(self._announced, max(self.rate / 2, len(self._last_minute) / 60, 0.1)) if self.rate else 0
        )
        self._evidence = _ENOUGH - 0.5

    def pause(self, until: float) -> None:
        self._paused_until = max(self._paused_until, until)
