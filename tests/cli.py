"""Running the command line."""

import io
import json
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

from siftkit.cli.main import run as run_command

COMMAND = [sys.executable, "-m", "siftkit"]


@dataclass
class Result:
    status: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()

    @property
    def rows(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.data.splitlines()]


def run(*arguments, stdin=None):
    """In this process. Bytes given as `stdin` are read as the input `-`."""
    arguments = [str(each) for each in arguments] + ["-"] * (stdin is not None)
    streams = [io.TextIOWrapper(io.BytesIO(data), "utf-8") for data in (stdin or b"", b"", b"")]
    with (
        mock.patch.multiple(sys, stdin=streams[0], stdout=streams[1], stderr=streams[2]),
        # Forking from a test process, which has threads, is not safe.
        mock.patch("siftkit.cli.run.default_jobs", return_value=1),
    ):
        status = run_command(arguments)
    for stream in streams[1:]:
        stream.flush()
    return Result(status, streams[1].buffer.getvalue(), streams[2].buffer.getvalue().decode())


def spawn(*arguments, stdin=None, timeout=120, **options):
    """As a process of its own."""
    source = {"stdin": subprocess.DEVNULL} if stdin is None else {"input": stdin}
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, timeout=timeout, **source, **options)
    return Result(done.returncode, done.stdout, done.stderr.decode())


def rows(*arguments, stdin=None):
    return run(*arguments, "--format", "jsonl", stdin=stdin).rows


def document(*arguments, stdin=None):
    result = run(*arguments, "--format", "json", stdin=stdin)
    assert result.status == 0, result.err
    return json.loads(result.data)


def pipe(path, *stages):
    """The output of these stages, each a list of arguments, on a file."""
    data = None
    for stage in stages:
        result = run(*stage, path) if data is None else run(*stage, stdin=data)
        assert result.status == 0, result.err
        data = result.data
    return data
