"""LLM-as-a-judge evaluation that a team can trust with a release."""

from importlib import import_module
from typing import Any

# Each name loads on first use, so that the command starts fast.
_PUBLIC = {
    "api.evaluate": ("evaluate", "aevaluate", "dry_run", "adry_run"),
    "api.runs": ("Run", "load_run", "load_case", "runs", "prune"),
    "api.project": ("init", "list_criteria", "criterion_template"),
    "api.labels": ("export_labels", "import_labels"),
    "api.calibrate": ("calibrate",),
    "api.audit": ("audit", "aaudit"),
    "api.align": ("align", "aalign"),
    "api.compare": ("compare", "acompare"),
    "api.pairwise": ("pairwise", "apairwise"),
    "api.gate": ("gate", "agate"),
    "api.report": ("write_report",),
    "api.cases": ("generate_cases", "agenerate_cases", "check_cases", "acheck_cases", "add_cases"),
    "api.trend": ("trend",),
    "core.case": ("Case",),
    "core.errors": ("AdjudgeError", "InputError", "JudgeError", "StoreError"),
    "core.questions": ("Grade", "Match", "Support", "Similarity"),
    "core.verdict": ("Outcome", "Verdict"),
    "criteria.criterion": ("criterion", "Criterion", "Score"),
    "judges.llm.judge": ("LLMJudge",),
    "judges.local.judge": ("LocalJudge",),
}
_MODULES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'adjudge' has no attribute {name!r}")
    return getattr(import_module(f"adjudge.{_MODULES[name]}"), name)
