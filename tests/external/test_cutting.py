"""Cutting has a price: ranges, ranks, the user's own settings, and tools that escape the rules."""

import json
import re
from pathlib import Path

import pytest

import siftkit
from tests.build import Builder, prose
from tests.cli import document, rows, run, spawn
from tests.external.hosted import (
    extension,
    needs_pi,
    python,
    tried,
    tried_extension,
    working_session,
)
from tests.shared import SHARED, needs_shared

HIGH, LOW = "saved_cost_after_retrievals", "saved_cost_cautious"
REAL = SHARED / "sessions/real"


def erase(result):
    return "[removed]"


def keep_200(result):
    return result.text[:200]


def pad_with_junk(result):
    return result.text[:200] + " junk" * (len(result.text) // 25)


def tidy(result):
    """Change the spacing and no word."""
    return re.sub(" +", " ", result.text)


def by_name(report):
    return {row["name"]: row for row in report.rows}


def spaced_session():
    built = Builder()
    built.user()
    for number in range(12):
        built.tool("bash", {"command": "make"}, prose(1000, number).replace(" ", " " * 40))
    built.reply()
    return built


@needs_shared
def test_blind_cuts_lose_money_on_real_sessions_and_a_lossless_change_pays_nothing_more():
    report = siftkit.try_tools(REAL, python=[erase, keep_200, pad_with_junk, tidy])
    found = by_name(report)
    for name in ("erase", "keep_200", "pad_with_junk"):
        assert found[name][LOW] < 0
    assert found["erase"][HIGH] > 0
    assert report.rows[-1]["name"] == "erase"
    assert found["tidy"]["changed"] > 100
    assert found["tidy"][LOW] == found["tidy"][HIGH]
    assert "no tool is clearly ahead" in report.verdict
    assert "comes first" not in report.verdict


def test_a_range_that_includes_a_loss_is_not_certain():
    done = run("try", working_session().write(), "--command", "echo gone", "--by-tool")
    text = " ".join(done.out.split())
    assert re.search(r"-\$[\d.]+ to \$[\d.]+", text)
    assert "not certain" in text
    assert max(line.count("$") for line in done.out.splitlines() if line.startswith("total")) == 3


def test_a_winner_is_named_only_where_no_range_overlaps_its_own():
    path = spaced_session().write()
    options = {"sift_min_length": 10**7}
    assert "tidy comes first" in siftkit.try_tools(path, python=tidy, **options).verdict
    report = siftkit.try_tools(path, python=[erase, tidy], **options)
    assert report.rows[0]["name"] == "tidy"
    assert by_name(report)["erase"][HIGH] > report.rows[0][LOW]
    assert "the savings of tidy and erase overlap" in report.verdict


@pytest.mark.parametrize("command", ["true", "echo"])
def test_output_that_is_always_empty_is_a_likely_mistake(command):
    path = working_session().write()
    assert "likely mistake" in tried(path, "--command", command)["reasons"][0]
    assert "likely mistake" in " ".join(spawn("apply", path, "--command", command).err.split())


def test_emptying_some_results_is_no_mistake():
    built = working_session()
    built.user()
    built.tool("read", {"path": "a"}, "kept")
    built.reply()
    assert tried(built.write(), "--command", "grep kept | head -c 4")["reasons"] == []


def test_the_check_in_ci_fails_an_eraser():
    staged = spawn("apply", working_session().write(), "--command", "echo gone").data
    assert run("check", "--min-savings-percent=-1", stdin=staged).status == 1


MASK = """
from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.trace import Edit, Size
from siftkit.stages.stage import Notes, Stage

class Masks(Stage, frozen=True, kw_only=True):
    name = "masks"

    def inspect(self, session):
        replies = [at for at, step in enumerate(session.trace.steps) if step.is_request]
        edits = {}
        for result in session.results():
            later = [at for at in replies if at > result.position]
            if len(later) > ANSWERS:
                edits[later[ANSWERS]] = (Edit(result.position, Size(1.0, 4, 1.0)),)
        return Notes(Changes(edits=edits))
"""


@pytest.mark.parametrize(("answers", "is_early"), [(0, False), (1, True), (10, True), (11, False)])
def test_hiding_results_soon_after_their_answer_is_not_ranked(answers, is_early):
    python(MASK.replace("ANSWERS", str(answers)), "masking.py")
    path = working_session(turns=1, results=20, tokens=500).write()
    found = rows("try", path, "--python", "masking.py:Masks")
    row = next(each for each in found if each["name"] == "masks")
    assert (row["verdict"], row["ranked"]) == (("partly", False) if is_early else ("priced", True))
    assert row[HIGH] is not None
    assert row is found[-1] or not is_early
    staged = spawn("apply", path, "--python", "masking.py:Masks")
    assert ("(partly) hides" in staged.err) == is_early
    checked = run("check", "--min-savings-percent=-100", stdin=staged.data)
    assert (checked.status == 2) == is_early


BLANKS = """pi.on("context", ({ messages }) => ({ messages: messages.map((each) =>
  each.role !== "%s" ? each : { ...each, content: %s }) }));"""
WITHOUT_ARGUMENTS = 'each.content.map((b) => b.type === "toolCall" ? { ...b, arguments: {} } : b)'


@needs_pi
@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (BLANKS % ("user", '[{ type: "text", text: "." }]'), "user messages"),
        (BLANKS % ("assistant", WITHOUT_ARGUMENTS), "the model's own text or calls"),
        ('pi.on("before_agent_start", () => ({ systemPrompt: "Go." }));', "the system prompt"),
        (
            'pi.on("session_start", () => pi.setActiveTools(["bash"]));'
            'pi.on("before_agent_start", () => ({ systemPrompt: "Go." }));',
            "the system prompt",
        ),
    ],
)
def test_cutting_text_that_cannot_be_read_again_is_neither_ranked_nor_passed(body, reason):
    path, tool = working_session().write(), ("--extension", extension(body))
    row = tried(path, *tool)
    assert (row["verdict"], row["ranked"]) == ("partly", False)
    assert reason in row["reasons"][0]
    checked = run("check", "--min-savings-percent=-100", stdin=spawn("apply", path, *tool).data)
    assert checked.status == 2
    assert reason in " ".join((checked.out + checked.err).split())


