"""Runs a target on every case, and keeps its answers for `--resume`."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

from adjudge.core.case import CaseSet
from adjudge.core.digest import digest
from adjudge.core.environment import load_env_file
from adjudge.core.text import plural
from adjudge.engine.budget import Budget
from adjudge.engine.targets.caller import Answer, Caller
from adjudge.engine.targets.columns import Columns
from adjudge.engine.targets.options import Options
from adjudge.engine.targets.outputs import OutputReader
from adjudge.engine.targets.specs import Spec, open_target
from adjudge.engine.tasks import for_each
from adjudge.store import targets as stored
from adjudge.store.database import Store

_log = logging.getLogger("adjudge")
_diverted: list[Any] = []


async def fill_in(
    cases: CaseSet,
    target: Spec,
    options: Mapping[str, Any],
    *,
    store: Store,
    budget: Budget | None,
    resume: bool,
    advance: Callable[[], object],
) -> tuple[CaseSet, str]:
    """The cases with the target's answers, and a description of the target that holds no secret."""
    if isinstance(target, str):
        load_env_file()
    with nullcontext() if callable(target) else prints_to_stderr():
        given, columns = Options(options), Columns(cases)
        window = int(given.number("concurrency", 8, 1, 4096, whole=True))
        timeout = given.number("timeout", 120, 0.001, 86400)
        retries = int(given.number("retries", 4, 0, 100, whole=True))
        sent, read = given.names("send"), OutputReader(given)
        system = open_target(target, given, columns.visible, budget)
        try:
            given.check_used()
            shown = [*system.names, *sent]
            inputs = columns.inputs(shown)
            for each in inputs:
                system.check(each)
            key = digest([system.identity, read.identity, [digest(each) for each in inputs]])
            attempt, answers = _attempt(store, key, system.description, cases, resume)
            caller = Caller(system, read, timeout, retries, patience=max(20, 2 * window))
            # Errors go last, or cases that always hang could keep the others from ever being asked.
            waiting = [at for at in range(len(inputs)) if at not in answers]
            waiting += sorted(at for at, answer in answers.items() if "error" in answer)
            for _ in range(len(inputs) - len(waiting)):
                advance()

            async def ask(at: int) -> None:
                if caller.halted:
                    answers[at] = {"error": caller.halted}
                else:
                    answers[at] = await caller.answer(inputs[at])
                    if not answers[at].get("misfit"):  # the set-up may be mended before a resume
                        stored.save_answer(store, attempt, at, answers[at])
                advance()

            await for_each(waiting, ask, window)
            caller.check_fit(len(inputs))
        finally:
            await system.aclose()
    if errors := sum("error" in answer for answer in answers.values()):
        _log.warning(
            "%s got no answer from the target. --resume asks again for those alone.", plural(errors, "case")
        )
    return columns.answered([answers[at] for at in range(len(inputs))], shown), system.description


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """What a user's module prints must not end up in `--json`. Runs may overlap and end in any order."""
    _diverted.append(sys.stdout)
    sys.stdout = sys.stderr
    try:
        yield
    finally:
        sys.stdout = _diverted.pop()


def _attempt(
    store: Store, key: str, target: str, cases: CaseSet, resume: bool
) -> tuple[int, dict[int, Answer]]:
    last = stored.unfinished_attempt(store, key, target, cases.source)
    answers = {} if last is None else stored.load_answers(store, last)
    usable = plural(count := sum("error" not in answer for answer in answers.values()), "answer")
    if resume and last is not None:
        _log.warning("Resuming with %s of %s.", usable, target)
        return last, answers
    if resume:
        _log.warning("No run of %s on these cases is unfinished, so it answers them all.", target)
    elif count:
        _log.warning(
            "An unfinished run had %s of %s, which --resume would have kept. Starting anew.", usable, target
        )
    return stored.begin_attempt(store, key), {}
