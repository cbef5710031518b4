"""The runs of one store, with the few that are being read kept in memory."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import dropwhile
from typing import Any

from adjudge.analysis.comparability import differences
from adjudge.api.labelling import open_run
from adjudge.api.review.index import RunIndex
from adjudge.api.runs import Run, RunName, load_run
from adjudge.core.run import RunInfo
from adjudge.report.html.levels import is_pairwise
from adjudge.report.html.render import Page
from adjudge.store.database import Location, Store
from adjudge.store.runs import StoredRun, find_run, list_runs

OPEN_RUNS = 3
RUNS_A_PAGE = 30


class Library:
    def __init__(self, store: Location = None) -> None:
        self.location = store
        self._outside: dict[str, RunIndex] = {}  # the runs that came as files or objects
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._stored = lru_cache(OPEN_RUNS)(lambda run: RunIndex(load_run(run, store=store), stored=True))

    def store(self, writes: bool = False) -> Store:
        """One for each task, so that a write that waits for its turn holds up nobody else."""
        return Store(self.location, create=writes)

    def open(self, run: RunName) -> RunIndex:
        """By whatever names a run, a file included."""
        with open_run(run, self.location) as (found, store):
            if isinstance(found, StoredRun):
                return self.index(found.info.id, store)
        assert isinstance(found, Run)
        self._outside[found.info.id] = RunIndex(found, stored=False)
        return self._outside[found.info.id]

    def index(self, run: str, store: Store) -> RunIndex:
        """By a name that came from a browser, which is never read as a file's."""
        if run in self._outside:
            return self._outside[run]
        run_id = find_run(store, run).info.id
        with self._locks[run_id]:  # two readers who arrive at once share one load
            return self._stored(run_id)

    def runs(self, store: Store, limit: int | None = None) -> list[StoredRun]:
        """Newest first."""
        outside = [StoredRun(0, each.info, each.run.summary) for each in self._outside.values()]
        stored = [each for each in list_runs(store, limit) if each.info.id not in self._outside]
        return sorted([*stored, *outside], key=lambda each: each.info.created, reverse=True)

    def up_to(self, info: RunInfo, store: Store) -> list[StoredRun]:
        """This run and those before it, newest first."""
        return list(dropwhile(lambda each: each.info.id != info.id, self.runs(store)))


def runs_page(library: Library, store: Store, page: int = 1) -> Page:
    start = (page - 1) * RUNS_A_PAGE
    runs = library.runs(store, start + RUNS_A_PAGE + 1)[start:]
    shown = runs[:RUNS_A_PAGE]
    data = {"runs": [each.summary for each in shown], "page": page, "older": len(runs) > len(shown)}
    paired = {
        info.id: [name for name, each in info.criteria.items() if is_pairwise(each)] for _, info, _ in shown
    }
    return Page("runs", "Runs", data | {"trends": trends(shown), "paired": paired})


def trends(runs: Sequence[StoredRun]) -> dict[str, list[dict[str, Any]]]:
    """Each criterion's pass rates, oldest first, where more than one run has one."""
    series: dict[str, list[dict[str, Any]]] = {}
    for _, info, summary in reversed(runs):
        for name, counts in summary["criteria"].items():
            if counts["pass_rate"]["value"] is not None and not is_pairwise(info.criteria[name]):
                points = series.setdefault(name, [])
                comparable = bool(points) and not differences(points[-1]["run"], info, name)
                point = {"run": info, "rate": counts["pass_rate"], "comparable": comparable}
                points.append(point | {"place": len(points)})
    return {name: points for name, points in series.items() if len(points) > 1}
