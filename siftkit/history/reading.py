"""Opens one input, and has the agent that wrote it read its sessions."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

from siftkit.agents.agent import Agent
from siftkit.agents.known import AGENTS, DEFAULT_AGENT
from siftkit.errors import InputError, NotASession
from siftkit.session.containers import Transcript
from siftkit.session.entry import Header
from siftkit.session.find import STDIN, Source
from siftkit.session.model import Session

OnRead = Callable[[int], None] | None  # is told how many bytes have been read
_BUFFER_BYTES = 2**18
_LONGEST_PLAIN_HEADER = 2**16


class _Watched(io.FileIO):
    def __init__(self, path: str, on_read: Callable[[int], None]) -> None:
        super().__init__(path)
        self._on_read = on_read

    def readinto(self, buffer: Any, /) -> int | None:
        self._on_read(self.tell())
        return super().readinto(buffer)


@contextmanager
def opened(source: Source, on_read: OnRead = None) -> Iterator[io.BufferedIOBase]:
    """Open an input, and turn any failure to read it into an `InputError`."""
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
    source: Source, on_read: OnRead = None, keep_images: bool = False
) -> Iterator[Session]:
    with opened(source, on_read) as stream:
        yield from read_sessions(stream, source.label, keep_images=keep_images)


def read_sessions(
    stream: io.BufferedIOBase, label: str, keep_images: bool = True
) -> Iterator[Session]:
    """Yield the sessions in a stream of any agent's, each as soon as it ends."""
    transcript = Transcript(stream, label, keep_images)
    yield from agent_of(transcript.start).read(transcript)


def agent_of(start: bytes) -> Agent:
    """Return the agent whose files start so. The default reads or refuses all other files."""
    return next((agent for agent in AGENTS.values() if agent.recognises(start)), DEFAULT_AGENT)


def plain_header(path: str) -> Header | None:
    """Read a file's header from its first line, if its agent wrote that just as it stands."""
    with open(path, "rb") as file:
        line = file.readline(_LONGEST_PLAIN_HEADER)
    return agent_of(line).peek.header_in(line)


def describe(source: Source, failure: InputError) -> str:
    """Say in one line why an input could not be read."""
    lead = "not a session: " if isinstance(failure, NotASession) else ""
    return f"{source.label}: {lead}{failure}"
