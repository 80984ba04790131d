"""Standard error: notes, warnings and progress."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Self, TextIO

from siftkit.notes import MOST_LINES, Note, Rank, digest, wrapped
from siftkit.render import escape
from siftkit.render.text import WIDTH

_BAR_WIDTH = 30
_QUIET_SECONDS, _REDRAW_SECONDS = 1.0, 0.2
_PATIENCE_SECONDS = 2.0
_BLANK_LINE = b"\r" + b" " * (_BAR_WIDTH + 30) + b"\r"


def is_terminal(stream: object) -> bool:
    return bool(stream) and stream.isatty()  # type: ignore[attr-defined]


def columns(stream: TextIO) -> int:
    """Return the width to write at: the terminal's, if that is more than the usual."""
    try:
        return max(WIDTH, os.get_terminal_size(stream.fileno()).columns)
    except (OSError, AttributeError, ValueError):
        return WIDTH


def tell(kind: str, message: str) -> None:
    """Print a message on standard error: folded on a terminal, and as one line in a log."""
    text = f"{kind}: {escape.visible(message)}"
    if is_terminal(sys.stderr):
        paste = escape.visible(message.paste) if isinstance(message, Note) else ""
        text = "\n".join(wrapped(text, columns(sys.stderr), paste))
    write_error(text)


class Messages:
    """Collects notes and warnings, and prints a few lines about them at the end.

    With `verbose` it prints each at once, and with `quiet` none.
    """

    def __init__(self, verbose: bool = False, quiet: bool = False) -> None:
        self.verbose, self.quiet = verbose, quiet
        self.warnings: list[str] = []
        self._waiting: list[tuple[str, str]] = []
        self._room, self._verdict = MOST_LINES, ""

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self._add("warning", message)

    def note(self, message: str) -> None:
        is_warning = isinstance(message, Note) and message.rank == Rank.WARNING
        self._add("warning" if is_warning else "note", message)

    @contextmanager
    def while_waiting(self, message: str) -> Iterator[None]:
        """Said only if the wait is long. A terminal has it wiped, since the wait may be right."""
        line, said = f"note: {message}", threading.Event()

        def say() -> None:
            said.set()
            if is_terminal(sys.stderr):
                os.write(sys.stderr.fileno(), f"\r{line}".encode())
            else:
                write_error(line)
                self._room -= 1

        timer = threading.Timer(_PATIENCE_SECONDS, say if not self.quiet else lambda: None)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
        if said.is_set() and is_terminal(sys.stderr):
            os.write(sys.stderr.fileno(), b"\r" + b" " * len(line) + b"\r")

    def verdict(self, message: str) -> None:
        if self.verbose:
            tell("verdict", message)
        elif not self.quiet:
            self._verdict = message

    def _add(self, label: str, message: str) -> None:
        if self.verbose:
            tell(label, message)
        elif not self.quiet:
            self._waiting.append((label, message))

    def flush(self) -> None:
        visible = [(label, _visible(note)) for label, note in self._waiting]
        lines = digest(visible, columns(sys.stderr), self._room - bool(self._verdict))
        warnings = list(takewhile(lambda line: not line.startswith("note:"), lines))
        for line in warnings:
            write_error(line)
        if self._verdict:  # whole, since it is the answer
            tell("verdict", self._verdict)
        for line in lines[len(warnings) :]:
            write_error(line)


def _visible(note: str) -> str:
    if not isinstance(note, Note):
        return escape.visible(note)
    text, brief, paste = map(escape.visible, (note, note.brief, note.paste))
    return Note(text, brief, note.rank, note.number, paste)


def write_error(text: str) -> None:
    """Write to standard error. A failure to do so changes neither the output nor the status."""
    try:
        if sys.stderr:
            print(escape.no_commands(escape.visible_lines(text)), file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Silence a stream that has failed, or it would fail again when Python flushes it at exit."""
    with suppress(OSError, AttributeError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


class Progress:
    """Draws a progress bar on a terminal, once the work has taken a second."""

    def __init__(self, messages: Messages) -> None:
        self._messages = messages
        self._share = 0.0
        self._shown = False
        self._done, self._lock = threading.Event(), threading.Lock()

    def __enter__(self) -> Self:
        if is_terminal(sys.stderr) and not self._messages.quiet:
            threading.Thread(target=self._draw, args=(time.monotonic(),), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._clear()

    def advance(self, share: float) -> None:
        self._share = share

    def warn(self, message: str) -> None:
        self._clear()
        self._messages.warn(message)

    def _clear(self) -> None:
        with self._lock:
            if self._shown:
                os.write(sys.stderr.fileno(), _BLANK_LINE)
            self._shown = False

    def _draw(self, started: float) -> None:
        wait = _QUIET_SECONDS
        while not self._done.wait(wait):
            bar = ("#" * round(_BAR_WIDTH * self._share)).ljust(_BAR_WIDTH, ".")
            line = f"\rworking [{bar}] {self._share:4.0%} {time.monotonic() - started:3.0f} s"
            with self._lock:
                if not self._done.is_set():
                    # Unbuffered: a worker forked meanwhile must not inherit a held stream lock.
                    os.write(sys.stderr.fileno(), line.encode())
                    self._shown = True
            wait = _REDRAW_SECONDS
