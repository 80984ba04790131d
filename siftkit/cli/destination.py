"""Where output goes: standard output, a device or a file, and never over an input or Pi's own."""

import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, Literal

from siftkit.errors import InputError, NotASession, SettingError
from siftkit.history.reading import sessions_in
from siftkit.session.find import STDIN, Source, display_path
from siftkit.session.write import whole_file

STDOUT = "-"


def status_of(file: Any) -> os.stat_result | None:
    """Of a path or a stream, if it exists and is open."""
    try:
        return os.stat(file if isinstance(file, str) else file.fileno())
    except (OSError, AttributeError, ValueError):
        return None


def same_file(one: Any, other: Any) -> bool:
    first, second = status_of(one), status_of(other)
    return bool(first and second and os.path.samestat(first, second))


@contextmanager
def opened(target: str) -> Iterator[BinaryIO]:
    if target == STDOUT or same_file(target, sys.stdout):
        with _standard_output() as stream:
            yield stream
        return
    is_device = os.path.exists(target) and not os.path.isfile(target)
    try:
        with open(target, "wb") if is_device else whole_file(target) as stream:
            yield stream
    except OSError as error:
        raise OSError(error.errno, error.strerror, target) from None


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    if not sys.stdout:
        raise SettingError("standard output is closed; give --output")
    stream = sys.stdout.buffer
    if isinstance(stream, io.RawIOBase):  # PYTHONUNBUFFERED: a short write would pass unseen
        with open(stream.fileno(), "wb", closefd=False) as buffered:
            yield buffered
    else:
        yield stream
        stream.flush()


def sources_besides(target: str, sources: list[Source], also_read: Iterable[str]) -> list[Source]:
    """The sources without an earlier output that lies among them. Any other input is refused."""
    file = sys.stdout if target == STDOUT else target
    if not ((status := status_of(file)) and stat.S_ISREG(status.st_mode)):
        return sources
    same = [
        each for each in sources if same_file(file, sys.stdin if each.path == STDIN else each.path)
    ]
    inputs = [each.label for each in same if each.named or _holds(each.path)]
    inputs += [display_path(path) for path in also_read if same_file(file, path)]
    if inputs:
        raise SettingError(
            f"the output would overwrite the input {inputs[0]}; write to another file"
        )
    if target != STDOUT and _holds(target) == "recorded":
        raise SettingError(
            f"the output would overwrite the recorded session {display_path(target)}; write to"
            " another file"
        )
    return [each for each in sources if each not in same]


def _holds(path: str) -> Literal["recorded", "simulated"] | None:
    try:
        first = next(sessions_in(Source(path, True, None)))
    except NotASession:
        return None
    except InputError:  # a session that is damaged, for all that is known
        return "recorded"
    return "simulated" if first.staged else "recorded"
