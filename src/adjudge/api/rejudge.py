"""Makes runs comparable by judging their stored answers again."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from adjudge.analysis.comparability import differences
from adjudge.api.bench import Bench, JudgeOptions, open_bench
from adjudge.api.evaluate import Criteria
from adjudge.core.case import FIELDS, Case, CaseSet
from adjudge.core.errors import AdjudgeError, InputError
from adjudge.core.run import Result, RunData, RunInfo
from adjudge.core.usage import NO_USAGE, Usage
from adjudge.criteria.catalog import check_columns, load_criteria
from adjudge.criteria.criterion import Criterion
from adjudge.judges.specs import takes


async def rejudged(
    runs: Sequence[RunData], criteria: Criteria, given: JudgeOptions
) -> tuple[list[RunData], Usage]:
    """Brings the other runs in line with the last. Its judge is today's, unless `given` names another.

    Nothing is saved but the judge's replies, so the newest run in the store stays the newest.
    """
    *others, newest = runs
    options, spent = _options_like(newest.info, given), NO_USAGE
    named = {each.name: each for each in load_criteria(criteria or ())}
    today = newest.info

    async def again(run: RunData, names: Sequence[str], fresh: bool) -> RunData:
        nonlocal spent
        if any(today.criteria[name].roles for name in names):
            # A run records one panel of judges, so all that a judge decided is decided again.
            names = [name for name, each in today.criteria.items() if each.roles or name in names]
        chosen = [named.get(name) or _find_criterion(name, today) for name in names]
        cases = _stored_cases(run)
        check_columns(chosen, cases)
        cap = options.get("max_cost")
        left = None if cap is None else max(cap - (spent.cost_usd or 0), min(cap, 0))
        async with open_bench(options | {"fresh": fresh, "max_cost": left}) as bench:
            if not given.get("judge") and not given.get("judge_options"):
                _check_hosts(bench, today)
            judged = await bench.judge(cases, chosen, f"Rejudging {run.info.label}")
        spent = spent.plus(judged.info.usage)
        return _merged(run, judged)

    # Stored replies come first. But if the model behind a name has changed, they are the old model's.
    for fresh in (False, True):
        for at, run in enumerate(others):
            names = _differing([run], newest)
            names += [name for name in today.criteria if name not in run.info.criteria]
            if names:
                others[at] = await again(run, names, fresh)
        if names := _differing(others, newest):
            newest = await again(newest, names, fresh)
    return [*others, newest], spent


def _differing(others: Sequence[RunData], newest: RunData) -> list[str]:
    return [n for n in newest.info.criteria if any(differences(run.info, newest.info, n) for run in others)]


def _options_like(run: RunInfo, given: JudgeOptions) -> JudgeOptions:
    options = given.copy()
    by_role = {
        role: [j for j in run.judges if j.role == role] for role in ("judge", "escalate", "embeddings")
    }
    options["repeats"] = given.get("repeats") or run.repeats
    options["embeddings"] = given.get("embeddings") or next((j.name for j in by_role["embeddings"]), None)
    named = given.get("judge") or []
    jury = [judge.name for judge in by_role["judge"]]
    if not named or ([named] if isinstance(named, str) else named) == jury:
        options["judge"] = jury
        options["escalate"] = given.get("escalate") or next((j.name for j in by_role["escalate"]), None)
        judges = [*by_role["judge"], *by_role["escalate"]]
        recorded = {key: value for j in judges for key, value in j.settings.items() if takes(j.name, key)}
        options["judge_options"] = {**recorded, **(given.get("judge_options") or {})}
    return options


def _check_hosts(bench: Bench, run: RunInfo) -> None:
    """An address in a run file is not to be sent a key, and answers are not to go to a host nobody named."""
    hosts = {judge.name: urlsplit(judge.endpoint).hostname for judge in run.judges}
    for _, judge in bench.panel.members:
        name, host = judge.info.name, urlsplit(judge.info.endpoint).hostname
        if hosts.get(name, host) != host:
            raise InputError(
                f"Run {run.label} reached {name} at {hosts[name]}, but now it would be asked at {host}. "
                "Give its address with --judge-option base_url=URL, or confirm the judge with --judge."
            )


def _find_criterion(name: str, run: RunInfo) -> Criterion:
    """A built-in, or a rubric in or just below this folder, whose version is the one that the run used."""
    for spec in _likely_specs(name):
        with suppress(AdjudgeError):
            for found in load_criteria(spec):
                if found.name == name and found.info.version == run.criteria[name].version:
                    return found
    raise InputError(f"To rejudge, name the criterion {name} with -c, as it was named for run {run.label}.")


def _likely_specs(name: str) -> Iterator[str | Path]:
    if name.isidentifier():  # a run file must not get a Python file loaded
        yield name
    for pattern in ("*.y*ml", "[!.]*/*.y*ml"):
        yield from (path for path in sorted(Path().glob(pattern)) if path.suffix in (".yaml", ".yml"))


def _stored_cases(run: RunData) -> CaseSet:
    def restored(result: Result) -> Case:
        # Where the system gave no answer, the verdict says why, and must not turn into "empty answer".
        if run.info.target and result.case.answer is None:
            return replace(result.case, unanswered=next(iter(result.verdicts.values())))
        return result.case

    cases = [restored(result) for result in run.results]
    fields = frozenset(name for name in FIELDS if any(case.get(name) is not None for case in cases))
    if run.info.target:
        fields |= {"answer"}
    return CaseSet(f"Run {run.info.label}", cases, fields, run.info.columns)


def _merged(run: RunData, judged: RunData) -> RunData:
    """It takes a new id, so that nothing in the store about the old judge is taken to be about this one."""
    criteria = run.info.criteria | judged.info.criteria
    info = replace(run.info, id=judged.info.id, name=run.info.label, criteria=criteria)
    if any(each.roles for each in judged.info.criteria.values()):
        info = replace(info, judges=judged.info.judges, repeats=judged.info.repeats)
    both = zip(run.results, judged.results, strict=True)
    return RunData(info, [Result(old.case, old.verdicts | new.verdicts) for old, new in both])
