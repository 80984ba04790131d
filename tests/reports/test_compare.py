"""compare and tune."""

from pathlib import Path

import pytest

from tests.build import Builder
from tests.cli import document, rows, run
from tests.generate import session_tree

SMALL = ["--window", 30_000, "--keep-recent-tokens", 2000, "--reserve-tokens", 8000]


def history(count, turns=14):
    Path("sessions").mkdir(exist_ok=True)
    for number in range(count):
        session = Builder(f"session-{number}", start=1_790_000_000 + 90_000 * number)
        for _ in range(turns + number % 3):
            session.turn(3, 3500)
        session.write(f"sessions/{count - number}.jsonl")
    return "sessions"


def test_compare_agrees_with_savings_and_bounds_each_scenario():
    path = session_tree(4, turns=25).write()
    found = {row["scenario"]: row for row in rows("compare", path, *SMALL)}
    assert list(found) == ["recorded", "none", "pi", "dp", "mask", "sift", "slim", "all"]
    total = document("savings", path, *SMALL)["total"]
    replayed = total["bill"] + total["estimated_summary_cost"]
    assert found["recorded"]["cost"] == pytest.approx(replayed)
    assert found["all"]["cost"] == pytest.approx(replayed - total["saved_cost_after_retrievals"])
    assert found["all"]["cost_before_retrievals"] == pytest.approx(replayed - total["saved_cost"])
    assert found["pi"]["best_cost"] < found["pi"]["cost"]


def test_no_scenario_wins_and_one_that_overflows_is_marked():
    session = Builder()
    session.turn(5, 7000)
    found = {
        row["scenario"]: row
        for row in rows("compare", session.write(), *SMALL, "--summary-tokens", 9000)
    }
    assert found["none"]["cost"] < found["pi"]["cost"]
    assert (found["none"]["overflows"], found["none"]["best_cost"]) == (2, None)
    assert "wins" not in found["pi"]
    assert "none !" in run("compare", "session.jsonl", *SMALL).out
    verdict = document("compare", "session.jsonl", *SMALL, "--summary-tokens", 9000)["verdict"]
    assert "2 requests in 'none'" in verdict
    assert "'pi'" not in verdict
    assert verdict.endswith("`siftkit tune` says what to change.")


def test_own_scenarios():
    Path("siftkit.toml").write_text('[scenarios.eager]\npolicy = "dp"\ndp-check-threshold = 0.2\n')
    eager, dp = rows("compare", history(1), "--scenario", "eager", "--scenario", "dp")
    assert eager["compactions"] > dp["compactions"]
    assert eager["cost"] == pytest.approx(
        document("replay", "sessions", "--dp-check-threshold", 0.2)["total"]["cost"]
    )
    assert run("compare", "sessions", "--scenario", "eagre").status == 2


def test_the_search_for_best_cost_can_be_skipped():
    full, quick = (rows("compare", history(1), *more) for more in ([], ["--no-best-cost"]))
    assert quick == [row | {"best_cost": None} for row in full] != full
