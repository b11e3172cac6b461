"""Pools of workers, local or on a Dask cluster. Results come back in the order of the jobs."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Self, TypeVar

from stochd.errors import DeviceError, printable

R = TypeVar("R")


class Workers:
    def __init__(self, count: int | None = None, scheduler: str | None = None) -> None:
        self._count = count
        self._cluster = _connect(scheduler) if scheduler else None
        self._executor = self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown(wait=False)
        if self._cluster is not None:
            self._cluster.close()

    def run(self, function: Callable[..., R], jobs: Sequence[tuple[Any, ...]]) -> Iterator[R | Exception]:
        """Each job's result, or what it raised. A killed worker's jobs run again, so results do not depend on it."""
        try:
            futures = [self._executor.submit(function, *job) for job in jobs]
        except BrokenProcessPool:  # a worker died between two batches
            self._executor = self._start()
            futures = [self._executor.submit(function, *job) for job in jobs]
        try:
            for index, job in enumerate(jobs):
                future = futures[index]
                if isinstance(future.exception(), BrokenProcessPool):
                    # Alone in a pool of its own, a job that kills its worker takes no other with it.
                    with self._start() as alone:
                        future = alone.submit(function, *job)
                    self._executor = self._start()
                    futures[index + 1 :] = [self._executor.submit(function, *rest) for rest in jobs[index + 1 :]]
                error = future.exception()
                yield error if isinstance(error, Exception) else future.result()
        finally:
            for future in futures:
                future.cancel()

    def _start(self) -> Executor:
        if self._cluster is not None:
            executor: Executor = self._cluster.get_executor(pure=False)
            return executor
        return ProcessPoolExecutor(self._count, multiprocessing.get_context("spawn"), _follow_parent)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _connect(address: str) -> Any:
    from distributed import Client  # an extra

    try:
        return Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise DeviceError(printable(f"no Dask scheduler at {address} ({error}); start `dask scheduler`")) from None
