"""Where the money went: the views of `stats`."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import siftkit
from siftkit.reports.stats.views import ANALYSES, GROUPINGS
from tests.build import START, Builder, prose, usage
from tests.cli import document, rows, run
from tests.generate import session_tree
from tests.shared import ROOT, SHARED, needs_shared
from tests.simulate import bill

FLAGS = {by: f"--by-{by}" for by in GROUPINGS} | {by: f"--{by}" for by in ANALYSES}
REAL = SHARED / "sessions" / "real"


def cost_of(found, key="cost"):
    return sum(row[key] for row in found)


@needs_shared
def test_misses_equal_the_reference_and_plain_stats_keeps_the_count_of_pi():
    for line in (SHARED / "expected" / "misses.jsonl").read_text().splitlines():
        expected = json.loads(line)
        path, misses = REAL / expected["file"], expected["misses"]
        found = rows("stats", "--misses", path)
        assert len(found) == len(misses)
        for row, miss in zip(found, misses, strict=True):
            assert {key: row[key] for key in miss} == pytest.approx(miss, abs=1e-6)
        by_pi = [miss for miss in misses if miss["cause"] != "compaction"]
        (plain,) = rows("stats", path)
        assert plain["cache_misses"] == len(by_pi)
        assert plain["missed_cost"] == pytest.approx(cost_of(by_pi), abs=1e-4)
        verdict = document("stats", "--misses", path)["verdict"]
        assert (f"Plain `stats` counts {len(by_pi)} " in verdict) == (by_pi != misses)


def test_misses_are_summed_by_cause():
    session = Builder(head=10_000)
    session.turn()
    lost = Counter()
    for cause, pause in (("expired", 900), ("new-turn", 0), ("expired", 400)):
        session.now += pause
        session.user()
        lost[cause] += session.cached * 3.45e-6
        session.reply(read=0)
    report = document("stats", "--misses", session.write())
    assert [(row["cause"], row["misses"], row["cost"]) for row in report["causes"]] == [
        ("expired", 2, pytest.approx(lost["expired"])),
        ("new-turn", 1, pytest.approx(lost["new-turn"])),
    ]
    assert "Pauses shorter than" in run("stats", "--misses", session.write()).out


def test_a_turn_says_what_happened_in_it():
    session = Builder(head=10_000)
    session.turn(results=2)
    session.now += 900
    second = session.user()
    session.reply(read=0, stop="aborted")
    peak = session.prompt
    session.compaction(second, usage=usage(3000, 400))
    session.user()
    first, then, unanswered = rows("stats", "--by-turn", session.write(), "--timezone", "UTC")
    assert (first["turn"], first["line"], first["time"]) == (1, 2, "2026-09-21 14:13")
    assert (first["requests"], first["tools"], first["seconds"]) == (3, "bash 2", 25)
    assert (then["line"], then["context_tokens"]) == (session.line_of(second), peak)
    assert then["events"] == "miss (expired), aborted, compaction"
    assert (unanswered["turn"], unanswered["requests"]) == (3, 0)


def family(folder, child_files=True):
    """A parent, its subagent, and that one's own subagent. Gives what each spent itself."""
    spent, reported = [], None
    for level in (2, 1, 0):
        session = Builder(f"level-{level}", start=START + 100 * level, cwd=f"/work/level{level}")
        session.user()
        if reported:
            session.tool("subagent", {}, "Finished.", details={"results": [reported]})
        session.turn(level + 1)
        spent.insert(0, bill(session.data()))
        path = Path(folder, f"run-{level}", "session.jsonl")
        own = [each["message"].get("usage") for each in session.entries]
        sums = {
            key: sum(each[key] for each in own if each)
            for key in ("input", "output", "cacheRead", "cacheWrite")
        }
        reported = {"usage": sums | {"cost": spent[0]}, "sessionFile": f"/elsewhere/{path}"}
        if child_files or not level:
            path.parent.mkdir(parents=True)
            session.write(path)
    return spent


