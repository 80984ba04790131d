"""The benchmark's bookkeeping. Nothing here depends on how long anything takes."""

import os
import sys

import pytest

from benchmarks import jobs, tables
from benchmarks.bench import Bench
from benchmarks.goals import GOALS, Goal
from benchmarks.measure import Failed, measure
from benchmarks.run import PAGE, chosen_goals, with_figures
from benchmarks.shapes import SHAPES, write_shape
from siftkit.cli.main import COMMANDS
from tests.cli import run


def test_every_command_is_timed():
    assert set(COMMANDS) <= {*jobs.COMMANDS, *jobs.STAGES}


def test_goals_are_chosen_by_part_and_text():
    assert chosen_goals(["memory", "commands"]) == GOALS["memory"]
    assert [goal.limit for goal in chosen_goals(["first"], "compare")] == [0.6, 0.6]


@pytest.mark.parametrize(
    ("seconds", "cells"),
    [(0.75, ["1.50", "0.75 / 0.50", "met"]), (1, ["2.00", "1.00 / 0.50", "**missed**"])],
)
def test_a_goal_is_judged_by_its_ratio(seconds, cells):
    goal = Goal("stats", 1.8, "floors", lambda _: (seconds, 0.5))
    row = tables.goal_table([goal], None).splitlines()[-1]
    assert [cell.strip() for cell in row.split("|")[3:6]] == cells


def test_a_goal_without_its_input_is_neither_met_nor_missed(tmp_path):
    bench = Bench(tmp_path, tmp_path / "absent", 1)
    table = tables.goal_table(chosen_goals(["first"], "`tune`, 12 real"), bench)
    assert "not measured: there is no" in table
    assert "met " not in table


def test_only_the_figures_of_the_page_are_replaced():
    page = with_figures(PAGE.read_text(), "| a \\| b |\n")
    assert "<!-- figures -->\n| a \\| b |\n<!-- end of figures -->" in page
    assert "## The cache" in page


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_is_a_sound_session(shape, tmp_path):
    write_shape(shape, tmp_path / "shape.jsonl", 5)
    assert run("savings", "--strict", tmp_path / "shape.jsonl").status == 0


@pytest.mark.skipif(not hasattr(os, "wait4"), reason="the benchmark needs Unix")
def test_failed_command_gives_no_figure(tmp_path):
    with pytest.raises(Failed, match="status 1: no such session"):
        measure([sys.executable, "-c", "exit('no such session')"], os.environ, tmp_path)
