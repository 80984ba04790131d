"""The benchmark's bookkeeping. Nothing here depends on how long anything takes."""

import os
import sys

import pytest

from benchmarks import tables
from benchmarks.jobs import LABELS, PLAN
from benchmarks.measure import Failed, Figure, measure
from benchmarks.run import choose
from benchmarks.targets import TARGETS, Results
from siftkit.cli.main import COMMANDS


def cases(chosen):
    return {(name, job) for name, jobs in chosen.items() for job in jobs}


def test_every_command_is_timed():
    assert set(COMMANDS) <= set(PLAN["real"]) <= set(LABELS)


def test_only_targets_runs_just_what_they_need():
    assert cases(choose(["targets"], [])) == {case for target in TARGETS for case in target.cases}


def test_a_slow_command_reaches_a_large_input_only_when_both_are_named():
    assert choose([], ["tune"]) == {"real": ["tune"]}
    assert choose(["1gb"], ["tune"]) == {"1gb": ["tune"]}


@pytest.mark.parametrize(
    ("seconds", "cells"), [(0.75, ["1.50", "met"]), (1, ["2.00", "**missed**"])]
)
def test_target_is_judged_in_floors(seconds, cells):
    results = Results({"49mb": Figure(0.5, 0)}, {("49mb", "stats"): Figure(seconds, 0)})
    (row,) = (line for line in tables.target_table(results).splitlines() if "stats" in line)
    assert [cell.strip() for cell in row.split("|")[3:5]] == cells


@pytest.mark.skipif(not hasattr(os, "wait4"), reason="the benchmark needs Unix")
def test_failed_command_gives_no_figure(tmp_path):
    with pytest.raises(Failed, match="status 1: no such session"):
        measure([sys.executable, "-c", "exit('no such session')"], os.environ, tmp_path)
