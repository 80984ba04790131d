"""The limits that siftkit sets itself, and how each is measured."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.histories import MEGABYTE
from benchmarks.inputs import DESCRIPTIONS, SHAPE_COUNTS


class Goal(NamedTuple):
    what: str
    limit: float
    unit: str
    # A figure, and that which it is divided by, if any. Both are then seconds.
    measure: Callable[[Bench], tuple[float, float | None]]


def _seconds(bench: Bench, job: str, name: str, again: bool = False, old: bool = False) -> float:
    timing = bench.time(job, name, old)
    return (timing.again if again and timing.again else timing.first).seconds


def _label(job: str, name: str, again: bool = False) -> str:
    return f"`{job}` again, {DESCRIPTIONS[name]}" if again else f"`{job}`, {DESCRIPTIONS[name]}"


def _against_release(job: str, name: str, limit: float, again: bool = False) -> Goal:
    def measure(bench: Bench) -> tuple[float, float]:
        return _seconds(bench, job, name, again), _seconds(bench, job, name, again, old=True)

    return Goal(_label(job, name, again), limit, "of 0.1.0", measure)


def _in_floors(job: str, name: str, limit: float, again: bool = False) -> Goal:
    def measure(bench: Bench) -> tuple[float, float]:
        return _seconds(bench, job, name, again), bench.floor("49mb")

    return Goal(_label(job, name, again), limit, "floors", measure)


def _one_more_turn(name: str) -> Goal:
    def measure(bench: Bench) -> tuple[float, float]:
        return bench.after_one_more_turn("savings", name), _seconds(bench, "savings", name)

    what = f"`savings` after one more turn, {DESCRIPTIONS[name]}"
    return Goal(what, 0.4, "of the first run", measure)


def _growth(job: str, what: str, small: str, large: str) -> Goal:
    def measure(bench: Bench) -> tuple[float, float]:
        return _seconds(bench, job, large), _seconds(bench, job, small)

    return Goal(f"`{job}`, {what}", 12, "times", measure)


def _shape(job: str, shape: str) -> Goal:
    count = SHAPE_COUNTS[shape]
    return _growth(job, f"{10 * count:,} {shape} against {count}", shape, f"10x{shape}")


def _memory(job: str, name: str, megabytes: int = 500) -> Goal:
    def measure(bench: Bench) -> tuple[float, None]:
        return bench.time(job, name).first.peak_bytes / MEGABYTE, None

    return Goal(f"memory of {_label(job, name)}", megabytes, "MB", measure)


_SHARES = {"tune": 0.5, "report": 0.5, "compare": 0.6, "savings": 0.75}
_SIMULATING = ("savings", "replay", "tune", "compare", "report")

GOALS: dict[str, list[Goal]] = {
    "first": [
        *(
            _against_release(job, name, share)
            for job, share in _SHARES.items()
            for name in ("real", "49mb")
        ),
        _in_floors("stats", "49mb", 1.8),
        _in_floors("replay", "compacted", 3.4),
    ],
    "again": [
        _in_floors("savings", "49mb", 2, again=True),
        _one_more_turn("large"),
        _against_release("stats", "1gb", 0.5, again=True),
        _against_release("savings", "1gb", 0.5, again=True),
    ],
    "growth": [
        _shape("compare", "compactions"),
        _shape("compare", "branches"),
        *(
            _shape(job, shape)
            for job in ("stats --context", "stats --dearest")
            for shape in ("branches", "changed-branches")
        ),
        _shape("stats --context", "tools"),
        _shape("sections", "sections"),
        _shape("savings --by-model", "models"),
        *(_growth(job, "50,000 requests against 5,000", "5k", "50k") for job in _SIMULATING),
        _growth("savings", "1 GB against 100 MB", "100mb", "1gb"),
    ],
    "memory": [
        *(_memory(job, "50k", 1000) for job in _SIMULATING),
        _memory("savings", "1gb"),
        _memory("report", "images"),
    ],
    "slow": [
        *(_against_release(job, "1gb", 0.5, again=True) for job in _SIMULATING[1:]),
        *(_memory(job, "1gb") for job in _SIMULATING[1:]),
        *(_memory(job, "images") for job in _SIMULATING[:-1]),
    ],
}
