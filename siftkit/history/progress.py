"""The share of the work that is done, in bytes, so that it moves within a large file."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from siftkit.stages.inspection import Mapper


class Meter:
    """A file's bytes count for a third as they are read, and for a third as its results are
    offered to a stage. The rest comes when the file is done."""

    def __init__(self, total_bytes: int, tell: Callable[[float], None]) -> None:
        self._total, self._tell = total_bytes or 1, tell
        self._finished, self._reached = 0, 0.0

    def _reach(self, within_file: float) -> None:
        self._reached = max(self._reached, self._finished + within_file)
        self._tell(min(self._reached / self._total, 1.0))

    def read(self, count: int) -> None:
        """This many bytes of the current file, in all."""
        self._reach(count / 3)

    def counting(self, mapper: "Mapper", file_bytes: int) -> "Mapper":
        def counted(function: Callable[[Any], Any], items: list[Any]) -> Iterator[Any]:
            for done, result in enumerate(mapper(function, items), 1):
                self._reach(file_bytes * (1 + done / len(items)) / 3)
                yield result

        return counted

    def finish(self, file_bytes: int) -> None:
        self._finished += file_bytes
        self._reach(0)
