"""A history may mix agents, and each session is then treated by its own agent's rules."""

import json
import os
import shutil
from pathlib import Path

import pytest

import siftkit
from siftkit.agents.known import AGENTS
from tests.cli import document, pipe, rows, run
from tests.shared import SAMPLES, SHARED, needs_shared

OTHERS = [name for name in AGENTS if name != "pi"]
SAMPLE = {name: next((SAMPLES / name).glob("*.jsonl")) for name in OTHERS}
SAMPLE["pi"] = SAMPLES / "compacted-migration.jsonl"
# Each file makes its agent compact early: Claude Code and Codex at 100,000 tokens.
SETTINGS = {
    "claude-code": ("settings.json", '{"autoCompactWindow": 133000}'),
    "codex": ("config.toml", "model_auto_compact_token_limit = 100000"),
    "pi": ("settings.json", '{"compaction": {"reserveTokens": 160000, "keepRecentTokens": 9000}}'),
}
each_other_agent = pytest.mark.parametrize("agent", OTHERS)


def long_session(agent):
    """The samples are too short to compact."""
    files = (SHARED / "sessions/agents" / agent / "twins/default").rglob("*.jsonl")
    return max(files, key=os.path.getsize)


def keep_a_session(agent):
    folder = AGENTS[agent].folders(os.environ)[0] / "project"
    folder.mkdir(parents=True)
    shutil.copy(SAMPLE[agent], folder)


def set_up(agent, text=None):
    name, usual = SETTINGS[agent]
    path = AGENTS[agent].folders(os.environ)[0].parent / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text or usual)
    return path


def agents_read(*arguments):
    result = run("stats", *arguments, "--format", "jsonl")
    return sorted({row["agent"] for row in result.rows}), " ".join(result.err.split())


def total(*arguments, stdin=None):
    return document(*arguments, stdin=stdin)["total"]


@pytest.fixture
def no_pipe(monkeypatch):
    monkeypatch.setattr("siftkit.cli.standard_input.is_connected", lambda: False)


@pytest.fixture
def mixed():
    Path("mixed").mkdir()
    shutil.copy(SAMPLE["pi"], "mixed")
    for agent in OTHERS:
        shutil.copytree(SAMPLES / agent, "mixed", dirs_exist_ok=True)
    return "mixed"


def test_without_a_path_only_pi_is_read_and_the_others_are_mentioned_once(no_pipe):
    for agent in AGENTS:
        keep_a_session(agent)
    found, said = agents_read()
    assert (found, said.count("--agent all")) == (["pi"], 1)
    assert all(AGENTS[agent].title in said for agent in OTHERS)
    for choice, expected in [("all", sorted(AGENTS)), *((name, [name]) for name in AGENTS)]:
        found, said = agents_read("--agent", choice)
        assert (found, "--agent all" in said) == (expected, False)
        assert sorted(row["agent"] for row in siftkit.stats(agent=choice).rows) == expected


def test_without_sessions_of_pi_whichever_are_there_are_read(no_pipe):
    for agent in OTHERS:
        keep_a_session(agent)
    assert agents_read()[0] == sorted(OTHERS)
    assert "no Pi session found" in run("stats", "--agent", "pi").err


@each_other_agent
def test_agent_dir_is_the_folder_of_the_agent_that_is_named(agent, no_pipe):
    keep_a_session(agent)
    shutil.move(AGENTS[agent].folders(os.environ)[0].parent, "moved")
    assert agents_read("--agent", agent, "--agent-dir", "moved")[0] == [agent]


def test_a_named_folder_is_read_whole_unless_an_agent_is_chosen(mixed):
    assert agents_read(mixed)[0] == sorted(AGENTS)
    for agent, path in SAMPLE.items():
        assert total("stats", mixed, "--agent", agent) == total("stats", path)
    assert "no Pi session found" in run("stats", SAMPLE[OTHERS[0]], "--agent", "pi").err


def test_an_unknown_agent_is_refused():
    with pytest.raises(siftkit.SiftkitError, match="must be one of pi, "):
        siftkit.stats(SAMPLES, agent="clippy")


@pytest.mark.parametrize("command", ["savings", "replay"])
def test_a_mixed_history_costs_the_sum_of_its_parts(command, mixed):
    saved = [total(command, path)["saved_cost"] for path in SAMPLE.values()]
    assert total(command, mixed)["saved_cost"] == pytest.approx(sum(saved))


@needs_shared
@each_other_agent
def test_replay_follows_the_agents_settings_of_today_even_after_a_cached_run(agent):
    path = long_session(agent)
    fresh, at_a_size = total("replay", path), total("replay", path, "--compact-at", 100000)
    assert fresh == total("replay", path, "--policy", agent)
    assert at_a_size["compactions"] > fresh["compactions"]
    set_up(agent)
    assert total("replay", path) == at_a_size


def test_auto_is_pis_own_policy_on_its_sessions_unless_that_is_off():
    path = SAMPLE["pi"]
    for text, policy in [(None, "pi"), ('{"compaction": {"enabled": false}}', "none")]:
        set_up("pi", text)
        assert total("replay", path, "--policy", "auto") == total(
            "replay", path, "--policy", policy
        )


@each_other_agent
def test_pis_settings_and_models_do_not_touch_other_agents(agent):
    path, commands = SAMPLE[agent], [["replay"], ["stats"]]
    before = [total(*command, path) for command in commands]
    provider, _, model = rows("stats", path, "--by-model")[0]["model"].partition("/")
    own = {"contextWindow": 9000, "cost": {"input": 99, "output": 99}}
    models = {"providers": {provider: {"modelOverrides": {model: own}}}}
    set_up("pi").with_name("models.json").write_text(json.dumps(models))
    assert [total(*command, path) for command in commands] == before