def test_subagents_are_shown_under_their_parent_however_deep():
    parent, child, grandchild = family("history/runs")
    report = document("stats", "history")
    assert [(row["id"], row["cost"], row["subagent_cost"]) for row in report["rows"]] == [
        ("level-0", pytest.approx(parent), 0),
        ("level-1", pytest.approx(child), pytest.approx(child)),
        ("level-2", pytest.approx(grandchild), pytest.approx(grandchild)),
    ]
    assert [row["parent"] for row in report["rows"]] == [
        None,
        *(row["file"] for row in report["rows"][:2]),
    ]
    for by in GROUPINGS:
        grouped = document("stats", "history", FLAGS[by])
        assert grouped["total"]["subagent_cost"] == pytest.approx(child + grandchild)
        assert cost_of(grouped["rows"], "subagent_cost") == pytest.approx(child + grandchild)
    own, under = run("stats", "history").out.splitlines()[3:5]
    assert "level0" in own
    assert "+ subagents" in under
    assert f"${child + grandchild:.3f}" in under


def test_a_subagent_without_a_file_is_shown_the_same_way():
    parent, child, _ = family("history/runs", child_files=False)
    (row,) = rows("stats", "history")
    assert (row["cost"], row["subagent_cost"]) == pytest.approx((parent + child, child))
    under = run("stats", "history").out.splitlines()[4]
    assert "+ subagents" in under
    assert f"${child:.3f}" in under


@needs_shared
@pytest.mark.parametrize(
    ("case", "cost", "by_subagents"),
    [("subagent-twice", 0.034057, 0.024911), ("subagent-without-file", 0.044665, 0.035519)],
)
def test_the_subagents_of_the_shared_cases(case, cost, by_subagents):
    report = document("stats", SHARED / "cases" / case)
    for key, right in (("cost", cost), ("subagent_cost", by_subagents)):
        assert report["total"][key] == pytest.approx(right, abs=1e-6)
        assert cost_of(report["rows"], key) == pytest.approx(right, abs=1e-6)


def mixed_history(seed):
    """Trees in several projects and months, a fork of one of them, and subagents."""
    whole = sum(family("history/runs"))
    for number in range(3):
        session = session_tree(3 * seed + number + 1, turns=15)
        session.header["cwd"] = f"/work/project{number % 2}"
        session.now += 86_400 * 20 * number
        session.turn()
        session.write(f"history/{number}.jsonl")
        whole += bill(session.data())
    copied = bill(session.data())
    session.header |= {"id": "fork", "parentSession": "2.jsonl", "timestamp": "2027-06-01T00:00Z"}
    session.turn()
    session.write("history/fork.jsonl")
    return whole + bill(session.data()) - copied


@pytest.mark.parametrize("seed", range(6))
def test_every_grouping_adds_up_to_the_bill(seed):
    whole = mixed_history(seed)
    for narrowing in ([], ["--model", "test-model"], ["--since", "2026-09-30"]):
        total = document("stats", "history", *narrowing)["total"]
        assert total["cost"] < whole if narrowing else total["cost"] == pytest.approx(whole)
        for by in GROUPINGS:
            found = rows("stats", "history", FLAGS[by], *narrowing)
            for key in ("cost", "requests", "prompt_tokens", "cache_misses", "subagent_cost"):
                assert cost_of(found, key) == pytest.approx(total[key]), (by, key)
        context = rows("stats", "history", "--context", *narrowing)
        assert cost_of(context) == pytest.approx(total["cost"])


@pytest.mark.parametrize("seed", range(3))
def test_dearest_agrees_with_the_other_reports(seed):
    mixed_history(seed)
    items = rows("stats", "--dearest", "history")
    assert [row["cost"] for row in items] == sorted((row["cost"] for row in items), reverse=True)

    def of(kind):
        return [row for row in items if row["kind"] == kind]

    assert sorted((row["file"], row["line"], row["name"], row["cost"]) for row in of("miss")) == [
        (row["file"], row["line"], row["cause"], row["cost"])
        for row in rows("stats", "--misses", "history")
    ]
    context = {row["name"]: row["cost"] for row in rows("stats", "--context", "history")}
    assert cost_of(of("arguments")) == pytest.approx(context["call arguments"])
    reads = [row for row in of("result") if row["name"] == "read"]
    assert cost_of(reads) == pytest.approx(context["results: read"])
    by_tune = {row["name"]: row["cost"] for row in document("tune", "history")["up_to_you"]}
    assert cost_of(of("tier")) == pytest.approx(by_tune["price-tier"])


