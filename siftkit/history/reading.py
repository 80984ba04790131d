"""The sessions in one input."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from siftkit.errors import InputError, NotASession
from siftkit.session.find import STDIN, Source
from siftkit.session.model import Session
from siftkit.session.read import read_sessions


@contextmanager
def opened(source: Source) -> Iterator[io.BufferedIOBase]:
    try:
        if source.path == STDIN:
            yield cast(io.BufferedIOBase, sys.stdin.buffer)
        else:
            with open(source.path, "rb") as stream:
                yield stream
    except OSError as error:
        raise InputError(error.strerror or "it cannot be read") from None


def sessions_in(source: Source, keep_images: bool = False) -> Iterator[Session]:
    with opened(source) as stream:
        yield from read_sessions(stream, source.label, keep_images=keep_images)


def describe(source: Source, failure: InputError) -> str:
    lead = "not a Pi session: " if isinstance(failure, NotASession) else ""
    return f"{source.label}: {lead}{failure}"
