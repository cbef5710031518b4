"""Brings back the judges and the criteria that a run was made with."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from adjudge.api.bench import Bench, JudgeOptions, open_bench
from adjudge.api.evaluate import Criteria
from adjudge.api.rejudge import _check_hosts, _find_criterion, _options_like
from adjudge.core.errors import InputError
from adjudge.core.run import RunInfo
from adjudge.criteria.catalog import load_criteria
from adjudge.criteria.criterion import Criterion


@asynccontextmanager
async def reopen_bench(run: RunInfo, given: JudgeOptions) -> AsyncIterator[Bench]:
    """With the run's own judges, unless `given` names others."""
    async with open_bench(_options_like(run, given)) as bench:
        if not given.get("judge") and not given.get("judge_options"):
            _check_hosts(bench, run)
        yield bench


def criteria_of(run: RunInfo, given: Criteria) -> list[Criterion]:
    """Those of the run's criteria that `given` names or defines; by default, all that a judge decided."""
    judged = [name for name, each in run.criteria.items() if "judge" in each.roles]
    if not judged:
        raise InputError(f"No judge took part in run {run.label}.")
    specs = given if isinstance(given, list | tuple) else [given] if given else []
    chosen = []
    for spec in specs or judged:
        chosen += [_find_criterion(spec, run)] if spec in judged else load_criteria(spec)
    if strangers := [each.name for each in chosen if each.name not in judged]:
        raise InputError(f"In run {run.label} the judge decided {', '.join(judged)}, not {strangers[0]}.")
    return chosen
