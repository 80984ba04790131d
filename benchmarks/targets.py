"""The figures that siftkit sets out to reach, and how each is read from the results."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.histories import MEGABYTE
from benchmarks.measure import Figure

Case = tuple[str, str]  # an input and a job


@dataclass
class Results:
    floors: dict[str, Figure] = field(default_factory=dict)
    first: dict[Case, Figure] = field(default_factory=dict)
    again: dict[Case, Figure] = field(default_factory=dict)
    failures: dict[Case, str] = field(default_factory=dict)
    settings_tried: dict[str, int] = field(default_factory=dict)

    def in_floors(self, figure: Figure, name: str) -> float:
        return figure.seconds / self.floors[name].seconds


class Target(NamedTuple):
    what: str
    cases: tuple[Case, ...]
    read: Callable[..., float]  # takes the results, then the cases
    limit: float
    unit: str
    at_least: bool = False

    def value(self, results: Results) -> float | None:
        measured = all(case in results.first for case in self.cases)
        return self.read(results, *self.cases) if measured else None

    def is_met(self, value: float) -> bool:
        return value >= self.limit if self.at_least else value <= self.limit


def _floors(results: Results, case: Case) -> float:
    return results.in_floors(results.first[case], case[0])


def _others_floors(results: Results, case: Case, other: Case) -> float:
    return results.in_floors(results.first[case], other[0])


def _floors_again(results: Results, case: Case) -> float:
    return results.in_floors(results.again[case], case[0])


def _seconds(results: Results, case: Case) -> float:
    return results.first[case].seconds


def _ratio(results: Results, case: Case, base: Case) -> float:
    return _seconds(results, case) / _seconds(results, base)


def _megabytes(results: Results, case: Case) -> float:
    return results.first[case].peak_bytes / MEGABYTE


def _settings(results: Results, case: Case) -> float:
    return results.settings_tried[case[0]]


def _growth(what: str, job: str, small: str, large: str) -> Target:
    return Target(what, ((large, job), (small, job)), _ratio, 12, "times")


TARGETS = (
    Target("`savings --by-tool`, first run, 49 MB", (("49mb", "savings"),), _floors, 30, "floors"),
    Target("the same on the real sessions", (("real", "savings"),), _floors, 9, "floors"),
    Target("`savings` again, 49 MB", (("49mb", "all-savings"),), _floors_again, 3.6, "floors"),
    Target("`stats`, first run, 49 MB", (("49mb", "stats"),), _floors, 1.8, "floors"),
    Target(
        "`replay` of opus-two-compactions, in floors of 49 MB",
        (("compacted", "replay"), ("49mb", "stats")),
        _others_floors,
        3.4,
        "floors",
    ),
    Target("memory of `savings`, 1 GB history", (("1gb", "savings"),), _megabytes, 500, "MB"),
    Target(
        "memory of `savings`, 1 GB of images", (("images", "all-savings"),), _megabytes, 500, "MB"
    ),
    Target("memory of `report`, 1 GB of images", (("images", "report"),), _megabytes, 500, "MB"),
    _growth("`stats`, 1 GB against 100 MB", "stats", "100mb", "1gb"),
    _growth("`savings`, 1 GB against 100 MB", "savings", "100mb", "1gb"),
    _growth("`savings`, 50,000 requests against 5,000", "all-savings", "5k", "50k"),
    _growth("`replay`, 50,000 requests against 5,000", "replay", "5k", "50k"),
    Target("the optimum of 5,000 requests", (("5k", "optimal"),), _seconds, 60, "s"),
    Target(
        "`tune` against a first `savings`, real sessions",
        (("real", "tune"), ("real", "all-savings")),
        _ratio,
        10,
        "times",
    ),
    Target("settings that `tune` tries there", (("real", "tune"),), _settings, 500, "", True),
)
