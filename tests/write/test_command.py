"""When `tune --write` acts, and what `tune` says afterwards."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

import siftkit
from siftkit.advice.writing import edits
from siftkit.advice.writing.record import record_file
from siftkit.agents.agent import SettingsEdit
from tests.build import Builder
from tests.cli import document, run
from tests.shared import SAMPLES, SHARED, needs_shared
from tests.tune.histories import MODELS, configure, history

MODEL = f"anthropic/{MODELS[0]}"


@pytest.fixture
def settings():
    """Give the user three long sessions in Pi's own folder, and return the settings file."""
    folder = configure({"theme": "dark"})
    shutil.move(history(count=3), folder / "sessions")
    return folder / "settings.json"


def later_session(settings, turns, compacts_at=None, name="later"):
    session = Builder(name, start=time.time() + 1, provider="anthropic", model=MODELS[0])
    for _ in range(turns):
        prompt = session.turn(2, 2000)
        if compacts_at and session.prompt > compacts_at:
            session.compaction(prompt, 2000)
    session.write(settings.parent / f"sessions/{name}.jsonl")


def test_the_whole_loop(settings):
    before, advice = settings.read_text(), document("tune")
    assert "Run `siftkit tune --write`, or merge" in run("tune").out
    assert (advice["since_change"], settings.read_text()) == (None, before)
    said = run("tune", "--write").out
    assert str(settings) in said and f"{MODEL}.reserveTokens was not set, and is now" in said
    assert json.loads(settings.read_text()) == {"theme": "dark"} | advice["settings"]
    again = document("tune")
    assert (again["since_change"]["outcome"], again["settings"]) == ("too-early", {})
    assert "nothing was written" in run("tune", "--write").err
    later_session(settings, 100, advice["compact_at"])
    since = document("tune")["since_change"]
    old = document("replay", "--last", "--policy", "none")["total"]
    assert (since["outcome"], since["sessions"]) == ("saved", 1)
    assert since["saved_cost_at_most"] == pytest.approx(-old["saved_cost_after_retrievals"])
    said = run("tune").out
    assert said.startswith("Since your change of") and "upper bound" in said
    assert "is not set again" in run("tune", "--undo").out
    assert (settings.read_text(), document("tune")["since_change"]) == (before, None)
    assert "no change to take back" in run("tune", "--undo").out