@each_other_agent
def test_broken_settings_matter_only_to_that_agents_sessions(agent):
    broken = set_up(agent, "{ = broken")
    assert broken.name not in run("replay", SAMPLE["pi"], "--strict", "-v").err
    result = run("replay", SAMPLE[agent], "-v")
    assert (result.status, broken.name in result.err) == (0, True)
    assert run("replay", SAMPLE[agent], "--strict").status == 2


@each_other_agent
def test_savings_credits_only_sift_and_calls_it_a_what_if(agent):
    assert [row["name"] for row in rows("savings", SAMPLE[agent])] == ["sift"]
    assert "what-if" in run("savings", SAMPLE[agent], "--by-tool").err
    assert not total("savings", stdin=pipe(SAMPLE[agent], ["slim"]))["saved_cost"]


@each_other_agent
def test_pis_rule_on_another_agent_must_be_asked_for_and_is_warned_of(agent):
    assert "does not compact" in run("replay", SAMPLE[agent], "--policy", "pi").err
    assert "does not compact" not in run("replay", SAMPLE[agent]).err


def test_compare_has_rows_only_for_the_agents_that_are_there(mixed):
    def changes(path):
        return {
            row["scenario"]: row["saved_cost"] for row in rows("compare", path, "--window", 60000)
        }

    of_pi, of_all = changes(SAMPLE["pi"]), changes(mixed)
    assert of_all.keys() - of_pi.keys() == {"auto"}
    for name in ("pi", "dp", "slim"):
        assert of_all[name] == pytest.approx(of_pi[name])
    assert changes(SAMPLE[OTHERS[0]]).keys() == {"recorded", "none", "auto", "mask", "sift"}


@needs_shared
@each_other_agent
def test_a_pipe_remembers_the_agent_and_the_settings_that_it_compacted_by(agent):
    path, settings = long_session(agent), set_up(agent)
    direct, staged = total("savings", path, "--policy", "auto"), pipe(path, ["sift"], ["compact"])
    settings.unlink()
    assert total("savings", stdin=staged) == direct
    assert rows("stats", "--agent", agent, stdin=staged)[0]["agent"] == agent
    assert run("stats", "--agent", "pi", stdin=staged).status == 2


@needs_shared
@each_other_agent
def test_a_pipe_keeps_a_fresh_installs_rule_when_the_settings_change(agent):
    staged = pipe(long_session(agent), ["compact"])
    before = total("savings", stdin=staged)
    set_up(agent)
    assert total("savings", stdin=staged) == before


def test_a_setting_without_an_option_travels_through_the_pipe():
    path = SAMPLE["codex"]
    settings = set_up("codex", "model_context_window = 15000")
    direct, staged = total("replay", path), pipe(path, ["compact"])
    settings.unlink()
    assert total("replay", path) != direct == total("replay", stdin=staged)


@needs_shared
@each_other_agent
def test_check_is_sealed_from_the_agents_settings(agent):
    arguments = "check", long_session(agent), "--scenario", "auto", "--min-savings-percent", 99
    before = run(*arguments)
    assert before.status == 1
    for text in (None, "{ = broken"):
        set_up(agent, text)
        assert run(*arguments) == before


@pytest.mark.parametrize("agent", AGENTS)
def test_no_output_replaces_an_agents_settings(agent):
    settings = set_up(agent)
    result = run("stats", SAMPLE["pi"], "-o", settings)
    assert f"one of {AGENTS[agent].title}'s own files" in " ".join(result.err.split())
    assert settings.read_text() == SETTINGS[agent][1]


@each_other_agent
@pytest.mark.parametrize("command", ["try", "apply"])
def test_an_extension_of_pi_is_refused(agent, command):
    Path("tool.js").write_text("export default () => {};")
    result = run(command, SAMPLE[agent], "--extension", "tool.js")
    assert (result.status, result.data) == (2, b"")
    assert f"cannot run on a session of {AGENTS[agent].title}" in " ".join(result.err.split())


@each_other_agent
def test_a_tool_is_tried_on_the_recorded_compactions_whatever_pi_is_set_to(agent):
    def halve(result):
        return result.text[: len(result.text) // 2]

    def tried(settings):
        folder = set_up("pi", settings).parent
        report = siftkit.try_tools(SAMPLE[agent], python=halve, agent_dir=folder)
        return report.rows[0]["saved_cost"]

    assert tried('{"compaction": {"reserveTokens": 1000}}') == tried("{}") > 0


@needs_shared
@each_other_agent
def test_the_optimal_schedule_beats_the_agents_own_with_as_many_compactions(agent):
    own = total("replay", long_session(agent), "--compact-at", 100000)
    limit = "--max-compactions", own["compactions"]
    assert total("replay", long_session(agent), "--policy", "optimal", *limit)["cost"] < own["cost"]


@needs_shared
def test_a_bill_that_lacks_output_counts_can_break_a_budget_but_not_keep_one():
    (path,) = (SHARED / "sessions/agents/claude-code/public").glob("*9e165904*")
    unjudged = run("check", path, "--max-cost", 1000)
    assert (unjudged.status, "final output count" in " ".join(unjudged.err.split())) == (2, True)
    assert run("check", path, "--max-cost", 1).status == 1


def test_other_agents_keep_a_budget_for_pis_docs_without_a_stored_prompt(mixed):
    assert run("check", mixed, "--max-section-tokens", "docs=350").status == 0
