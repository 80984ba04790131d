"""A stage, and a policy, is one new file in a copy of the package, with no other edit."""

import os
import shutil
from pathlib import Path

import pytest

import siftkit
from tests.cli import spawn
from tests.generate import session_tree

STAGE = '''\
"""This stage keeps only the start of each tool result."""

from typing import Annotated

from siftkit.settings.table import option
from siftkit.settings.values import whole
from siftkit.stages.stage import Notes, Stage, register


@register
class Head(Stage, frozen=True, kw_only=True):
    """Keep only the start of each tool result."""

    name = "head"
    title = "keeping the start"
    head_chars: Annotated[int, option(whole(1), "N", "Characters to keep.")] = 2000

    def inspect(self, session):
        long = [each for each in session.results() if len(each.text) > self.head_chars]
        cut = {each.position: each.text[: self.head_chars] for each in long}
        return Notes(session.shorten(cut))
'''
POLICY = '''\
"""This policy compacts once the window is half full."""

from siftkit.engine.compaction.policy import Decision, register
from siftkit.engine.policies.pi_compaction import PiCompaction


@register
class HalfFull(PiCompaction):
    name = "half"
    title = "compacting at half the window"

    def check(self, point, context):
        if self.context_tokens(point.depth, context) <= point.window / 2:
            return Decision("below-threshold")
        return Decision("half-full", self.cut(point, context))
'''
OWN_SUMMARY = """
    def summarise(self, point, context, decision, size):
        return super().summarise(point, context, decision, size)._replace(cost=0.25)
"""
COLD_CACHE = """
    def cached_after(self, context):
        return -1e9
"""
SMALL = ("--window", 30_000, "--keep-recent-tokens", 2000, "--summary-tokens", 600)


@pytest.fixture
def with_file(tmp_path):
    """Add a file to a copy of the package, and return a function that runs that copy."""
    copy = shutil.copytree(Path(siftkit.__file__).parent, tmp_path / "copy" / "siftkit")
    session = Path(session_tree(1, turns=30).write()).resolve()

    def add(place, text):
        (copy / place).parent.mkdir(exist_ok=True)
        (copy / place).write_text(text)

        def run(*arguments, **variables):
            done = spawn(*arguments, session, cwd=copy.parent, env=os.environ | variables)
            assert done.status == 0, done.err
            return done

        return run

    return add


def text_of(done):
    return " ".join(done.out.lower().split())


def test_one_file_adds_a_stage(with_file):
    run = with_file("stages/head.py", STAGE)
    alone = ("--head", "--head-chars", 100, "--no-sift", "--no-slim", "--policy", "recorded")
    (row,) = run("savings", *alone, "--format", "jsonl").rows
    assert row["name"] == "head"
    assert row["saved_cost"] > 0
    compared = run("compare", "--head-chars", 100, "--format", "jsonl").rows
    assert [each["saved_cost"] for each in compared if each["scenario"] == "head"] == [
        pytest.approx(row["saved_cost"])
    ]
    assert "keeping the start" in text_of(run("savings", *alone))
    assert "keeping the start" in text_of(run("report", *alone, "-o", "-"))
    assert "keep only the start of each tool result." in text_of(run("savings", "--help-all"))


def test_one_file_adds_a_policy(with_file):
    run = with_file("engine/policies/half_full.py", POLICY)
    chosen = ("--policy", "half", *SMALL)
    turns = run("replay", *chosen, "--format", "jsonl").rows
    made = [each for each in turns if each["decision"] == "compact"]
    assert {each["reason"] for each in made} == {"half-full"}
    assert min(each["context_tokens"] for each in made) > 15_000
    compared = run("compare", *SMALL, "--format", "jsonl").rows
    assert [each["compactions"] > 0 for each in compared if each["scenario"] == "half"] == [True]
    for command in (["savings"], ["replay"], ["report", "-o", "-"]):
        assert "compacting at half the window" in text_of(run(*command, *chosen)), command
    assert b'"compaction"' in run("compact", *chosen).data


def test_an_agents_policy_decides_what_a_summary_costs_and_what_stays_cached(with_file):
    def replayed(text):
        run = with_file("agents/other/policy.py", text)
        done = run("replay", "--policy", "half", *SMALL, "--no-cache", "--format", "jsonl")
        return done.rows

    warm, cold = replayed(POLICY + OWN_SUMMARY), replayed(POLICY + OWN_SUMMARY + COLD_CACHE)
    assert {each["summary_cost"] for each in warm if each["decision"] == "compact"} == {0.25}
    assert cold[-1]["running_cost"] > warm[-1]["running_cost"]


def test_stats_reads_their_settings_without_numpy(with_file, tmp_path):
    with_file("stages/head.py", STAGE)
    run = with_file("engine/policies/half_full.py", POLICY)
    (tmp_path / "copy" / "siftkit.toml").write_text('policy = "half"\nhead = true\n')
    imported = run("stats", PYTHONPROFILEIMPORTTIME="1").err
    assert "siftkit.stages.stage" in imported
    assert "numpy" not in imported
