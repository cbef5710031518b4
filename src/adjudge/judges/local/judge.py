"""The judge that needs no key: an NLI model that runs on this machine."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from adjudge.core.exchange import Reply, Request
from adjudge.core.questions import Answer, Finding, Findings, Match, Question, Quote, Ruling, Support
from adjudge.core.run import JudgeInfo
from adjudge.core.text import sentences
from adjudge.core.usage import Usage
from adjudge.judges.base import Judge
from adjudge.judges.local.hub import ONNX, SAFETENSORS, Source, fetch, loading
from adjudge.judges.local.workers import Workers, cores

if TYPE_CHECKING:
    from adjudge.judges.local.nli import Nli

DEBERTA = Source(
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", SAFETENSORS, "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"
)


class LocalJudge(Judge):
    def __init__(
        self,
        name: str | None = None,
        concurrency: int | None = None,
        match_thresholds: Sequence[float] = (0.1, 0.6),
        support_thresholds: Sequence[float] = (0.1, 0.6),
    ) -> None:
        source = Source(name, ONNX + SAFETENSORS) if name else DEBERTA
        self._match, self._support = match_thresholds, support_thresholds
        settings = {"match_thresholds": list(self._match), "support_thresholds": list(self._support)}
        self.info = JudgeInfo("local", name or "", settings=settings, revision="0")
        threads = min(concurrency or cores(), cores())
        self.window = 4 * threads
        self._workers = Workers(lambda: _open(source), threads)

    def can_answer(self, kind: type[Question[Any]], guided: bool) -> bool:
        return kind in (Match, Support) and not guided

    def render(self, question: Question[Any]) -> Request:
        if isinstance(question, Match):
            wanted = list(question.references + question.key_facts)
            return {"claims": [question.answer], "passages": wanted}
        assert isinstance(question, Support)
        return {"claims": list(question.statements), "passages": list(question.passages)}

    async def call(self, request: Request, rejected: Sequence[Reply] = ()) -> Reply:
        found = await self._workers.run(lambda nli: _compare(nli, request))
        return Reply(json.dumps(found), Usage(calls=1))

    def read(self, question: Question[Answer], text: str) -> Answer:
        found = json.loads(text)
        if isinstance(question, Match):
            p, _, quote = found[0]
            holds = True if p >= self._match[1] else False if p < self._match[0] else None
            return cast(Answer, Ruling(holds, f'Compared with "{quote}".', p))
        low, high = self._support
        each = tuple(
            Finding(
                "supported" if p >= high else "unsupported" if p < low else "unsure",
                (Quote(passage, quote),) if quote else (),
            )
            for p, passage, quote in found
        )
        return cast(Answer, Findings(each, min((p for p, _, _ in found), default=1.0)))

    async def aclose(self) -> None:
        self._workers.close()


def _open(source: Source) -> "Nli":
    from adjudge.judges.local.nli import Nli

    with loading(source):
        return Nli(fetch(source))


def _compare(nli: "Nli", request: Request) -> list[tuple[float, int, str]]:
    pool = [(i, s) for i, passage in enumerate(request["passages"]) for s in sentences(passage)]
    found = []
    for claim in request["claims"]:
        words = set(claim.lower().split())
        best = sorted(pool, key=lambda each: -len(words & set(each[1].lower().split())))[:2]
        premise = " ".join(text for _, text in best)
        p = nli.infer(premise[:250], claim[:250]).entails if best else 0.0
        found.append((p, *(best[0] if best else (0, ""))))
    return found
