"""What the main process lends to the work on one file: the workers, and the count of progress."""

from collections.abc import Callable, Iterable
from typing import Any

from siftkit.history.workers import Workers

_MANY_RESULTS = 15_000


class Meter:
    """The share of all bytes that is done."""

    def __init__(self, total_bytes: int, tell: Callable[[float], None]) -> None:
        self._total, self._tell = total_bytes or 1, tell
        self._finished, self._reached = 0, 0.0

    def reach(self, within_file: float) -> None:
        self._reached = max(self._reached, self._finished + within_file)
        self._tell(min(self._reached / self._total, 1.0))

    def finish(self, file_bytes: int) -> None:
        self._finished += file_bytes
        self.reach(0)


class Help:
    """The base is for work in a worker, which gets none."""

    def map(self, function: Callable[[Any], Any], items: list[Any]) -> Iterable[Any]:
        return map(function, items)

    def has_read(self, count: int) -> None:
        """Told as the file is read, from 0 bytes on."""

    def make_room(self) -> None:
        """A long session's text is done with."""


class MainHelp(Help):
    """A file's bytes count for a third as they are read, and for a third as its results are
    offered to a stage. The rest comes when the file is done."""

    def __init__(self, file_bytes: int, meter: Meter, workers: Workers, shares: bool) -> None:
        self._bytes, self._meter, self._workers, self._shares = file_bytes, meter, workers, shares

    def map(self, function: Callable[[Any], Any], items: list[Any]) -> Iterable[Any]:
        for done, result in enumerate(self._workers.share(function, items), 1):
            self._meter.reach(self._bytes * (1 + done / len(items)) / 3)
            yield result
        if len(items) > _MANY_RESULTS:  # the stage has yet to measure them
            self.make_room()

    def has_read(self, count: int) -> None:
        if self._shares and not count:  # not sooner: a pass over known traces reads nothing
            self._workers.prepare_to_share(self._bytes)
        self._meter.reach(count / 3)

    def make_room(self) -> None:
        self._workers.stop()
