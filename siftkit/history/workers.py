"""Worker processes, started only when there is enough work to repay them.

Each has a pipe of its own. The standard pools share one, and hang if a worker is stopped or
killed while it writes, which `| head` and Ctrl-C both bring about.
"""

from __future__ import annotations

import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from threading import Thread
from typing import TYPE_CHECKING, Any, Self, TypeVar

from siftkit.errors import SiftkitError

if TYPE_CHECKING:  # most runs start no worker, and need not wait for this package to load
    from multiprocessing import Process
    from multiprocessing.connection import Connection

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_BY_DEFAULT = 8  # each may hold a whole session
_LEAST_RESULTS_TO_SHARE = 150


def default_jobs() -> int:
    """Return the number of workers to use when the user names none."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_BY_DEFAULT)


def _end_with_parent() -> None:
    """End this worker once the main process is gone, even in the middle of a task.

    A worker holds the pipes whose closing stops other people's tools, so it must not linger.
    """
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _serve(pipe: Connection, other_end: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process answers Ctrl-C
    sys.stdout = sys.stderr  # a user's stage may print
    other_end.close()
    Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            function, batch = pipe.recv()
            try:
                answer: object = [function(item) for item in batch]
            except Exception as error:  # raised again in the main process
                error.add_note(traceback.format_exc())
                answer = error
            pipe.send(answer)


class Workers:
    """Runs functions in up to `jobs` other processes."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self._processes: dict[Connection, Process] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Start all the workers now. Otherwise each starts when there is work for it."""
        while self.jobs > 1 and len(self._processes) < self.jobs:
            self._start_one()

    def _start_one(self) -> Connection:
        from multiprocessing import Pipe, get_context, get_start_method

        # Python 3.14's default, a fork server, would have each worker import everything again.
        usual = "fork" if sys.platform == "linux" else None
        context: Any = get_context(get_start_method(allow_none=True) or usual)
        own_end, its_end = Pipe()
        process = context.Process(target=_serve, args=(its_end, own_end), daemon=True)
        process.start()
        self._processes[own_end] = process
        its_end.close()
        return own_end

    def stop(self) -> None:
        """Stop the workers. More work would start them again."""
        processes, self._processes = self._processes, {}
        for process in processes.values():
            process.kill()
        for pipe, process in processes.items():
            process.join()
            pipe.close()

    def map(
        self, function: Callable[[Item], Result], batches: Iterable[list[Item]], ahead: int
    ) -> Iterator[Result]:
        """Yield the results in order. At most `ahead` batches wait, which bounds the memory."""
        from multiprocessing.connection import wait

        waiting = enumerate(batches)
        busy: dict[Any, int] = {}
        done: dict[int, list[Result]] = {}
        due = 0
        try:
            while True:
                while len(busy) < self.jobs and len(busy) + len(done) < ahead:
                    if (numbered := next(waiting, None)) is None:
                        break
                    pipe = (
                        next(iter(self._processes.keys() - busy.keys()), None) or self._start_one()
                    )
                    busy[pipe] = numbered[0]
                    _talk(pipe.send, (function, numbered[1]))
                if due in done:
                    yield from done.pop(due)
                    due += 1
                elif not busy:
                    return
                else:
                    ready: Any = wait(list(busy))[0]
                    done[busy.pop(ready)] = answer = _talk(ready.recv)
                    if isinstance(answer, Exception):
                        raise answer
        finally:
            if busy:  # their answers must not reach the next caller
                self.stop()

    def share(self, function: Callable[[Item], Result], items: list[Item]) -> Iterable[Result]:
        """Spread the tool results of one session over the workers."""
        if self.jobs == 1 or len(items) < _LEAST_RESULTS_TO_SHARE:
            return map(function, items)
        size = min(len(items) // (8 * self.jobs) + 1, 200)
        batches = (items[start : start + size] for start in range(0, len(items), size))
        return self.map(function, batches, ahead=4 * self.jobs)


def _talk(operation: Callable[..., Any], *arguments: object) -> Any:
    try:
        return operation(*arguments)
    except (EOFError, OSError):
        raise SiftkitError("a worker process died, perhaps out of memory; try --jobs 1") from None