@pytest.mark.parametrize(
    ("turns", "compacts", "outcome", "said"),
    [
        (3, False, "too-early", "None has grown large enough"),
        (100, False, "no-effect", "did not take effect in 1 session"),
        (None, True, "lost", "has lost money"),
    ],
)
def test_a_change_that_has_not_paid_is_said_plainly(settings, turns, compacts, outcome, said):
    size = document("tune", "--write")["compact_at"]
    later_session(settings, turns or size // 4000 + 1, size if compacts else None)
    since = document("tune")["since_change"]
    assert since["outcome"] == outcome and said in " ".join(since["lines"])


def test_a_setting_that_is_gone_gets_no_figure(settings):
    run("tune", "--write")
    settings.write_text("{}")
    later_session(settings, 100)
    since = document("tune")["since_change"]
    assert (since["outcome"], since["saved_cost_at_most"]) == ("gone", None)


@pytest.mark.parametrize(
    "options",
    [
        [SAMPLES],
        ["--compact-at", "300k"],
        ["--window", "500k"],
        ["--sift"],
        ["--last"],
        ["--until", "2099-01"],
    ],
    ids=["path", "size", "window", "stage", "one session", "old sessions"],
)
def test_advice_from_other_sessions_or_settings_is_not_written(settings, options):
    before, result = settings.read_text(), run("tune", "--write", *options)
    assert result.status == 2 and "own sessions and real settings" in result.err
    assert settings.read_text() == before and not os.path.exists(record_file())
    assert "--write" not in run("tune", *options).out


def test_a_what_if_in_siftkit_toml_is_refused_too(settings):
    Path("siftkit.toml").write_text("window = 500000")
    assert "take window out of siftkit.toml" in run("tune", "--write").err


def test_a_projects_file_is_changed_only_when_it_is_named(settings):
    configure({"compaction": {"modelOverrides": {MODEL: {"reserveTokens": 20_000}}}}, ".pi")
    before = (project := Path(".pi/settings.json")).read_text()
    assert "add --settings-file" in run("tune", "--write").err
    assert "belongs in" in run("tune", "--write", "--settings-file", settings).err
    assert project.read_text() == before
    assert run("tune", "--write", "--settings-file", project).status == 0
    assert project.read_text() != before
    assert document("tune")["since_change"]["outcome"] == "too-early"
    run("tune", "--undo")
    assert (project.read_text(), settings.read_text()) == (before, '{"theme": "dark"}')


def test_a_projects_file_does_not_stand_for_sessions_that_ran_elsewhere(settings, monkeypatch):
    (shop := Path("shop").resolve()).mkdir()
    for file in settings.parent.glob("sessions/*.jsonl"):
        file.write_text(file.read_text().replace('"/project"', json.dumps(str(shop)), 1))
    advice = document("tune")
    assert advice["saved_cost_cautious"] > 1
    Path("yard").mkdir()
    configure(advice["settings"], "yard/.pi")
    monkeypatch.chdir("yard")
    assert document("tune") == advice
    shutil.move(".pi", shop)
    monkeypatch.chdir(shop)
    assert document("tune")["settings"] == {}


@pytest.mark.parametrize(
    ("set_up", "said"),
    [
        ({"lastChangelogVersion": "0.80.0"}, "too old"),
        ({"packages": ["npm:pi-better-compact"]}, "pi remove npm:pi-better-compact"),
    ],
)
def test_nothing_is_written_that_needs_another_step_first(settings, set_up, said):
    configure(set_up)
    result = run("tune", "--write")
    assert result.status == 2 and said in result.err
    assert json.loads(settings.read_text()) == set_up


def test_a_change_is_told_even_if_the_report_cannot_be_saved(settings):
    result = run("tune", "--write", "-o", "missing/report.txt")
    assert result.status == 2 and f"Changed {settings}" in result.err


def test_undo_names_a_file_that_has_broken_since(settings):
    run("tune", "--write")
    settings.write_text('{"a":')
    result = run("tune", "--undo")
    assert result.status == 2 and f"{settings} is not a JSON object" in result.err


def test_a_key_that_two_writes_changed_is_named_once(settings):
    for size in (1, 2):
        edits.write(SettingsEdit(str(settings), {"size": size}))
    settings.write_text('{"size": 3}')
    assert run("tune", "--undo").out.count("size was left alone") == 1


def test_the_api_writes_and_undoes(settings):
    with pytest.raises(siftkit.SettingError, match="own sessions"):
        siftkit.tune(SAMPLES, write=True)
    assert siftkit.tune(write=True).extra["written"][0]["file"] == str(settings)
    assert [row["restored"] for row in siftkit.tune(undo=True).rows] == [True]
    assert settings.read_text() == '{"theme": "dark"}'


def own_sessions(folder, source):
    (home := Path.home() / folder).parent.mkdir(exist_ok=True)
    home.mkdir()
    for file in (SHARED / "sessions/agents" / source).rglob("*.jsonl"):
        shutil.copy(file, home)


@needs_shared
@pytest.mark.parametrize(
    ("agent", "folder", "file", "run_at", "text"),
    [
        ("claude-code", ".claude/projects", "settings.json", "150000", '{"autoCompactWindow": %d}'),
        (
            "codex",
            ".codex/sessions",
            "config.toml",
            "100000",
            "model_auto_compact_token_limit = %d",
        ),
    ],
)
def test_the_result_is_the_real_difference_between_twins(agent, folder, file, run_at, text):
    twins = SHARED / "sessions/agents" / agent / "twins"
    costs = [document("stats", twins / name)["total"]["cost"] for name in ("default", run_at)]
    own_sessions(folder, f"{agent}/twins/{run_at}")
    for side_file in (twins / run_at).rglob("*/subagents"):
        shutil.copytree(side_file, Path.home() / folder / side_file.parent.name / "subagents")
    (path := (Path.home() / folder).with_name(file)).write_text(text % int(run_at))
    key = text.strip('{"').split('"')[0].split()[0]
    keys = [{"key": [key], "new": int(run_at), "absent_levels": 1}]
    made = {"time": "2020-01-01T00:00:00Z", "file": str(path), "keys": keys}
    Path(record_file()).parent.mkdir(parents=True)
    Path(record_file()).write_text(json.dumps({"siftkit_changes": 1, "writes": [made]}))
    since = document("tune", "--agent", agent)["since_change"]
    assert since["outcome"] == "saved"
    assert since["saved_cost_at_most"] == pytest.approx(costs[0] - costs[1], rel=0.03)


@needs_shared
def test_nothing_is_written_where_a_variable_would_override_it(monkeypatch):
    own_sessions(".claude/projects", "claude-code/twins/default")
    monkeypatch.setenv("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "390000")
    result = run("tune", "--write")
    assert result.status == 2 and "CLAUDE_CODE_AUTO_COMPACT_WINDOW would override" in result.err
    assert not (Path.home() / ".claude/settings.json").exists()
