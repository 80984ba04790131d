"""The results as Markdown. Each figure is measured when its row is made."""

import os
import platform
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from tabulate import tabulate

from benchmarks.bench import Bench
from benchmarks.goals import Goal
from benchmarks.inputs import DESCRIPTIONS
from benchmarks.jobs import CALLS, COMMANDS, PIPES, STAGES
from benchmarks.measure import ENOUGH_SECONDS, Failed
from benchmarks.peers import PEERS, time_peer

MISSED, NOT_MEASURED = "**missed**", "not measured"


def conditions(repeats: int) -> str:
    return (
        f"Measured on {os.cpu_count()} cores of an {_processor()}, under {platform.system()} and"
        f" Python {platform.python_version()}.\nEach figure is a whole process: the best of"
        f" {repeats} runs, or of those that start within {ENOUGH_SECONDS} s.\n"
    )


def goal_table(goals: Iterable[Goal], bench: Bench) -> str:
    rows = [
        [goal.what, f"{goal.limit} {goal.unit}", *_cells(partial(_judged, goal, bench))]
        for goal in goals
    ]
    return _table(["Goal", "At most", "Measured", "Seconds", "Verdict"], rows)


def _judged(goal: Goal, bench: Bench) -> list[str]:
    figure, base = goal.measure(bench)
    value = figure / (base or 1)
    shown = [f"{value:.2f}", f"{figure:.2f} / {base:.2f}"] if base else [f"{value:.0f}", ""]
    return [*shown, "met" if value <= goal.limit else MISSED]


def command_table(bench: Bench, names: Iterable[str] = ("real",)) -> str:
    def seconds(job: str, name: str) -> list[str]:
        return [" / ".join(f"{each.seconds:.2f}" for each in bench.time(job, name) if each)]

    rows = [
        ["`" + job.replace("|", r"\|") + "`"]
        + [cell for name in names for cell in _cells(partial(seconds, job, name))]
        for job in (*COMMANDS, *STAGES, *PIPES, *CALLS)
    ]
    return _table(["Seconds, first / again", *(DESCRIPTIONS[name] for name in names)], rows)


def peer_table(bench: Bench, name: str = "49mb") -> str:
    def seconds(peer: str) -> list[str]:
        return [f"{time_peer(peer, name, bench).seconds:.2f}"]

    rows = [["`siftkit stats`", f"{bench.time('stats', name).first.seconds:.2f}"]]
    rows += [[peer.label, *_cells(partial(seconds, key))] for key, peer in PEERS.items()]
    return _table(["Seconds to sum the usage", DESCRIPTIONS[name]], rows)


def _cells(measure: Callable[[], list[str]]) -> list[str]:
    try:
        return measure()
    except Failed as failure:
        return [f"{NOT_MEASURED}: {failure}"]


def _table(headings: list[str], rows: list[list[str]]) -> str:
    padded = [row + [""] * (len(headings) - len(row)) for row in rows]
    return tabulate(padded, headings, "github", disable_numparse=True) + "\n"


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    named = details.is_file() and re.search(r"model name\s*: (.*)", details.read_text())
    return named[1] if named else platform.processor() or "unknown processor"
