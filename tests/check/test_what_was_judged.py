"""check judges by the cautious saving, and says what it really compared."""

import pytest

from tests.build import RATES
from tests.check.sessions import billed, failures, with_a_miss
from tests.cli import document, run
from tests.reports.test_ranges import STAGED_BY_0_2_0, heavily_cut


def test_the_savings_budget_uses_the_cautious_end():
    path = heavily_cut()
    total = document("savings", path, "--no-slim", "--policy", "recorded")["total"]
    low, high = 100 * total["share_cautious"], 100 * total["share_after_retrievals"]
    budget = (path, "--window", "1m", "--scenario", "sift", "--min-savings-percent")
    ((_, _, value, _),) = failures(*budget, (low + high) / 2)
    assert value == pytest.approx(low, abs=1e-5)
    assert failures(*budget, low - 0.01) == []


def test_a_session_without_the_evidence_is_judged_by_the_figure_that_it_has():
    budget = (STAGED_BY_0_2_0, "--window", "200k", "--min-savings-percent")
    assert "cautious saving is unknown for 1 session" in document("check", *budget, -99)["verdict"]
    share = document("savings", *budget[:3])["total"]["share_after_retrievals"]
    ((_, _, value, _),) = failures(*budget, 99)
    assert value == pytest.approx(100 * share, abs=1e-5)


def test_a_baseline_without_some_costs():
    free = dict.fromkeys(RATES, 0)
    files = [with_a_miss("a.jsonl"), billed((0, 5000), name="b.jsonl", rates=free)]
    assert run("check", *files, "--write-baseline", "baseline.json").status == 0
    report = document("check", *files, "--baseline", "baseline.json")
    assert report["compared_with_baseline"]["cost"] == 1
    assert "cost and lost to cache misses in 1 of 2 sessions;" in report["verdict"]
    assert report["verdict"].endswith("in 2 of 2 sessions.")


def test_a_new_session_is_not_said_to_be_checked():
    assert run("check", with_a_miss("a.jsonl"), "--write-baseline", "baseline.json").status == 0
    files = ["a.jsonl", with_a_miss("b.jsonl")]
    verdict = document("check", *files, "--baseline", "baseline.json")["verdict"]
    assert verdict.startswith("Passed: 1 check on 1 of 2 sessions.")
