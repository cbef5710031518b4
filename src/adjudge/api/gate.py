"""The release decision: pass, fail or inconclusive."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Unpack

from adjudge.analysis.comparability import differences
from adjudge.analysis.comparing.comparison import ComparisonData
from adjudge.analysis.comparing.gating import Check, Gatekeeper, trust_check
from adjudge.analysis.comparing.rules import Limits, Rule, flag, quality_rules, spending_rules
from adjudge.analysis.summary import is_limited
from adjudge.api.blocking import blocking
from adjudge.api.compare import CompareOptions, check_comparable, comparable_runs, settled, write_text
from adjudge.api.runs import RunName
from adjudge.core.errors import InputError
from adjudge.core.run import RunData, RunInfo
from adjudge.core.verdict import Outcome
from adjudge.stats.margins import Decision
from adjudge.store.database import Location, Store
from adjudge.store.runs import find_run


@dataclass(frozen=True, repr=False)
class Gate:
    """True only if it passed. `summary` is what `--json` prints."""

    summary: dict[str, Any]

    @property
    def result(self) -> Decision:
        result: Decision = self.summary["result"]
        return result

    def __bool__(self) -> bool:
        return self.result == "pass"

    def to_markdown(self) -> str:
        from adjudge.report.markdown import gate_markdown

        return gate_markdown(self.summary)

    def to_junit(self) -> str:
        from adjudge.report.junit import gate_junit

        return gate_junit(self.summary)

    def __repr__(self) -> str:
        from adjudge.report.comparison import gate_view
        from adjudge.report.terminal import as_text

        return as_text(gate_view(self.summary))


async def agate(
    candidate: RunName = None,
    baseline: RunName = None,
    *,
    min_pass_rate: Limits = None,
    max_drop: Limits = None,
    max_case_cost: Limits = None,
    max_cost_rise: Limits = None,
    max_latency: Limits = None,
    max_latency_rise: Limits = None,
    trusted_judge: bool = False,
    confidence: float | None = None,
    junit: str | os.PathLike[str] | None = None,
    markdown: str | os.PathLike[str] | None = None,
    **options: Unpack[CompareOptions],
) -> Gate:
    """Holds a run to rules. A limit is a number, or a mapping such as `{"all": 0.9, "tag=billing": 1}`.

    The gate passes if the rules hold with every undecided or missing outcome at its worst, and fails if one
    is broken with all of them at their best. With `confidence`, the rules on rates apply to one-sided bounds.
    """
    if confidence is not None and not (isinstance(confidence, float) and 0.5 < confidence < 1):
        raise InputError(f"--confidence takes a fraction between 0.5 and 1, like 0.95, not {confidence!r}.")
    if baseline is None and options.get("rejudge"):
        raise InputError("--rejudge judges a baseline again. Name one with --baseline.")
    if isinstance(baseline, str) and not baseline.strip():
        raise InputError("--baseline is empty. Name a run, or a .jsonl file that --out wrote.")
    judged, rejudging = await comparable_runs(
        [candidate] if baseline is None else [baseline, candidate], options
    )
    if not any(case.time for case, _ in judged[-1].results):  # a log grows after every run
        _check_current(candidate, judged[-1].info, options.get("store"))
    runs = [settled(each, options.get("store")) for each in judged]
    run, both = runs[-1], ComparisonData(*runs) if len(runs) > 1 else None
    # A criterion that only the baseline has is held to the rules too: dropping it is no way to pass.
    names = list(dict.fromkeys(name for each in reversed(runs) for name in each.info.criteria))
    rules = [
        *quality_rules("min_pass_rate", min_pass_rate, names),
        *quality_rules("max_drop", max_drop, names),
        *spending_rules("max_case_cost", max_case_cost),
        *spending_rules("max_cost_rise", max_cost_rise),
        *spending_rules("max_latency", max_latency),
        *spending_rules("max_latency_rise", max_latency_rise),
    ]
    _check_rules(rules, both.baseline if both else None, trusted_judge)
    if not both and is_limited(run.info):
        raise InputError(
            f"Run {run.info.label} was cut short by --limit, and its first cases cannot stand for the rest. "
            "Run without it, draw a fair part with --sample, or name a --baseline that has every case."
        )
    incomparable = []
    if both:
        check_comparable(both, dict.fromkeys(rule.criterion for rule in rules if rule.criterion))
        incomparable = [name for name in names if differences(both.baseline.info, run.info, name)]
    keeper = Gatekeeper(run, both, confidence)
    checks = keeper.checks(rules)
    if trusted_judge:
        checks += _trust_checks(judged[-1], rules, options.get("store"))
    if not checks:
        raise InputError("No judge decided any criterion here, so --trusted-judge alone is no rule.")
    decided = Gate(keeper.summary(checks, incomparable) | {"rejudging": rejudging})
    if junit:
        write_text(junit, decided.to_junit())
    if markdown:
        write_text(markdown, decided.to_markdown())
    return decided


gate = blocking(agate)


def _check_rules(rules: list[Rule], baseline: RunData | None, trusted_judge: bool) -> None:
    if not rules and not trusted_judge:
        raise InputError(
            "A gate needs a rule, such as --min-pass-rate 0.9, or --baseline RUN --max-drop 0.02. "
            "Rules can also stand under `gate:` in adjudge.yaml."
        )
    relative = [rule.option for rule in rules if rule.option.endswith(("_drop", "_rise"))]
    if relative and baseline is None:
        raise InputError(f"{flag(relative[0])} needs a run to measure from. Name one with --baseline.")
    if relative and baseline and (reason := _crash(baseline)):
        raise InputError(
            f"The baseline {baseline.info.label} has no answer to measure from, so any candidate would pass. "
            f"Renew it. {reason}"
        )


def _crash(run: RunData) -> str | None:
    """Why the target failed, if it answered no case."""
    if not run.info.target or any(case.answer is not None for case, _ in run.results):
        return None
    verdicts = (verdict for result in run.results for verdict in result.verdicts.values())
    return next((verdict.reason for verdict in verdicts if verdict.outcome is Outcome.FAIL), None)


def _check_current(name: RunName, run: RunInfo, store: Location) -> None:
    """A run that crashes leaves an earlier one as the newest, which must not pass in its place."""
    if name == run.id or name not in (None, "", "latest", run.name):
        return
    with Store(store, create=False) as opened:
        if find_run(opened).info.id != run.id:
            return
    began = datetime.fromisoformat(run.created).timestamp() + 1  # it is cut to whole seconds
    target = run.target or ""  # FILE.py:FUNCTION, or a command with its script
    for file in map(Path, (run.source, target.rpartition(":")[0], *target.split()[1:])):
        if os.path.isfile(file) and began < file.stat().st_mtime <= time.time():  # noqa: PTH113 (never raises)
            raise InputError(
                f"{file} was changed after the newest run, {run.label}, of {run.created}. "
                f"Run again, or name that run by its id: adjudge gate {run.id}"
            )


def _trust_checks(run: RunData, rules: list[Rule], store: Location) -> Iterator[Check]:
    """For each criterion that a judge decided and that a rule rests on; with no such rule, for all."""
    from adjudge.api.labelling.judge_state import judge_states

    ruled = {rule.criterion for rule in rules if rule.criterion} or set(run.info.criteria)
    with Store(store, create=False) as opened:
        states = judge_states(run, opened)
    for name, found in states.items():
        if name in ruled:
            yield trust_check(name, {"trusted": True, "untrusted": False}.get(found["state"]), found["note"])
