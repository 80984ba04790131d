"""`tune` gives Claude Code and Codex one answer each, under their own settings."""

import json
import tomllib
from pathlib import Path

import pytest

from siftkit.advice import replay_error
from siftkit.advice.replay_error import ReplayCheck, ReplayError
from siftkit.agents.claude_code.policy import ClaudeCodeWindow
from tests.agents.claude_code.claude_lines import Lines
from tests.build import prose
from tests.cli import document, run
from tests.report.pages import html_of, part, text_of
from tests.shared import SHARED, needs_shared
from tests.tune.histories import history

CODEX_PUBLIC = SHARED / "sessions/agents/codex/public"
STEP = 1500  # tokens that each request adds


def claude_sessions(count=2, requests=230, model="claude-opus-4-7", **common):
    for number in range(count):
        lines = Lines(f"s{number}", second=90_000 * number, **common).user()
        for at in range(requests):
            read, written = (15_000 + STEP * (at - 1), STEP) if at else (0, 15_000)
            cached = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
            call = "Bash", {"command": "make"}
            lines.reply(0, 20, call, stop="tool_use", model=model, **cached)
            lines.result(prose(1000, at))
        lines.save(Path(f"claude/s{number}.jsonl"))
    return "claude"


def write(file, text):
    file = Path(file).expanduser()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text if isinstance(text, str) else json.dumps(text))
    return file.absolute()


def test_claude_code_gets_a_window_above_the_size_and_then_nothing_more():
    path = claude_sessions()
    report = document("tune", path)
    assert report["settings"] == {"autoCompactWindow": report["compact_at"] + 33_000}
    assert Path(report["settings_file"]) == Path.home() / ".claude/settings.json"
    assert (report["pi_settings"], report["not_worth_it"]) == ({}, [])
    replayed = document(*report["replay_command"].split()[1:])["total"]["cost"]
    assert replayed == pytest.approx(report["cost"])
    assert 1 < report["saved_cost_cautious"] == pytest.approx(report["bill"] - replayed)

    write(report["settings_file"], report["settings"])
    after = document("tune", path)
    assert (after["steps"], after["baseline_cost"]) == ([], pytest.approx(replayed))


def test_the_baseline_compacts_where_claude_code_does_today():
    report = document("tune", claude_sessions(1, 400))
    assert report["current_compactions"] == 1
    assert report["baseline_cost"] == pytest.approx(report["current_cost"])
    assert report["saved_cost_cautious"] < report["baseline_cost"] < report["bill"]


def test_no_size_is_tried_that_the_settings_cannot_give_without_compacting_later():
    path = claude_sessions(1, 600, "claude-opus-4-6")
    sizes = [row["compact_at"] for row in document("tune", path)["rows"] if row["compact_at"]]
    assert max(sizes) == 300_000
    lowest = document("tune", path, "--min-compact-at", "20k")["rows"]
    assert min(row["compact_at"] or 10**6 for row in lowest) == 67_000


def test_no_size_is_advised_at_which_the_agent_would_give_up(monkeypatch):
    path = claude_sessions(1)
    monkeypatch.setattr(ClaudeCodeWindow, "aborts_run", lambda gaps: bool(gaps))
    report = document("tune", path, "--no-cache", "--tolerance", 0, "-j1")
    assert (report["compactions"], len(report["steps"])) == (1, 1)
    assert "the agent gave up in 1 session" in [row["ruled_out"] for row in report["rows"]][-2]


def test_a_size_of_today_at_which_the_agent_gives_up_is_not_endorsed(monkeypatch):
    write("~/.claude/settings.json", {"autoCompactWindow": 133_000})
    monkeypatch.setattr(ClaudeCodeWindow, "aborts_run", lambda gaps: bool(gaps))
    verdict = document("tune", claude_sessions(1), "--no-cache", "-j1")["verdict"]
    assert "would give up in 1 session. Set a larger size" in verdict


def test_the_file_that_decides_is_named():
    local = write(".claude/settings.local.json", {"autoCompactWindow": 390_000})
    assert Path(document("tune", claude_sessions())["settings_file"]).samefile(local)


def test_a_variable_that_beats_the_file_is_named(monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "390000")
    shown = " ".join(run("tune", claude_sessions()).out.split())
    assert "no effect until you also change or remove CLAUDE_CODE_AUTO_COMPACT_WINDOW" in shown


def test_compaction_that_is_off_is_the_baseline_and_is_turned_on():
    write("~/.claude/settings.json", {"autoCompactEnabled": False, "autoCompactWindow": 150_000})
    report = document("tune", claude_sessions())
    assert report["current_compactions"] == 0
    assert report["settings"]["autoCompactEnabled"] is True


def test_a_saving_within_the_error_of_the_replay_is_not_advised(monkeypatch):
    path = claude_sessions()
    monkeypatch.setattr(replay_error, "ASSUMED_ERROR", 0.9)
    assert document("tune", path)["steps"] == []
    assert "within the replay's own error" in " ".join(run("tune", path).out.split())


def test_misses_in_opposite_directions_do_not_cancel():
    checks = [ReplayCheck(10, 11), ReplayCheck(10, 9), None]
    assert ReplayError.of(checks) == ReplayError(0.1, 2)


def test_each_agent_gets_the_answer_that_it_would_get_alone():
    paths = history(count=3), claude_sessions()
    both, alone = document("tune", *paths), [document("tune", path) for path in paths]
    assert [each["agent"] for each in both["agents"]] == ["pi", "claude-code"]
    for name in ("bill", "cost", "steps", "settings", "verdict", "not_worth_it"):
        assert [each[name] for each in both["agents"]] == [each[name] for each in alone]
    assert {name: both[name] for name in both["agents"][0]} == both["agents"][0]
    for answer in both["agents"]:
        replayed = document(*answer["replay_command"].split()[1:])
        assert replayed["total"]["cost"] == pytest.approx(answer["cost"])

    screens = run("tune", *paths).out.split("\n\n\n")
    assert [len(each.splitlines()) <= 24 + 2 for each in screens] == [True, True]
    assert [name for name in ("DP", "sift ", "docs-slim", "Pi") if name in screens[1]] == []
    page = text_of(part(html_of(*paths), "advice"))
    assert both["agents"][1]["verdict"] in page
    assert json.dumps(both["agents"][1]["settings"]) in page
    assert "~/.claude/settings.json" in page


@needs_shared
def test_codex_gets_toml_to_paste_and_an_error_measured_on_its_sessions():
    report, shown = document("tune", CODEX_PUBLIC), run("tune", CODEX_PUBLIC).out
    pasted = shown.partition("~/.codex/config.toml, above every [table]:\n")[2].splitlines()[0]
    limit = {"model_auto_compact_token_limit": report["compact_at"]}
    assert tomllib.loads(pasted) == report["settings"] == limit
    error = report["replay_error"]
    assert error["sessions"] > 1
    assert 0 < error["share"] < report["saved_cost_cautious"] / report["baseline_cost"]
    write(report["settings_file"], pasted)
    assert document("tune", CODEX_PUBLIC)["steps"] == []
