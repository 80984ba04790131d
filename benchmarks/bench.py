"""This times this checkout's siftkit on the inputs."""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

import orjson

from benchmarks import inputs
from benchmarks.jobs import RETRIEVE, SIFTKIT, WRITE, command, program
from benchmarks.measure import Failed, Figure, output_of, repeat
from siftkit.history.file_versions import SETTLING_SECONDS


class Bench:
    """A bench runs commands in a home of their own, away from the user's files and variables."""

    def __init__(self, scratch: Path, real: Path, enough_seconds: float) -> None:
        self.scratch, self.real, self.enough_seconds = scratch, real, enough_seconds
        self.home = scratch / "home"
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.environment["PYTHONPATH"] = str(inputs.ROOT)
        self._first_runs: dict[tuple[str, str], Figure] = {}
        self._paths: dict[str, Path] = {}
        self.home.mkdir(parents=True, exist_ok=True)
        (scratch / "siftkit.toml").write_text("# Ends the search for a configuration file.\n")

    def compile(self) -> None:
        """Compile siftkit's bytecode, as installing it would."""
        self.output([sys.executable, "-m", "compileall", "-q", str(inputs.ROOT / "siftkit")])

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

    def bare_parse(self, name: str) -> Figure:
        floor = Path(__file__).with_name("floor.py")
        return self.repeat([sys.executable, str(floor), str(self.path(name))])

    def first_run(self, job: str, name: str) -> Figure:
        """Time a command with an empty cache."""
        if (job, name) not in self._first_runs:
            path = self.path(name)
            print(f"timing {job} on {name}", file=sys.stderr)
            if job == WRITE:  # it acts only on the agent's own sessions
                figure = self.repeat([*SIFTKIT, *job.split()], lambda: self._give_to_pi(path))
            else:
                line = self._retrieve(path) if job == RETRIEVE else command(job, path)
                figure = self.repeat(line, self.empty_home)
            self._first_runs[job, name] = figure
        return self._first_runs[job, name]

    def first_call(self, call: str, name: str) -> Figure:
        return self.repeat(program(call, self.path(name)), self.empty_home)

    def after_one_new_session(self, job: str, name: str) -> Figure:
        """Time a command whose cache knows all the sessions but one."""
        new = self.scratch / "new.jsonl"
        line = [*command(job, self.path(name)), str(new)]
        shutil.copyfile(self.path("new"), new)
        self.empty_home()
        self.output(line)

        def make_it_new() -> None:
            with new.open("ab") as file:  # with any other hash, it is read from its start
                file.write(b"\n")

        return self.repeat(line, make_it_new)

    def output_tokens(self, name: str) -> int:
        report = self.output(command("stats --format json", self.path(name)))
        return int(orjson.loads(report)["total"]["output_tokens"])

    def repeat(self, line: list[str], before_each: Callable[[], None] = lambda: None) -> Figure:
        return repeat(line, self.environment, self.scratch, self.enough_seconds, before_each)

    def output(self, line: list[str]) -> bytes:
        return output_of(line, self.environment, self.scratch)

    def empty_home(self) -> None:
        """Delete the cache, and all else that an earlier run left."""
        shutil.rmtree(self.home)
        self.home.mkdir()

    def _give_to_pi(self, path: Path) -> None:
        self.empty_home()
        folder = self.home / ".pi" / "agent" / "sessions" / "project"
        folder.mkdir(parents=True)
        for file in path.glob("*.jsonl") if path.is_dir() else [path]:
            shutil.copyfile(file, folder / file.name)

    def _retrieve(self, path: Path) -> list[str]:
        marker = re.search(rb"<<stash:[0-9a-f]{24}>>", self.output(command("sift", path)))
        if not marker:
            raise Failed("sift stashes nothing here")
        return [*SIFTKIT, RETRIEVE, marker[0].decode(), str(path)]
