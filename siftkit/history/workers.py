"""Worker processes, started only when there is enough work to repay them."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeVar

from siftkit.errors import SiftkitError

if TYPE_CHECKING:
    from concurrent.futures import Future, ProcessPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_BY_DEFAULT = 8  # each may hold a whole session
_LEAST_RESULTS_TO_SHARE = 150


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_BY_DEFAULT)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process answers Ctrl-C


def _run_batch(function: Callable[[Any], Any], batch: list[Any]) -> list[Any]:
    return [function(item) for item in batch]


class Workers:
    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self._pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._pool:
            if failure:
                for process in list(self._pool._processes.values()):
                    process.terminate()
            self._pool.shutdown(cancel_futures=True)

    def map(
        self, function: Callable[[Item], Result], batches: Iterable[list[Item]], ahead: int
    ) -> Iterator[Result]:
        """Results in order. At most `ahead` batches wait, which bounds the memory."""
        from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

        self._pool = self._pool or ProcessPoolExecutor(self.jobs, initializer=_start_worker)
        waiting: deque[Future[list[Result]]] = deque()
        try:
            for batch in batches:
                waiting.append(self._pool.submit(_run_batch, function, batch))
                if len(waiting) > ahead:
                    yield from waiting.popleft().result()
            while waiting:
                yield from waiting.popleft().result()
        except BrokenExecutor:
            raise SiftkitError(
                "a worker process died, perhaps out of memory; try --jobs 1"
            ) from None

    def share(self, function: Callable[[Item], Result], items: list[Item]) -> Iterable[Result]:
        """Spread the tool results of one session over the workers."""
        if self.jobs == 1 or len(items) < _LEAST_RESULTS_TO_SHARE:
            return map(function, items)
        size = min(len(items) // (8 * self.jobs) + 1, 200)
        batches = (items[start : start + size] for start in range(0, len(items), size))
        return self.map(function, batches, ahead=4 * self.jobs)
