"""The pipe format."""

from pathlib import Path

import pytest

from tests.cli import pipe, rows, run
from tests.generate import session_tree
from tests.simulate import entries

FORMAT_1 = Path(__file__).parents[1] / "pipe/format1/all-four.jsonl"


@pytest.fixture
def path():
    return session_tree(1).write()


@pytest.mark.parametrize(
    ("first", "second", "works"),
    [
        ("compact", "sift", "siftkit sift | siftkit compact"),
        ("mask", "slim", "siftkit slim | siftkit mask"),
        ("compact", "mask", "siftkit mask | siftkit compact"),
    ],
)
def test_a_wrong_order_is_refused_with_the_right_one(path, first, second, works):
    result = run(second, stdin=pipe(path, [first]))
    assert (result.status, result.out, result.err) == (
        2,
        "",
        f"error: {second} cannot follow {first}; this order works: {works}\n",
    )


def test_savings_reports_just_the_stages_that_ran(path):
    staged = pipe(path, ["slim"])
    assert [row["name"] for row in rows("savings", stdin=staged)] == ["docs"]
    assert rows("savings", "--sift", "--policy", "dp", stdin=staged) == rows("savings", path)


def test_a_stages_settings_beat_a_later_commands_variables(path, monkeypatch):
    options = ["--window", 30_000, "--keep-recent-tokens", 2000, "--dp-check-threshold", 0.3]
    expected = rows("replay", path, *options)
    monkeypatch.setenv("DP_CHECK_THRESHOLD", "0.99")
    assert rows("replay", stdin=pipe(path, ["compact", *options])) == expected
    assert any(row["decision"] == "compact" for row in expected)


def test_sifting_again_with_other_settings_is_refused(path):
    result = run("sift", "--sift-exclude", "read", stdin=pipe(path, ["sift"]))
    assert (result.status, "originals are gone" in result.err) == (2, True)


def test_unknown_fields_pass_through():
    session = session_tree(1)
    session.header["own"] = 1
    session.add("of-an-extension", own=[2])
    session.entries[-2]["message"]["usage"]["reasoning"] = 3
    header, *staged = entries(
        pipe(session.write(), ["sift"], ["slim"], ["compact", "--policy", "recorded"])
    )
    assert (header["own"], staged[-1]["own"], staged[-2]["message"]["usage"]["reasoning"]) == (
        1,
        [2],
        3,
    )


def test_stats_gives_what_was_really_spent(path):
    assert rows("stats", stdin=pipe(path, ["sift"], ["compact"])) == rows("stats", path)


def test_forks_are_billed_once_after_a_pipe():
    Path("sessions").mkdir()
    session = session_tree(2)
    session.write("sessions/b-parent.jsonl")
    alone = rows("savings", "sessions", "--by-session")[0]
    session.header |= {"id": "fork", "timestamp": "2027-01-01T00:00:00.000Z"}
    session.turn()
    session.write("sessions/a-fork.jsonl")
    fork, parent = direct = rows("savings", "sessions", "--by-session")
    assert parent["saved_cost"] == alone["saved_cost"]
    assert fork["bill"] < parent["bill"] / 5
    assert (
        rows("savings", "--by-session", stdin=pipe("sessions", ["sift"], ["slim"], ["compact"]))
        == direct
    )


def test_a_session_staged_in_format_1_opens_whole():
    staged = FORMAT_1.read_bytes()
    assert [row["name"] for row in rows("savings", FORMAT_1) if row["saved_tokens"]] == [
        "sift",
        "docs",
        "mask",
        "compaction",
    ]
    again = entries(
        run("compact", "--keep-recent-tokens", 500, "--summary-tokens", 100, FORMAT_1).data
    )
    assert [entry["type"] for entry in again] == [entry["type"] for entry in entries(staged)]


def test_replay_adds_its_policy_to_the_stages_that_ran(path):
    options = ["--window", 30_000, "--keep-recent-tokens", 2000]
    expected = rows("replay", path, "--sift", *options)
    assert rows("replay", *options, stdin=pipe(path, ["sift"])) == expected
    assert any(row["reason"] == "benefit" for row in expected)


def test_a_stage_leaves_out_simulated_sessions_in_a_folder_of_recorded_ones():
    Path("sessions").mkdir()
    expected = pipe(session_tree(1).write("sessions/b.jsonl"), ["slim"])
    Path("sessions/a.jsonl").write_bytes(expected)
    result = run("slim", "sessions")
    assert (result.status, result.data, "a.jsonl: simulated" in result.err) == (0, expected, True)
