"""Timing jobs on inputs, with this checkout or with release 0.1.0. Each is measured once."""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import orjson

from benchmarks import inputs
from benchmarks.jobs import SIFTKIT, STAGES, command
from benchmarks.measure import Failed, Figure, output_of, repeat
from siftkit.history.file_versions import SETTLING_SECONDS

RELEASE_COMMIT = "3ab56ab"
_WHOLE_WORK_AGAIN = (*STAGES, "try")  # they keep nothing in the cache, or are not meant to


class Timing(NamedTuple):
    first: Figure  # with an empty cache
    again: Figure | None  # with what that left in it


class Bench:
    """Runs commands away from the user's cache, Pi folder, variables and configuration."""

    def __init__(self, scratch: Path, real: Path, repeats: int) -> None:
        self.scratch, self.real, self.repeats = scratch, real, repeats
        self._cache = scratch / "cache"
        self._timings: dict[tuple[str, str, bool], Timing] = {}
        self._floors: dict[str, float] = {}
        self._paths: dict[str, Path] = {}
        scratch.mkdir(parents=True, exist_ok=True)
        (scratch / "siftkit.toml").write_text("# Ends the search for a configuration file.\n")

    def _environment(self, source: Path) -> dict[str, str]:
        unwanted = ("DP_", "SIFT_", "SIFTKIT_", "PI_", "PYTHONDONTWRITEBYTECODE")
        environment = {name: v for name, v in os.environ.items() if not name.startswith(unwanted)}
        environment |= {
            "PYTHONPATH": str(source),
            "SIFTKIT_CACHE_DIR": str(self._cache),
            "PI_CODING_AGENT_DIR": str(self.scratch / "agent"),
        }
        compile_all = [sys.executable, "-m", "compileall", "-q", str(source / "siftkit")]
        output_of(compile_all, environment, self.scratch)
        return environment

    @cached_property
    def _current(self) -> dict[str, str]:
        return self._environment(inputs.ROOT)

    @cached_property
    def _released(self) -> dict[str, str]:
        folder, archive = self.scratch / RELEASE_COMMIT, self.scratch / "release.zip"
        export = ["git", "archive", "--output", str(archive), RELEASE_COMMIT, "siftkit"]
        output_of(export, os.environ, inputs.ROOT)
        shutil.unpack_archive(archive, folder)
        return self._environment(folder)

    def path(self, name: str) -> Path:
        if name not in self._paths:
            path = inputs.prepare(name, self.scratch, self.real)
            if not path.exists():
                raise Failed(f"there is no {path}; see --real")
            # The cache does not trust the times of a file that has only just been written.
            newest = max(each.stat().st_ctime for each in [path, *path.rglob("*.jsonl")])
            time.sleep(max(0, newest + SETTLING_SECONDS - time.time()))
            self._paths[name] = path
        return self._paths[name]

    def floor(self, name: str) -> float:
        if name not in self._floors:
            line = [sys.executable, str(Path(__file__).with_name("floor.py")), str(self.path(name))]
            # Several ratios rest on this figure, so it gets more tries than the rest.
            self._floors[name] = repeat(line, self._current, self.scratch, 3 * self.repeats).seconds
        return self._floors[name]

    def time(self, job: str, name: str, released: bool = False) -> Timing:
        if (job, name, released) not in self._timings:
            path, environment = self.path(name), self._released if released else self._current
            print(f"timing {job} on {name}" + " with 0.1.0" * released, file=sys.stderr)
            line = self._retrieve(path) if job == "retrieve" else command(job, path)
            run = (line, environment, self.scratch, self.repeats)
            first = repeat(*run, before_each=self._empty_cache)
            is_cached = job not in _WHOLE_WORK_AGAIN and not re.search(r"[|(]", job)
            self._timings[job, name, released] = Timing(first, repeat(*run) if is_cached else None)
        return self._timings[job, name, released]

    def after_one_more_turn(self, job: str, name: str) -> float:
        """Seconds, when the session has grown by whole turns, no less than one of mean size."""
        whole, growing = self.path(name), self.scratch / "growing.jsonl"
        with whole.open("rb") as file:
            turns = [file.tell() - len(line) for line in file if b'"role":"user"' in line]
            size = file.tell()
        last_turn = max(start for start in turns if size - start >= size / len(turns))
        line = command(job, growing)

        def grow() -> None:
            self._empty_cache()
            shutil.copyfile(whole, growing)
            os.truncate(growing, last_turn)
            output_of(line, self._current, self.scratch)
            shutil.copyfile(whole, growing)

        return self._repeat(line, grow).seconds

    def _repeat(self, line: list[str], before_each: Callable[[], None]) -> Figure:
        return repeat(line, self._current, self.scratch, self.repeats, before_each)

    def output_tokens(self, path: Path) -> int:
        rows = self._output("stats", "--format", "jsonl", str(path)).splitlines()
        return sum(orjson.loads(row)["output_tokens"] for row in rows)

    def _retrieve(self, path: Path) -> list[str]:
        marker = re.search(rb"<<stash:[0-9a-f]{24}>>", self._output("sift", str(path)))
        if not marker:
            raise Failed("sift stashes nothing here")
        return [*SIFTKIT, "retrieve", marker[0].decode(), str(path)]

    def _empty_cache(self) -> None:
        if self._cache.exists():
            shutil.rmtree(self._cache)

    def _output(self, *arguments: str) -> bytes:
        return output_of([*SIFTKIT, *arguments], self._current, self.scratch)
