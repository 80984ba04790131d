"""The time and memory of one command, as a whole process with all that it starts."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

MOST_RUNS = 5
# Listing a process tree takes milliseconds, so looking more often would slow the command.
_SAMPLE_SECONDS = 0.1
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Figure(NamedTuple):
    seconds: float
    peak_bytes: int


class Failed(Exception):
    """A command whose time would mean nothing. The message says why."""


def measure(command: Sequence[str], environment: Mapping[str, str], folder: Path) -> Figure:
    """Memory is the sum of resident sizes, so pages that workers share count once for each."""
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env=environment,
            cwd=folder,
        )
        samples: list[int] = []
        ended = threading.Event()
        sampler = threading.Thread(target=_sample, args=(process.pid, ended, samples), daemon=True)
        sampler.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        ended.set()
        sampler.join()
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        _require_success(process.returncode, errors.read())
    # The kernel's figure, for the largest single process, catches a peak between two samples.
    return Figure(seconds, max([usage.ru_maxrss * _MAXRSS_UNIT, *samples]))


def output_of(command: Sequence[str], environment: Mapping[str, str], folder: Path) -> bytes:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, cwd=folder
        )
    except FileNotFoundError:
        raise Failed(f"{command[0]} is not installed") from None
    _require_success(done.returncode, done.stderr)
    return done.stdout


def repeat(
    command: Sequence[str],
    environment: Mapping[str, str],
    folder: Path,
    enough_seconds: float,
    before_each: Callable[[], None] = lambda: None,
) -> Figure:
    """The least time and the most memory: other load only adds time, and samples miss peaks."""
    figures: list[Figure] = []
    while len(figures) < MOST_RUNS and sum(each.seconds for each in figures) < enough_seconds:
        before_each()
        figures.append(measure(command, environment, folder))
    return Figure(min(each.seconds for each in figures), max(each.peak_bytes for each in figures))


def _require_success(status: int, errors: bytes) -> None:
    if status:
        last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise Failed(f"status {status}: {last_line}")


def _sample(pid: int, ended: threading.Event, samples: list[int]) -> None:
    while not ended.wait(_SAMPLE_SECONDS):
        with suppress(psutil.Error):
            root = psutil.Process(pid)
            tree = [root, *root.children(recursive=True)]
            samples.append(sum(process.memory_info().rss for process in tree))
