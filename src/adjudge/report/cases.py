"""Single cases on a terminal: in a list, or in full."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from adjudge.analysis.causes import CAUSES, FLAGS, diagnose
from adjudge.analysis.readings import is_unstable
from adjudge.core.case import FIELDS, Case, Message, ToolCall
from adjudge.core.run import Result, RunInfo
from adjudge.core.text import clip
from adjudge.core.verdict import Verdict
from adjudge.report.figures import score, usage_line
from adjudge.report.terminal import indented, outcome_text, text
from adjudge.store.answers import Exchange

_CLAIM_STYLES = {"supported": "green", "contradicted": "red", "unsupported": "red"}


def brief_lines(result: Result, length: int = 400, answer: bool = False) -> Iterator[Text]:
    case = result.case
    yield text((case.id, "bold"), "  ", clip(case.question or case.answer or "", 85))
    if answer and case.question:
        yield text(("  answer: ", "dim"), clip(case.answer or "", length))
    for name, verdict in result.verdicts.items():
        reason = f": {clip(verdict.reason, length)}" * bool(verdict.reason)
        yield text(f"  {name} ", outcome_text(verdict.outcome), " (unstable)" * is_unstable(verdict), reason)


def full_case(run: RunInfo, result: Result, exchanges: Mapping[str, Sequence[Exchange]]) -> RenderableType:
    lines: list[RenderableType] = [text("Case ", (result.case.id, "bold"), f" of run {run.label}")]
    for name, value in _fields(result.case):
        lines += [text((name, "bold")), indented(text(_spelled(value)))]
    cause, flags = diagnose(result, run)
    if cause and cause != "unknown":
        lines += ["", text(("Cause", "bold"), f": {cause.replace('_', ' ')} ({CAUSES[cause]}).")]
    lines += [text(("Note", "bold"), f": this case {FLAGS[flag]}.") for flag in flags]
    for name, verdict in result.verdicts.items():
        scored = "" if verdict.score is None else f", score {score(verdict.score)}"
        lines += ["", text((name, "bold"), " ", outcome_text(verdict.outcome), scored)]
        lines.append(indented(Group(*_verdict(verdict), *_exchanges(verdict, exchanges[name]))))
    return Group(*lines)


def _fields(case: Case) -> Iterator[tuple[str, Any]]:
    values = {name: case.get(name) for name in FIELDS if name != "id"}
    shown = {name: v for name, v in values.items() if v is not None and (v != () or name == "contexts")}
    yield from shown.items()
    texts = {
        text for v in shown.values() for text in (v if isinstance(v, tuple) else [v]) if isinstance(text, str)
    }
    for column, value in case.row.items():
        if column.lower() not in FIELDS and value not in (None, "") and str(value) not in texts:
            yield column, clip(_spelled(value), 300)


def _spelled(value: Any) -> str:
    if isinstance(value, Message):
        return f"{value.role}: {value.content}"
    if isinstance(value, ToolCall):
        call = f"{value.name}({'' if value.arguments is None else _spelled(value.arguments)})"
        return call if value.result is None else f"{call} -> {value.result}"
    if isinstance(value, tuple):
        if len(value) == 1:
            return _spelled(value[0])
        return "\n".join(f"{n}. {_spelled(item)}" for n, item in enumerate(value, 1)) or "(none)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _verdict(verdict: Verdict) -> Iterator[RenderableType]:
    if verdict.reason:
        yield text(verdict.reason)
    for claim in verdict.details.get("claims", ()):
        yield text((claim["status"], _CLAIM_STYLES.get(claim["status"], "yellow")), f": {claim['text']}")
        quotes = [f"passage {quote['passage'] + 1}: “{quote['text']}”" for quote in claim["evidence"]]
        if lines := [*filter(None, [claim["reason"]]), *quotes]:
            yield indented(text(("\n".join(lines), "dim")))
    for rank, passage in enumerate(verdict.details.get("passages", ()), 1):
        useful = {True: "useful", False: "not useful", None: "unsure"}[passage["useful"]]
        yield text(f"passage {rank} is {useful}: {passage['reason']}")
    for vote in verdict.votes:
        yield text(f"{vote.judge}, reading {vote.repeat + 1}: ", outcome_text(vote.outcome))
    if audit := verdict.details.get("audit"):
        yield text(f"audited: {audit['outcome']}: {audit['reason']}")
    if verdict.requests:
        yield text((usage_line(verdict.usage._asdict()), "dim"))


def _exchanges(verdict: Verdict, exchanges: Sequence[Exchange]) -> Iterator[RenderableType]:
    if verdict.requests and not exchanges:
        yield text(("The prompt and the reply are not in this store.", "dim"))
    last = None
    for judge, request, reply in exchanges:
        if request != last:
            is_prompt = "system" in request
            prompt = f"{request['system']}\n\n{request['user']}" if is_prompt else _spelled(dict(request))
            yield from (text((f"Prompt to {judge}", "bold dim")), indented(text((prompt, "dim"))))
        last = request
        rejected = f" (rejected: {reply.problem})" if reply.problem else ""
        yield from (text((f"Reply of {judge}{rejected}", "bold dim")), indented(text((reply.text, "dim"))))
