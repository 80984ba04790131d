"""The results as Markdown."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

import psutil
from tabulate import tabulate

from benchmarks.histories import MEGABYTE
from benchmarks.inputs import DESCRIPTIONS, session_files
from benchmarks.jobs import LABELS
from benchmarks.measure import ENOUGH_SECONDS, Figure
from benchmarks.peers import PEERS
from benchmarks.targets import TARGETS, Results

_LABELS = LABELS | {name: peer.label for name, peer in PEERS.items()}


def conditions(repeats: int) -> str:
    return (
        f"{_processor()}, {os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB; "
        f"{platform.system()} {platform.machine()}; Python {platform.python_version()}; "
        f"load {os.getloadavg()[0]:.1f} at the start.\n"
        f"Best of {repeats} runs, or of those that start within {ENOUGH_SECONDS} s. "
        "A first run has an empty cache.\n"
        "A floor is the time that a fresh Python process takes to call `orjson.loads` on each "
        "line.\nMB is the peak resident memory of the whole process tree. Linux reports no "
        "less than the benchmark's own, which is the figure beside the floor.\n"
    )


def input_table(name: str, path: Path, jobs: Sequence[str], results: Results) -> str:
    def cells(figure: Figure | None) -> list[str]:
        if figure is None:
            return []
        floors, megabytes = results.in_floors(figure, name), figure.peak_bytes / MEGABYTE
        return [f"{figure.seconds:.3f}", f"{floors:.1f}", f"{megabytes:.0f}"]

    rows, failures = [["the floor", *cells(results.floors[name])]], []
    for job in jobs:
        case = (name, job)
        if case in results.failures:
            failures.append(f"\nNot measured: {_LABELS[job]}: {results.failures[case]}\n")
        else:
            rows.append(
                [_LABELS[job], *cells(results.first[case]), *cells(results.again.get(case))]
            )
    files = session_files(path)
    size = sum(file.stat().st_size for file in files) / MEGABYTE
    count = f" in {len(files)} files" if path.is_dir() else ""
    table = _table(["command", "first, s", "floors", "MB", "again, s", "floors", "MB"], rows)
    return f"### {name}: {DESCRIPTIONS[name]} ({size:.1f} MB{count})\n\n{table}{''.join(failures)}"


def target_table(results: Results) -> str:
    rows = [
        [
            target.what,
            f"{'at least' if target.at_least else 'at most'} {target.limit} {target.unit}".strip(),
            f"{value:.0f}" if value >= 100 else f"{value:.2f}",
            "met" if target.is_met(value) else "**missed**",
        ]
        for target in TARGETS
        if (value := target.value(results)) is not None
    ]
    table = _table(["what", "target", "measured", "verdict"], rows) + "\n" if rows else ""
    return f"### Targets\n\n{table}{len(rows)} of {len(TARGETS)} targets were measured."


def _table(headings: list[str], rows: list[list[str]]) -> str:
    padded = [row + [""] * (len(headings) - len(row)) for row in rows]
    alignment = ["left"] + ["right"] * (len(headings) - 1)
    return tabulate(padded, headings, "pipe", disable_numparse=True, colalign=alignment) + "\n"


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    named = details.is_file() and re.search(r"model name\s*: (.*)", details.read_text())
    return named[1] if named else platform.processor() or "unknown processor"
