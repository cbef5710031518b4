"""Runs a model in threads, off the event loop. onnxruntime releases the GIL, so they use every core."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Model = TypeVar("Model")
Result = TypeVar("Result")


def cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)  # Linux only
    return len(affinity(0)) if affinity else os.cpu_count() or 1


class Workers(Generic[Model]):
    """The model loads once, on the first `run`."""

    def __init__(self, load: Callable[[], Model], count: int) -> None:
        self._load = load
        self._count = count
        self._model: Future[Model] | None = None
        self._pool: ThreadPoolExecutor | None = None

    async def run(self, job: Callable[[Model], Result]) -> Result:
        if self._model is None:
            self._model = Future()
            self._model.set_running_or_notify_cancel()  # a cancelled caller must not cancel the rest
            # A daemon, so that Ctrl-C need not wait for a download to end.
            threading.Thread(target=self._load_into, args=[self._model], daemon=True).start()
        model = self._model.result() if self._model.done() else await asyncio.wrap_future(self._model)
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self._count, thread_name_prefix="adjudge-local")
        return await asyncio.wrap_future(self._pool.submit(job, model))

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait=False, cancel_futures=True)
        self._pool = None
        if self._model is not None and self._model.done() and self._model.exception():
            self._model = None  # the next run tries the download again

    def _load_into(self, future: Future[Model]) -> None:
        try:
            future.set_result(self._load())
        except Exception as error:
            future.set_exception(error)
