"""The numbers that benchmarks/local_judge/fit.py fitted, as they ship in fitted.json."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from adjudge.judges.local.evidence import Signs


class Head(NamedTuple):
    """A logistic regression."""

    bias: float
    weights: Mapping[str, float]
    state: Sequence[float] = ()  # weights on the default model's hidden state

    def probability(self, signs: "Signs") -> float:
        score = self.bias + sum(weight * signs.named[name] for name, weight in self.weights.items())
        if len(self.state) and signs.state is not None:
            score += float(signs.state @ self.state)
        return round(0.5 + 0.5 * math.tanh(score / 2), 4)


Heads = Mapping[str, Head]


@cache
def shipped() -> dict[str, Any]:
    return dict(json.loads(files(__package__).joinpath("fitted.json").read_text(encoding="utf-8")))


@cache
def shipped_heads() -> Heads:
    return {name: Head(**head) for name, head in shipped()["heads"].items()}
