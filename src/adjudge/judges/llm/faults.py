"""Tells a provider's errors apart by what has to be done about them. The status alone does not say."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from adjudge.judges.llm.pacing.headers import duration, retry_after


class Kind(Enum):
    THROTTLED = auto()  # wait
    OVERLOADED = auto()  # the server is alive, and says to come back
    BROKEN = auto()  # a server error, a dropped connection or a reply in another format
    HUNG = auto()
    QUOTA = auto()  # waiting does not help
    KEY = auto()
    MODEL = auto()
    ADDRESS = auto()
    TOO_LONG = auto()  # for the model
    TOO_LARGE = auto()  # for the rate limit, even with all of it free
    FILTERED = auto()
    INVALID_OUTPUT = auto()  # the model's reply broke the schema, and the server kept it back
    REJECTED = auto()  # something else in the request


@dataclass(eq=False)
class Fault(Exception):
    kind: Kind
    message: str
    status: int = 0  # 0 if no reply came
    detail: str = ""  # the whole body
    wait: float | None = None  # seconds, if the server named a time


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# "Exceeded your current quota" is not among these: Gemini says that of its limits for a minute too.
_QUOTA = _any(
    r"insufficient_quota|credit.balance|spend_limit|usage_limit_exceeded|billing_hard_limit",
    r"per ?day|per-day|API usage limits",
)
_TOO_LARGE = _any(r"request too large.{0,300}?limit \d+, requested \d+")
_TOO_LONG = _any(
    r"context_length_exceeded|exceed_context_size|context size has been exceeded|string_above_max_length",
    r"(?:prompt|input) (?:is )?too (?:long|large)|maximum (?:context|prompt|input|model) length",
    r"(?:exceeds?|greater than|longer than) (?:the |your |this )?(?:\S+ ){0,2}context",
    r"input token count.{0,40}exceeds|reduce the length of the messages|context length is only",
    r"exceed context limit|is too large: \d+",
)
_FILTERED = _any(r"content_filter|content_policy|ResponsibleAIPolicy|flagged|invalid_prompt")
_KEY = _any(r"API[ _]key (?:not valid|expired)|API_KEY_INVALID|pass a valid API key|invalid_api_key")
_MODEL = _any(
    r"model_not_found|model_decommissioned|DeploymentNotFound|unknown model|invalid model|not a valid model",
    r"model identifier is invalid|model \S+ (?:is |was )?(?:not found|does not exist)",
    r"on-demand throughput isn",
)
_NO_ROUTE = _any(r"no endpoints found that (?:can handle|support)")  # OpenRouter's word for a refused setting
_WAIT = re.compile(r'(?:"retryDelay":\s*"|(?:try again|retry) in )((?:[\d.]+(?:ms|[hms]))+)', re.IGNORECASE)
_LONGEST_WAIT = 900


def classify(status: int, headers: Mapping[str, str], text: str) -> Fault:
    text = text[:20_000]
    message, inner_status = _said(text)
    if status < 300:  # OpenRouter sends errors with a 200
        status = inner_status or 502
    wait = retry_after(headers)
    if wait is None and (named := _WAIT.search(text)):
        wait = duration(named[1])
    kind = _kind(status, text)
    if kind is Kind.THROTTLED and (wait or 0) > _LONGEST_WAIT:
        kind = Kind.QUOTA
    return Fault(kind, message, status, text, wait)


def _kind(status: int, text: str) -> Kind:
    # This one comes first, since its body holds the model's words and so may hold any of the others.
    if status == 400 and "json_validate_failed" in text:
        return Kind.INVALID_OUTPUT
    if status in (413, 429) and _TOO_LARGE.search(text):
        return Kind.TOO_LARGE
    if status == 402 or (status in (400, 403, 429) and _QUOTA.search(text)):
        return Kind.QUOTA
    if status == 429:
        return Kind.THROTTLED
    if status == 413 or _TOO_LONG.search(text):
        return Kind.TOO_LONG
    if status in (498, 503, 529):
        return Kind.OVERLOADED
    if status >= 500 or status in (408, 409, 424, 499):
        return Kind.BROKEN
    if status in (400, 403) and _FILTERED.search(text):
        return Kind.FILTERED
    if _MODEL.search(text):
        return Kind.MODEL
    if status == 403 and text.lstrip().startswith("<"):
        return Kind.REJECTED  # a firewall's page, which one case's text can bring on
    if status in (401, 403) or _KEY.search(text):
        return Kind.KEY
    if status == 404 and _NO_ROUTE.search(text):
        return Kind.REJECTED
    if status == 404 and "model" in text.lower():
        return Kind.MODEL
    return Kind.ADDRESS if status < 400 or status in (404, 405, 407) else Kind.REJECTED


def _said(text: str) -> tuple[str, int | None]:
    """The error's message, and the status that the body itself names."""
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        return re.sub(r"<[^<>]*>", " ", text).strip() or "no message", None
    body = body[0] if isinstance(body, list) and body else body
    error = body.get("error", body) if isinstance(body, dict) else body
    if not isinstance(error, dict):
        return str(error), None
    code = error.get("code")
    message = error.get("message") or error.get("Message") or error.get("detail") or text
    return str(message), code if isinstance(code, int) and 400 <= code < 600 else None
