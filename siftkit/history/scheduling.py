"""Decides which files go to worker processes and which stay in this one, and tracks progress."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Protocol

from siftkit.errors import InputError
from siftkit.history.workers import Workers
from siftkit.session.find import Source

# Below these sizes, starting workers takes longer than the work.
_BYTES_WORTH_WORKERS_TO_READ = 12 * 2**20
_BYTES_WORTH_WORKERS_TO_MEASURE = 2**20
_LARGEST_SHARE = 1.5  # of a worker's fair share; a larger file would outlast all the rest
_BATCHES_PER_WORKER = 12
_LARGEST_OUTPUT_TO_HOLD = 16 * 2**20  # a worker's output for a file waits in memory
_LARGE_FILE_BYTES = 8 * 2**20


class Runner(NamedTuple):
    """Lets a task spread a session's tool results over the workers, and report its progress."""

    map: Callable[..., Iterable[Any]] = map
    on_read: Callable[[int], None] | None = None  # is told how many bytes have been read


class Task(Protocol):
    """Does some work on one file, in any process."""

    @property
    def source(self) -> Source: ...

    def run(self, runner: Runner) -> Iterator[Any]: ...


class Scheduler:
    """Runs tasks and yields each one's items with its file. An `InputError` is one more item."""

    def __init__(
        self, workers: Workers, progress: Callable[[float], None], measures: bool, is_slow: bool
    ) -> None:
        self._workers, self._tell_progress = workers, progress
        self._measures = measures  # the sizes of messages, and does not only read the bill
        self._is_slow = is_slow  # so that even the smallest file is worth a worker

    def fastest(self, tasks: Sequence[Task]) -> Iterator[tuple[Source, Any]]:
        """Run the largest files first, so that the workers finish together."""
        share = _size(*tasks) / self._workers.jobs
        by_size = sorted(tasks, key=_size, reverse=True)
        return self._run(by_size, _LARGEST_SHARE * share, share // _BATCHES_PER_WORKER)

    def in_order(self, tasks: Sequence[Task], in_workers: bool) -> Iterator[tuple[Source, Any]]:
        """Run the files in the order given, holding little of their output at a time."""
        return self._run(tasks, _LARGEST_OUTPUT_TO_HOLD if in_workers else 0, 0)

    def _run(
        self, tasks: Sequence[Task], largest: float, batch_bytes: float
    ) -> Iterator[tuple[Source, Any]]:
        """Give whole files of up to `largest` bytes to the workers, and run the others here."""
        progress, jobs = _Progress(_size(*tasks), self._tell_progress), self._workers.jobs
        for is_small, found in groupby(tasks, lambda task: 0 < _size(task) <= largest):
            group = list(found)
            outputs: Iterator[Iterable[Any]]
            if is_small and self._is_worth_workers(group):
                ahead = len(group) if batch_bytes else 2 * jobs
                outputs = self._workers.map(_run_in_worker, _batches(group, batch_bytes), ahead)
            else:
                outputs = (self._run_here(task, progress) for task in group)
            for task, items in zip(group, outputs, strict=True):
                yield from ((task.source, item) for item in items)
                progress.finish_file(_size(task))

    def _is_worth_workers(self, tasks: list[Task]) -> bool:
        least = _BYTES_WORTH_WORKERS_TO_MEASURE if self._measures else _BYTES_WORTH_WORKERS_TO_READ
        return (
            self._workers.jobs > 1 and len(tasks) > 1 and (self._is_slow or _size(*tasks) > least)
        )

    def _run_here(self, task: Task, progress: "_Progress") -> Iterator[Any]:
        """Count a third of the file as it is read, a third as stages see it, and then the rest."""

        def on_read(count: int) -> None:
            if not count and self._measures and _size(task) > _LARGE_FILE_BYTES:
                self._workers.start()  # or they would be forked with the whole file in memory
            progress.reach(count / 3)

        def shared_map(function: Callable[[Any], Any], items: list[Any]) -> Iterator[Any]:
            for done, result in enumerate(self._workers.share(function, items), 1):
                progress.reach(_size(task) * (1 + done / len(items)) / 3)
                yield result

        return _items(task, Runner(shared_map, on_read))


class _Progress:
    """Reports the share of all bytes that is done, which never goes down."""

    def __init__(self, total_bytes: int, tell: Callable[[float], None]) -> None:
        self._total, self._tell = total_bytes or 1, tell
        self._finished, self._reached = 0, 0.0

    def reach(self, bytes_of_this_file: float) -> None:
        self._reached = max(self._reached, self._finished + bytes_of_this_file)
        self._tell(min(self._reached / self._total, 1.0))

    def finish_file(self, file_bytes: int) -> None:
        self._finished += file_bytes
        self.reach(0)


def _size(*tasks: Task) -> int:
    return sum(task.source.size or 0 for task in tasks)


def _items(task: Task, runner: Runner) -> Iterator[Any]:
    try:
        yield from task.run(runner)
    except InputError as failure:
        yield failure


def _run_in_worker(task: Task) -> list[Any]:
    return list(_items(task, Runner()))


def _batches(tasks: list[Task], target_bytes: float) -> Iterator[list[Task]]:
    batch, size = [], 0
    for task in tasks:
        batch.append(task)
        size += _size(task)
        if size >= target_bytes or task is tasks[-1]:
            yield batch
            batch, size = [], 0
