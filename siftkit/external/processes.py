"""Child processes that end with their parent, even if that is killed outright."""

import os
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from select import select
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any, Self

from siftkit.errors import SiftkitError

# Its input ends when the parent does.
_GUARD = """
read -r _
[ -z "$1" ] || rm -rf -- "$1"
kill -KILL 0
"""


class OutputTooLongError(Exception):
    """A process printed more than it was allowed to."""


def require_posix() -> None:
    if os.name != "posix":
        raise SiftkitError("running another tool needs Linux, macOS or WSL")


@contextmanager
def scratch_folder() -> Iterator[str]:
    """Make a temporary folder that is removed however this process ends."""
    folder = TemporaryDirectory(prefix="siftkit-", ignore_cleanup_errors=True)
    with ProcessGroup(folder.name), folder:
        yield os.path.realpath(folder.name)


class ProcessGroup:
    """Starts processes that can be killed together with all that they start.

    The folder `scratch` is removed if the parent dies.
    """

    def __init__(self, scratch: str = "") -> None:
        require_posix()
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "siftkit-guard", scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self._latest: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self, command: list[str], **options: Any) -> "subprocess.Popen[bytes]":
        """Start a process with pipes for input and output. The one before must have ended."""
        self._latest = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=self._guard.pid,
            **options,
        )
        return self._latest

    def kill(self) -> None:
        if self._guard.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, signal.SIGKILL)
        for process in filter(None, (self._latest, self._guard)):
            with suppress(BrokenPipeError), process:  # closes its pipes and waits for it
                process.kill()


def output_of(
    process: "subprocess.Popen[bytes]", given: bytes, deadline: Callable[[], float], most_bytes: int
) -> Iterator[bytes]:
    """Give a process its input, and yield what it prints until it ends.

    Raises `TimeoutError` once `monotonic()` passes the deadline, which may move meanwhile, and
    `OutputTooLongError` after `most_bytes`. The caller must then stop the process.
    """
    assert process.stdin and process.stdout
    os.set_blocking(process.stdin.fileno(), False)
    unsent, readers, writers = memoryview(given), [process.stdout], [process.stdin]
    while readers or writers:
        if (seconds_left := deadline() - monotonic()) <= 0:
            raise TimeoutError
        readable, writable, _ = select(readers, writers, [], seconds_left)
        if writable:
            try:
                unsent = unsent[os.write(process.stdin.fileno(), unsent) :]
            except BrokenPipeError:  # it need not read all of its input
                unsent = unsent[:0]
            if not unsent:
                writers.pop().close()
        if readable:
            if not (data := os.read(process.stdout.fileno(), 2**16)):
                readers.pop().close()
            if (most_bytes := most_bytes - len(data)) < 0:
                raise OutputTooLongError
            yield data
    try:
        process.wait(deadline() - monotonic())
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
