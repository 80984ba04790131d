"""compare and tune."""

import json
import os
import shlex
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
    assert found["recorded"]["cost"] == pytest.approx(total["bill"])
    assert found["all"]["cost"] == pytest.approx(
        total["bill"] - total["saved_cost_after_retrievals"]
    )
    assert found["all"]["cost_before_retrievals"] == pytest.approx(
        total["bill"] - total["saved_cost"]
    )
    assert found["pi"]["best_cost"] < found["pi"]["cost"]


def test_a_scenario_that_overflows_never_wins():
    session = Builder()
    session.turn(5, 7000)
    found = {
        row["scenario"]: row
        for row in rows("compare", session.write(), *SMALL, "--summary-tokens", 9000)
    }
    assert found["none"]["cost"] < found["pi"]["cost"]
    assert (found["none"]["overflows"], found["none"]["best_cost"]) == (2, None)
    assert [name for name, row in found.items() if row["wins"]] == ["pi"]
    assert "none !" in run("compare", "session.jsonl", *SMALL).out


def test_own_scenarios():
    Path("siftkit.toml").write_text('[scenarios.eager]\npolicy = "dp"\ndp-check-threshold = 0.2\n')
    eager, dp = rows("compare", history(1), "--scenario", "eager", "--scenario", "dp")
    assert eager["compactions"] > dp["compactions"]
    assert eager["cost"] == pytest.approx(
        document("replay", "sessions", "--dp-check-threshold", 0.2)["total"]["cost"]
    )
    assert run("compare", "sessions", "--scenario", "eagre").status == 2


@pytest.mark.parametrize("limit", [1, 3])
def test_replaying_what_tune_printed_gives_the_cost_it_promised(limit, monkeypatch):
    report = document("tune", history(4), "--max-compactions", limit)
    (chosen,) = [row for row in report["rows"] if row["recommended"]]
    assert report["settings_tried"] >= 500
    assert ("install pi-better-compact" in report["verdict"]) == (chosen["policy"] == "dp")
    assert (chosen["overflows"], chosen["most_compactions"], chosen["newer_change"] < 0) == (
        0,
        limit,
        True,
    )
    lines = [
        shlex.split(line)
        for line in run("tune", "sessions", "--max-compactions", limit).out.split("\n")
        if line.startswith(("  export", "  siftkit"))
    ]
    for _, assignment in lines[:-1]:
        monkeypatch.setenv(*assignment.split("=", 1))
    assert document("replay", "sessions", *lines[-1][3:])["total"]["cost"] == pytest.approx(
        report["cost"]
    )


def test_tune_does_not_choose_on_the_newer_sessions():
    before = document("tune", history(4))
    assert before["newer_sessions"] == ["sessions/1.jsonl"]
    other = Builder("other", start=1_800_000_000)
    other.turn()
    other.write("sessions/1.jsonl")
    after = document("tune", "sessions")
    assert (after["variables"], after["pi_settings"]) == (
        before["variables"],
        before["pi_settings"],
    )


def test_tune_reads_pis_settings_and_says_when_they_are_as_good():
    file = Path(os.environ["PI_CODING_AGENT_DIR"], "settings.json")
    file.parent.mkdir()
    file.write_text(text := json.dumps({"compaction": {"reserveTokens": 12_345}}))
    shown = " ".join(run("tune", history(2, turns=1)).out.split())
    for expected in (
        "Your current settings are as good",
        "too few",
        '"reserveTokens": 12345',
        "export SIFT_ENABLED=0",
    ):
        assert expected in shown
    assert file.read_text() == text


def test_tune_reads_a_stream():
    data = b"".join(path.read_bytes() for path in sorted(Path(history(4, turns=6)).iterdir()))
    assert document("tune", stdin=data)["cost"] == pytest.approx(
        document("tune", "sessions")["cost"]
    )


def test_the_search_for_best_cost_can_be_skipped():
    full, quick = (rows("compare", history(1), *more) for more in ([], ["--no-best-cost"]))
    assert quick == [row | {"best_cost": None} for row in full] != full
