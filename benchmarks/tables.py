"""This gives the results as Markdown. Each figure is measured when its row is made."""

import os
import platform
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import psutil
from tabulate import tabulate

from benchmarks.bench import Bench
from benchmarks.growth import MOST_GROWTH, Growth, MemoryLimit
from benchmarks.histories import MEGABYTE
from benchmarks.inputs import MADE_UP
from benchmarks.jobs import Job
from benchmarks.measure import MOST_RUNS, Failed, Figure
from benchmarks.peers import VERSION, time_ccusage

OVER, NOT_MEASURED = "**over the limit**", "not measured"
FORMATS = {"pi": "Pi", "claude": "Claude Code", "codex": "Codex"}
LARGE_SESSIONS = (("stats", "large"), ("report", "large"), ("report", "images"))
_CCUSAGE, _PARSE = f"ccusage {VERSION}", "`orjson.loads` of each line"


def conditions() -> str:
    inherited = psutil.Process().memory_info().rss / MEGABYTE
    return (
        f"Measured on {os.cpu_count()} cores of an {_processor()}, under {platform.system()} and"
        f" Python {platform.python_version()}.\nEach time is that of a whole process: the best of"
        f" up to {MOST_RUNS} runs, and of fewer the longer it takes.\nMemory is the peak of all its"
        f" processes together, and never less than the {inherited:.0f} MB that\neach inherits"
        " from the benchmark.\n"
    )


def history_table(bench: Bench) -> str:
    runs: dict[str, Callable[[str], Figure]] = {
        "`siftkit stats`, first run": partial(bench.first_run, "stats"),
        "`siftkit stats`, after one new session": partial(bench.after_one_new_session, "stats"),
        _CCUSAGE: partial(time_ccusage, "pi", bench=bench),
        _PARSE: bench.bare_parse,
    }
    rows = [[label, _cell(_time_and_memory, run, "1gb")] for label, run in runs.items()]
    return _table([MADE_UP["1gb"].description, "Time and peak memory"], rows)


def format_table(bench: Bench) -> str:
    runs: dict[str, Callable[[str], Figure]] = {
        "`siftkit stats`": partial(bench.first_run, "stats"),
        "`siftkit tune`": partial(bench.first_run, "tune"),
        _CCUSAGE: lambda name: time_ccusage(name, name, bench),
        _PARSE: bench.bare_parse,
    }
    rows = [
        [label, *(_cell(_time_and_memory, run, name) for name in FORMATS)]
        for label, run in runs.items()
    ]
    return _table(["First run on 100 MB", *FORMATS.values()], rows)


def job_table(jobs: Iterable[Job], bench: Bench) -> str:
    def both(run: Callable[[str, str], Figure], what: str) -> str:
        return " / ".join(_cell(_seconds, partial(run, what), name) for name in ("small", "real"))

    rows = [
        [
            f"`{job.command}`",
            both(bench.first_run, job.command),
            job.call and both(bench.first_call, job.call),
            job.before and both(bench.first_run, f"{job.before} | {job.command}"),
            job.before and f"`{job.before}`",
        ]
        for job in jobs
    ]
    return _table(["Seconds on 0.2 MB / 9.3 MB", "Command", "API", "Pipe", "Piped from"], rows)


def large_session_table(bench: Bench) -> str:
    rows = [
        [_label(job, name), _cell(_time_and_memory, partial(bench.first_run, job), name)]
        for job, name in LARGE_SESSIONS
    ]
    return _table(["First run on a very large session", "Time and peak memory"], rows)


def growth_table(checks: Iterable[Growth], bench: Bench) -> str:
    def ratio(check: Growth, large: Figure) -> str:
        small = bench.first_run(check.command, check.small)
        times = large.seconds / small.seconds
        return _judged(f"{large.seconds:.2f} / {small.seconds:.2f} s", times, MOST_GROWTH)

    rows = [
        [
            _label(each.command, each.large),
            _cell(partial(ratio, each), partial(bench.first_run, each.command), each.large),
        ]
        for each in checks
    ]
    return _table(["Growth", f"Against a tenth of the input; at most {MOST_GROWTH} times"], rows)


def memory_table(limits: Iterable[MemoryLimit], bench: Bench) -> str:
    def peak(limit: int, figure: Figure) -> str:
        return _judged(_time_and_memory(figure), figure.peak_bytes / MEGABYTE, limit)

    rows = [
        [
            _label(job, name),
            f"{limit} MB",
            _cell(partial(peak, limit), partial(bench.first_run, job), name),
        ]
        for job, name, limit in limits
    ]
    return _table(["Memory", "At most", "Measured"], rows)


def _judged(shown: str, value: float, limit: float) -> str:
    return shown if value <= limit else f"{shown}, {OVER}"


def _label(job: str, name: str) -> str:
    return f"`{job}`, {MADE_UP[name].description}"


def _seconds(figure: Figure) -> str:
    return f"{figure.seconds:.2f}"


def _time_and_memory(figure: Figure) -> str:
    return f"{figure.seconds:.2f} s, {figure.peak_bytes / MEGABYTE:.0f} MB"


def _cell(show: Callable[[Figure], str], run: Callable[[str], Figure], input_name: str) -> str:
    try:
        return show(run(input_name))
    except Failed as failure:
        return f"{NOT_MEASURED}: {failure}"


def _table(headings: list[str], rows: list[list[str]]) -> str:
    return tabulate(rows, headings, "github", disable_numparse=True) + "\n"


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    named = details.is_file() and re.search(r"model name\s*: (.*)", details.read_text())
    return named[1] if named else platform.processor() or "unknown processor"
