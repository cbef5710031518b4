"""Builds judges from what users write: `local`, `local:NAME` or `provider:model`."""

from collections.abc import Mapping
from typing import Any

from adjudge.judges.base import Judge
from adjudge.judges.embedder import Embedder


def open_judge(
    spec: str | Judge, options: Mapping[str, Any] | None = None, concurrency: int | None = None
) -> Judge:
    """`options` are a language model's settings. `concurrency` caps the calls in flight."""
    if isinstance(spec, Judge):
        return spec
    if is_local(spec):
        from adjudge.judges.local.judge import LocalJudge

        return LocalJudge(spec.partition(":")[2] or None, concurrency=concurrency)
    from adjudge.judges.llm.judge import LLMJudge

    return LLMJudge(spec, concurrency=concurrency, **(options or {}))


def open_embedder(spec: str | Embedder, options: Mapping[str, Any] | None = None) -> Embedder:
    if isinstance(spec, Embedder):
        return spec
    if is_local(spec):
        from adjudge.judges.local.embeddings import LocalEmbedder

        return LocalEmbedder(spec.partition(":")[2] or None)
    from adjudge.judges.llm.embeddings import HostedEmbedder

    return HostedEmbedder(spec, **(options or {}))


def is_local(spec: str) -> bool:
    return spec.partition(":")[0].strip().lower() == "local"