def test_dearest_names_the_line_of_a_result_and_of_a_dearer_stretch():
    session = Builder()
    session.turn(2)
    session.user()
    large = session.tool("read", {"path": "a"}, prose(40_000))
    session.rates = {name: 2 * rate for name, rate in session.rates.items()}
    before, first = bill(session.data()), session.reply()
    session.turn(2, tokens=100)
    result, tier = rows("stats", "--dearest", session.write())[:2]
    assert (result["line"], result["name"], result["requests"]) == (
        session.line_of(large),
        "read",
        4,
    )
    assert result["cost"] == pytest.approx(40_000 * (7.5e-6 + 3 * 0.6e-6), rel=0.001)
    assert (tier["kind"], tier["line"], tier["last_line"], tier["requests"]) == (
        "tier",
        session.line_of(first),
        session.line_of(session.leaf),
        4,
    )
    assert tier["cost"] == pytest.approx((bill(session.data()) - before) / 2)


@pytest.mark.parametrize("view", [*(["stats", flag] for flag in FLAGS.values()), ["sections"]])
def test_an_unknown_cost_is_never_shown_as_nothing(view):
    session = Builder()
    session.system({"docs": prose(300)})
    for _ in range(30):
        session.now += 86_400
        session.user()
        session.reply(usage=usage())
    shown = run(*view, session.write())
    assert shown.status == 0
    assert "$0.00" not in shown.out
    assert "unknown" in document(*view, session.write())["verdict"]


def test_no_view_or_cache_holds_the_text(tmp_path, monkeypatch):
    monkeypatch.setenv("SIFTKIT_CACHE_DIR", str(cache := tmp_path / "own-cache"))
    session = Builder(head=10_000, cwd="/hiddenfolder")
    session.user("hiddenword " * 50)
    session.tool("read", {"path": "hiddenword"}, "hiddenword " * 500)
    session.reply("hiddenword", read=0)
    for flag in FLAGS.values():
        assert b"hiddenword" not in run("stats", flag, session.write(), "--format", "json").data
    stored = [path.read_bytes() for path in cache.rglob("*") if path.is_file()]
    assert stored
    assert not any(b"hidden" in data for data in stored)


@pytest.mark.parametrize("by", FLAGS)
def test_the_api_has_every_view(by):
    path = session_tree(1, turns=25).write()
    assert siftkit.stats(path, by=by).rows == rows("stats", FLAGS[by], path) != []


@pytest.mark.parametrize("by", [*GROUPINGS, "misses"])
def test_the_bill_needs_no_numpy(by):
    command = [sys.executable, "-X", "importtime", "-m", "siftkit", "stats", FLAGS[by]]
    done = subprocess.run(
        [*command, session_tree(1).write()],
        capture_output=True,
        check=True,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
    )
    assert b"msgspec" in done.stderr
    assert b"numpy" not in done.stderr


def test_every_view_fits_a_screen():
    Path("history").mkdir()
    tools = [f"mcp__server__tool_number_{number}" for number in range(50)]
    for number in range(100):
        session = session_tree(number, turns=6)
        session.header["cwd"] = f"/home/someone/work/a-project-with-a-long-name-{number}"
        session.system({"docs": prose(300)}, tools)
        session.add("session_info", name="Find out why the nightly build fails on one runner")
        session.now += 86_400 * 10 * number
        session.user()
        session.tool(tools[number % 50], {}, prose(9000))
        session.reply()
        session.write(f"history/{number}.jsonl")
    for view in (*(["stats", flag] for flag in FLAGS.values()), ["sections"]):
        shown = run(*view, "history")
        lines = (shown.out + shown.err).splitlines()
        assert shown.status == 0
        assert len(lines) <= 50, view
        assert max(map(len, lines)) <= 80, view
