"""The benchmark's bookkeeping. Nothing here depends on how long anything takes."""

import os
import re
import sys

import pytest

from benchmarks import tables
from benchmarks.bench import Bench
from benchmarks.growth import GROWTH, MEMORY_LIMITS, Growth, MemoryLimit
from benchmarks.inputs import MADE_UP
from benchmarks.jobs import JOBS, Job
from benchmarks.measure import Failed, Figure, measure
from benchmarks.run import PAGE, with_figures
from benchmarks.shapes import SHAPES, write_shape
from siftkit.cli.main import COMMANDS
from tests.cli import run


class FixedBench:
    def __init__(self, figures):
        self.figures = figures

    def first_run(self, job, name):
        return self.figures[name]


def test_every_command_is_timed():
    assert set(COMMANDS) <= {job.command for job in JOBS}


def test_every_check_names_an_input():
    names = {name for each in GROWTH for name in (each.small, each.large)}
    assert names | {each.input_name for each in MEMORY_LIMITS} <= MADE_UP.keys()


@pytest.mark.parametrize(("seconds", "is_over"), [(6.0, False), (6.5, True)])
def test_growth_is_judged_by_its_ratio(seconds, is_over):
    bench = FixedBench({"5k": Figure(0.5, 0), "50k": Figure(seconds, 0)})
    table = tables.growth_table([Growth("stats", "5k", "50k")], bench)
    assert f"{seconds:.2f} / 0.50 s" in table
    assert (tables.OVER in table) == is_over


@pytest.mark.parametrize(("megabytes", "is_over"), [(500, False), (501, True)])
def test_memory_is_judged_by_its_peak(megabytes, is_over):
    bench = FixedBench({"1gb": Figure(1.0, megabytes * 1_000_000)})
    table = tables.memory_table([MemoryLimit("tune", "1gb", 500)], bench)
    assert (tables.OVER in table) == is_over


@pytest.mark.skipif(not hasattr(os, "wait4"), reason="the benchmark needs Unix")
def test_a_job_without_its_input_has_no_figure(tmp_path):
    table = tables.job_table([Job("stats", before="")], Bench(tmp_path, tmp_path / "absent", 1e-9))
    assert re.search(r"\| \d+\.\d\d / not measured: there is no", table)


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
