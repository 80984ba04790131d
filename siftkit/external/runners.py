"""One compressor at work, in processes that can be stopped when its time is up."""

import os
import pickle
import select
import sys
from time import monotonic
from typing import Any, Protocol

from siftkit.errors import SettingError
from siftkit.external import serve
from siftkit.external.processes import OutputTooLongError, ProcessGroup, output_of
from siftkit.external.serve import (
    EXCEPTION,
    NOT_TEXT,
    STATUS,
    TIMEOUT,
    CompressorAnswer,
    CompressorInput,
)

_SECONDS_TO_LOAD = 300


class CompressorRunner(Protocol):
    """Runs a compressor on one result at a time."""

    is_class: bool

    def answer(self, result: CompressorInput) -> CompressorAnswer: ...


def _timed_out(seconds: float) -> CompressorAnswer:
    return CompressorAnswer(None, TIMEOUT, f"over {seconds:g} s")


class PythonRunner:
    """Keeps a Python compressor loaded in another process, and restarts it after a failure."""

    def __init__(self, target: str, seconds: float) -> None:
        self._target, self._seconds = target, seconds
        self._start()

    def _start(self) -> None:
        self._group = ProcessGroup()
        self._process = self._group.start([sys.executable, "-BP", serve.__file__, self._target])
        try:
            problem, self.is_class = self._receive(max(self._seconds, _SECONDS_TO_LOAD))
        except (EOFError, TimeoutError):
            problem = "importing it did not finish"
        if problem:
            self._group.kill()
            raise SettingError(f"cannot load {self._target}: {problem}")

    def _receive(self, seconds: float) -> Any:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], seconds)[0]:
            raise TimeoutError
        return pickle.load(self._process.stdout)

    def answer(self, result: CompressorInput) -> CompressorAnswer:
        if self._process.returncode is not None:
            self._start()
        assert self._process.stdin
        try:
            pickle.dump(tuple(result), self._process.stdin)
            self._process.stdin.flush()
            return CompressorAnswer(*self._receive(self._seconds))
        except TimeoutError:
            self._group.kill()
            return _timed_out(self._seconds)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self._group.kill()
            return CompressorAnswer(None, EXCEPTION, "its process ended")


class CommandRunner:
    """Runs a shell command once for each result."""

    is_class = False

    def __init__(self, command: str, seconds: float) -> None:
        self._command, self._seconds = command, seconds
        self._group = ProcessGroup()

    def answer(self, result: CompressorInput) -> CompressorAnswer:
        given = result.text.encode(errors="replace")
        tool = result.tool.encode(errors="replace").replace(b"\0", b"")
        variables = os.environb | {b"SIFTKIT_TOOL": tool}
        process = self._group.start(["/bin/sh", "-c", self._command], env=variables)
        deadline, most_bytes = monotonic() + self._seconds, serve.longest_answer(len(given))
        try:
            output = b"".join(output_of(process, given, lambda: deadline, most_bytes))
        except (TimeoutError, OutputTooLongError) as error:
            self._group.kill()
            self._group = ProcessGroup()
            is_late = isinstance(error, TimeoutError)
            return _timed_out(self._seconds) if is_late else serve.TOO_LONG_ANSWER
        if process.returncode:
            return CompressorAnswer(None, STATUS, f"status {process.returncode}")
        if output == given:
            return CompressorAnswer()
        if b"\0" in output and b"\0" not in given:
            return CompressorAnswer(None, NOT_TEXT, "it printed a NUL")
        try:
            return CompressorAnswer(output.decode())
        except UnicodeDecodeError:
            return CompressorAnswer(None, NOT_TEXT, "it printed other than UTF-8")