@needs_shared
def test_a_tool_with_no_figure_in_dollars_is_not_called_priced():
    (row, *_) = siftkit.try_tools(SHARED / "cases/no-usage", python=erase).rows
    assert (row["verdict"], row[HIGH]) == ("partly", None)
    assert "record no usage" in row["reasons"][-1]


@needs_shared
def test_reading_again_never_adds_to_a_saving_on_top_of_compaction():
    options = {"python": keep_200, "compact_at": 60_000}
    for row in siftkit.try_tools(REAL, by_session=True, **options).rows:
        assert row[HIGH] is None or row[LOW] <= row[HIGH] <= row["saved_cost"]


IN_EACH_REQUEST = """pi.on("context", ({ messages }) => ({ messages: messages.map((each, at) =>
  each.role !== "toolResult" || at >= messages.length - SPARED ? each
    : { ...each, content: [{ type: "text", text: TEXT }] }) }));"""


@needs_pi
@pytest.mark.parametrize(
    ("text", "is_charged"), [('"gone"', True), ('each.content[0].text.replace(/ +/g, " ")', False)]
)
@pytest.mark.parametrize("spared", [0, 1])
def test_an_extension_is_judged_by_what_its_edits_hide(text, is_charged, spared):
    body = IN_EACH_REQUEST.replace("TEXT", text).replace("SPARED", str(spared))
    row = tried_extension(body, session=spaced_session())
    assert (row[LOW] < row[HIGH]) == (is_charged and not spared)
    assert row["ranked"] == (not is_charged or not spared)


@needs_pi
def test_an_extension_that_empties_every_result_is_a_likely_mistake():
    body = 'pi.on("tool_result", () => ({ content: [{ type: "text", text: " " }] }));'
    report = document("try", working_session().write(), "--extension", extension(body))
    assert "likely mistake" in report["verdict"]


HALVE = ("--python", "halve.py")


@pytest.fixture
def long_session():
    python("def compress(result):\n    return result.text[: len(result.text) // 2]\n", "halve.py")
    return working_session(turns=10, results=5).write()


def test_a_saving_is_measured_on_top_of_earlier_compaction(long_session):
    early = ("--compact-at", "50k")
    report = document("try", long_session, *HALVE, *early, "--by-tool")
    staged = spawn("apply", long_session, *HALVE).data
    alone = document("savings", long_session, "--no-sift", "--no-slim", *early)["total"]
    both = document("savings", *early, stdin=staged)["total"]
    for field in ("saved_cost", HIGH, LOW):
        assert report["total"][field] == pytest.approx(both[field] - alone[field])
        assert sum(row[field] for row in report["rows"]) == pytest.approx(report["total"][field])
    assert report["total"][HIGH] < tried(long_session, *HALVE)[HIGH]
    assert report["cost_without_tools"] == pytest.approx(alone["bill"] - alone[HIGH])
    assert "on top of Pi's own compaction at 50,000 tokens" in report["verdict"]
    in_python = siftkit.try_tools(long_session, python="halve.py", compact_at=50_000)
    assert by_name(in_python)["halve.py"][LOW] == pytest.approx(report["total"][LOW])
    assert run("try", long_session, *HALVE, *early, "--riskiest", 1).status == 0


def test_the_users_own_settings_are_the_starting_point(long_session):
    recorded = tried(long_session, *HALVE)
    Path("agent").mkdir()
    Path("agent/settings.json").write_text(json.dumps({"compaction": {"reserveTokens": 150_000}}))
    of_pi = (long_session, *HALVE, "--agent-dir", "agent", "--window", 200_000)
    by_option = tried(long_session, *HALVE, "--compact-at", 50_000, "--window", 200_000)
    assert tried(*of_pi)[HIGH] == pytest.approx(by_option[HIGH]) != recorded[HIGH]
    assert tried(*of_pi, "--policy", "recorded") == recorded
    assert "counts sift before these settings" in document("try", *of_pi)["verdict"]
    assert "`try` counts it after" in run("savings", long_session, "--agent-dir", "agent", "-v").err
    Path("siftkit.toml").write_text("compact-at = 50_000\n")
    assert tried(long_session, *HALVE)[HIGH] == pytest.approx(by_option[HIGH])


def test_sessions_add_up_to_the_whole(long_session):
    other = working_session(tokens=500)
    other.header["id"] = "another"
    paths = [other.write("other.jsonl"), long_session]
    report = siftkit.try_tools(paths, python="halve.py", by_session=True)
    assert [row["file"] for row in report.rows] == [str(each) for each in reversed(paths)]
    for field in ("changed", "bill", HIGH, LOW):
        assert sum(row[field] for row in report.rows) == pytest.approx(report.total[field])
    assert rows("try", *paths, *HALVE, "--by-session")[1][LOW] == report.rows[1][LOW]
    assert run("try", *paths, *HALVE, "--by-session", "--by-tool").status == 2
