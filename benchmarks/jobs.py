"""These are the jobs that are timed, each as a command, in a pipe and through the API."""

import shlex
import sys
from pathlib import Path
from typing import NamedTuple

SIFTKIT = [sys.executable, "-m", "siftkit"]
WRITE, RETRIEVE = "tune --write", "retrieve"
_COMPRESSOR = f"{Path(__file__).with_name('compressor.py')}:compress"
_NEEDED = {
    "report": ["-o", "-"],
    "check": ["--max-cost", "1000000"],
    "try": ["--python", _COMPRESSOR],
    "apply": ["--python", _COMPRESSOR],
}


class Job(NamedTuple):
    """A job has no `call` or no stage `before` it if it cannot be used in that way."""

    command: str
    call: str = ""
    before: str = "slim"


JOBS = (
    Job("tune", "tune(path)", "redact"),
    Job(WRITE, before=""),
    Job("stats", "stats(path)"),
    Job("stats --why", "stats(path, by='why')"),
    Job("stats --by-week", "stats(path, by='week')"),
    Job("savings", "savings(path)"),
    Job("replay", "replay(path)"),
    Job("compare", "compare(path)", "redact"),
    Job("report", "report(path)", "redact"),
    Job("sections", "sections(path)"),
    Job("diff", "diff(path)"),
    Job("check", "check(path, {'max_cost': 1000000})"),
    Job("try", "try_tools(path, python=tool)", ""),
    Job("apply", "list(apply(path, python=tool))"),
    Job("redact", "list(redact(path))", ""),
    Job("sift", "list(stage('sift', path))"),
    Job("slim", "list(stage('slim', path))", "redact"),
    Job("mask", "list(stage('mask', path))"),
    Job("compact", "list(stage('compact', path))"),
    Job(RETRIEVE, before=""),
)


def command(job: str, path: Path) -> list[str]:
    """Return the command line of a job, which may be several commands joined by bars."""
    parts = [part.split() for part in job.split(" | ")]
    first, *rest = ([*SIFTKIT, *words, *_NEEDED.get(words[0], ())] for words in parts)
    first.append(str(path))
    if not rest:
        return first
    return ["bash", "-o", "pipefail", "-c", " | ".join(map(shlex.join, [first, *rest]))]


def program(call: str, path: Path) -> list[str]:
    """Return the command line of a Python process that makes this call to the API."""
    source = f"import sys; from siftkit import *; path, tool = sys.argv[1:]; {call}"
    return [sys.executable, "-c", source, str(path), _COMPRESSOR]
