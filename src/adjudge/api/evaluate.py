"""The main job: cases in, a run out."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from adjudge.api.arguments import check_option_names
from adjudge.api.blocking import blocking
from adjudge.api.judging.bench import Bench, Criteria, JudgeOptions, open_bench
from adjudge.api.runs import Run, check_run_name, record_run
from adjudge.core.case import CaseSet
from adjudge.core.run import RunInfo
from adjudge.core.text import plural
from adjudge.criteria.catalog import check_columns, default_criteria, load_criteria
from adjudge.criteria.criterion import Criterion
from adjudge.engine.asker import Pending
from adjudge.formats.cases import read_cases
from adjudge.formats.export import check_output, write_run
from adjudge.formats.tables import Source
from adjudge.report.progress import progress_bar

Cases = Source | Sequence[str | os.PathLike[str]] | CaseSet
_FROM_TARGET = frozenset({"answer", "contexts", "tool_calls", "retrieved_ids"})


class RunOptions(JudgeOptions, total=False):
    """The options of `adjudge run`, under the same names."""

    map: Mapping[str, str] | None  # field: column
    limit: int | None
    sample: float | None
    since: str | None
    generator: str | None  # the model that wrote the answers
    target: Any  # the system under test, which fills in the answers
    target_options: Mapping[str, Any] | None
    resume: bool  # keep the answers that the target gave to an unfinished run
    name: str | None
    out: str | os.PathLike[str] | None
    batch: bool
    batch_out: str | os.PathLike[str] | None


async def aevaluate(cases: Cases, criteria: Criteria = None, **options: Unpack[RunOptions]) -> Run:
    """Judges each case by each criterion, and saves the run.

    `cases` is a path, dicts, or a pandas or polars frame. `criteria` are built-ins' names, rubric files
    or dicts, and functions; by default, correctness and faithfulness as far as the columns allow.
    """
    case_set, chosen = _prepare(cases, criteria, options)
    if out := options.get("out"):
        check_output(out, cases)
    batch_out = options.get("batch_out")
    if in_batch := bool(options.get("batch") or batch_out):
        from adjudge.engine import batch
    if batch_out:
        check_output(batch_out, cases)
    pending: list[Pending] = []

    def hold_for_batch(request: Pending) -> bool:
        if held := batch.takes(request, bench.store):
            pending.append(request)
        return held

    async with open_bench(options, hold_for_batch if in_batch else None) as bench:
        bench.panel.check(chosen)
        target = None
        if options.get("target") is not None:
            case_set, target = await _run_target(case_set, bench, options)
        chosen = chosen or default_criteria(case_set)
        check_columns(chosen, case_set)
        if in_batch:
            await batch.collect([judge for _, judge in bench.panel.members], bench.store)
        data = await bench.judge(case_set, chosen)
        data.info.name, data.info.target = options.get("name"), target
        if pending:
            await _put_off(pending, data.info, bench, batch_out)
        run = record_run(data, bench.store, limited=len(case_set.cases) == options.get("limit"))
    if out:
        write_run(run, Path(out))
    return run


async def adry_run(cases: Cases, criteria: Criteria = None, **options: Unpack[RunOptions]) -> dict[str, Any]:
    """The calls, tokens and cost that `evaluate` would take, and a sample prompt. It needs no key."""
    from adjudge.engine.forecast import Forecast

    case_set, chosen = _prepare(cases, criteria, options)
    if options.get("target") is not None:
        case_set = _with_stand_in_answers(case_set)
    chosen = chosen or default_criteria(case_set)
    check_columns(chosen, case_set)
    forecast = Forecast(batch=bool(options.get("batch")))
    async with open_bench(options, forecast.add, dry=True) as bench:
        data = await bench.judge(case_set, chosen, "Counting")
    return {
        "judge": data.info.judge_name,
        "cases": len(data.results),
        "criteria": list(data.info.criteria),
        "usage": forecast.usage._replace(cached=data.info.usage.cached)._asdict(),
        "worst_cost_usd": forecast.worst_cost,
        "escalates": options.get("escalate") is not None,
        "stand_in_answers": options.get("target") is not None,
        "sample": forecast.sample,
    }


evaluate = blocking(aevaluate)
dry_run = blocking(adry_run)


def _prepare(cases: Cases, criteria: Criteria, options: RunOptions) -> tuple[CaseSet, list[Criterion]]:
    """Everything that can be refused before anything is spent."""
    check_option_names(options, RunOptions)
    check_run_name(options.get("name"))
    chosen = load_criteria(criteria or ())
    if not isinstance(cases, CaseSet):
        limit, sample, since = options.get("limit"), options.get("sample"), options.get("since")
        cases = read_cases(cases, options.get("map"), limit=limit, sample=sample, since=since)
    if generator := options.get("generator"):
        cases = replace(cases, cases=[replace(case, generator=generator) for case in cases.cases])
    to_come = _FROM_TARGET if options.get("target") is not None else frozenset()
    check_columns(chosen, replace(cases, fields=cases.fields | to_come))
    return cases, chosen


async def _put_off(
    pending: Sequence[Pending], info: RunInfo, bench: Bench, file: str | os.PathLike[str] | None
) -> None:
    """Submits the requests as a batch, or writes them to a file."""
    from adjudge.engine import batch

    if file:
        batch.write_requests(pending, bench.store, Path(file))
        where = f"in {file}, whose results `adjudge batch import RESULTS` stores"
    else:
        await batch.submit(pending, bench.store, bench.budget.left if bench.budget else None)
        where = "at the provider, which `adjudge batch status` follows"
    info.pending = len(pending)
    waiting = f"A batch of {plural(len(pending), 'request')} waits {where}."
    info.stopped = f"{info.stopped} {waiting}" if info.stopped else waiting


async def _run_target(cases: CaseSet, bench: Bench, options: RunOptions) -> tuple[CaseSet, str]:
    from adjudge.engine.targets.filling import fill_in

    with progress_bar("Answering", len(cases.cases), bench.progress) as advance:
        return await fill_in(
            cases,
            options["target"],
            options.get("target_options") or {},
            store=bench.store,
            budget=bench.budget,
            resume=bool(options.get("resume")),
            advance=advance,
        )


def _with_stand_in_answers(cases: CaseSet) -> CaseSet:
    """A dry run leaves the target alone, and takes the references as the size of what it would say."""
    filled = [
        replace(
            case,
            answer=(case.reference or [case.question])[0],
            contexts=case.contexts or case.reference or (),
            tool_calls=case.tool_calls or (),
            retrieved_ids=case.retrieved_ids or (),
        )
        for case in cases.cases
    ]
    return replace(cases, cases=filled, fields=cases.fields | _FROM_TARGET)
