"""What tokens cost."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from adjudge.judges.llm.providers import Endpoint


class Tokens(NamedTuple):
    input: int = 0
    output: int = 0
    cached: int = 0  # the part of `input` that was read from the prompt cache
    written: int = 0  # the part of `input` that was written to it
    reasoning: int = 0  # the part of `output` that went on reasoning


class _Rates(NamedTuple):
    """Dollars for a million tokens, in prompts of more than `above` tokens."""

    above: int
    input: float
    output: float
    cached: float
    written: float
    request: float = 0.0  # dollars


class Prices:
    """The table's rates are looked up once, since its own arithmetic is slow beside a call's other work."""

    def __init__(self, endpoint: Endpoint, given: tuple[float, ...] | None) -> None:
        self._provider, self._model = endpoint.provider.prices, endpoint.model
        in_cloud = endpoint.model.endswith("cloud")  # Ollama passes such models on to its paid service
        if not given and endpoint.provider.self_hosted and endpoint.on_this_machine and not in_cloud:
            given = (0.0, 0.0)
        self._given = given

    def load(self) -> None:
        self._tiers(False, "")

    def cost(self, tokens: Tokens, batch: bool = False, version: str = "") -> float | None:
        """`version` is tried where the model's name is unknown, as an Azure deployment's is."""
        rates = next((r for r in reversed(self._tiers(batch, version)) if tokens.input > r.above), None)
        if rates is None:
            return None
        fresh = max(0, tokens.input - tokens.cached - tokens.written)
        prompt = fresh * rates.input + tokens.cached * rates.cached + tokens.written * rates.written
        return (prompt + tokens.output * rates.output) / 1e6 + rates.request

    def most(self, input_tokens: int, output_tokens: int, batch: bool = False) -> float | None:
        """The cost of that many tokens or fewer, whatever the prompt cache does."""
        costs = [
            (input_tokens * max(r.input, r.cached, r.written) + output_tokens * r.output) / 1e6 + r.request
            for r in self._tiers(batch, "")
            if input_tokens > r.above
        ]
        return max(costs, default=None)

    def _tiers(self, batch: bool, version: str) -> tuple[_Rates, ...]:
        if self._given:
            prompt, *rest = (rate / 2 if batch else rate for rate in self._given)
            return (_Rates(-1, prompt, rest[0] if rest else 0.0, rest[1] if rest[1:] else prompt, prompt),)
        return _listed(self._provider, self._model, batch) or _listed(self._provider, version, batch)


@lru_cache(maxsize=256)
def _listed(provider: str, model: str, batch: bool) -> tuple[_Rates, ...]:
    if not (provider and model):
        return ()
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, entry = get_snapshot().find_provider_model(model, None, provider, None)
    except LookupError:
        return ()
    now = datetime.now(UTC)
    price = entry.get_prices(now, {"processing": "batch"} if batch else None)
    if batch and price == entry.get_prices(now):  # the table has no batch rate for this model
        return tuple(_Rates(r.above, *(x / 2 for x in r[1:])) for r in _listed(provider, model, False))
    prompt = price.input_mtok
    if prompt is None:
        return ()
    parts = [
        prompt,
        price.output_mtok or 0,
        price.cache_read_mtok or prompt,
        price.cache_write_mtok or prompt,
    ]
    starts = sorted({-1, *(tier.start for part in parts for tier in getattr(part, "tiers", ()))})
    request = _at(price.requests_kcount or 0, -1) / 1000
    return tuple(_Rates._make((start, *(_at(part, start) for part in parts), request)) for start in starts)


def _at(price: Any, start: int) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(price, "base", price))
