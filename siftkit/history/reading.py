"""The sessions in one input."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

from siftkit.errors import InputError, NotASession
from siftkit.session.find import STDIN, Source
from siftkit.session.model import Session
from siftkit.session.read import read_sessions

OnRead = Callable[[int], None] | None  # is told how many bytes have been read
_BUFFER_BYTES = 2**18


class _Watched(io.FileIO):
    def __init__(self, path: str, on_read: Callable[[int], None]) -> None:
        super().__init__(path)
        self._on_read = on_read

    def readinto(self, buffer: Any, /) -> int | None:
        self._on_read(self.tell())
        return super().readinto(buffer)


@contextmanager
def opened(source: Source, on_read: OnRead = None) -> Iterator[io.BufferedIOBase]:
    try:
        if source.path == STDIN:
            yield cast(io.BufferedIOBase, sys.stdin.buffer)
        elif on_read and source.size:
            with io.BufferedReader(_Watched(source.path, on_read), _BUFFER_BYTES) as stream:
                yield stream
        else:
            with open(source.path, "rb") as stream:
                yield stream
    except OSError as error:
        raise InputError(error.strerror or "it cannot be read") from None


def sessions_in(
    source: Source, keep_images: bool = False, on_read: OnRead = None
) -> Iterator[Session]:
    with opened(source, on_read) as stream:
        yield from read_sessions(stream, source.label, keep_images=keep_images)


def describe(source: Source, failure: InputError) -> str:
    lead = "not a Pi session: " if isinstance(failure, NotASession) else ""
    return f"{source.label}: {lead}{failure}"
