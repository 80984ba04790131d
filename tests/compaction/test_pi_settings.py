"""Each model's own threshold, and DP beside Pi's compaction."""

import json
import os
from pathlib import Path

import pytest

from tests.build import Builder
from tests.cli import document, pipe, rows, run
from tests.simulate import entries

MODEL = "anthropic/claude-sonnet-4-6"  # listed at 1,000,000


def long(turns=40, results=1, model="claude-sonnet-4-6"):
    session = Builder(provider="anthropic", model=model)
    for _ in range(turns):
        session.turn(results, 5000)
    return session.write()


def configure(**compaction):
    agent = Path(os.environ["PI_CODING_AGENT_DIR"])
    agent.mkdir(exist_ok=True)
    (agent / "settings.json").write_text(json.dumps({"compaction": compaction}))


def compactions(path, *options):
    return [row for row in rows("replay", path, *options) if row["decision"] == "compact"]


def test_a_size_means_pis_policy_at_that_size():
    first = compactions(long(), "--compact-at", "120k")[0]
    assert (first["reason"], 120_000 < first["context_tokens"] < 125_100) == ("threshold", True)


def test_a_size_leaves_a_smaller_window_alone():
    path = long(38, model="claude-haiku-4-5")
    assert compactions(path, "--compact-at", 190_000) == compactions(path, "--policy", "pi") != []


def test_a_models_own_reserve_and_keep_are_read_as_pi_resolves_them():
    path = long()
    expected = compactions(path, "--compact-at", 120_000, "--keep-recent-tokens", 40_000)
    configure(keepRecentTokens=40_000, modelOverrides={MODEL: {"reserveTokens": 880_000}})
    assert compactions(path, "--policy", "pi") == expected
    assert compactions(path, "--compact-at", 150_000) == expected
    assert compactions(path, "--policy", "pi", "--reserve-tokens", 16_384) == []
    configure(modelOverrides={MODEL: {"keepRecentTokens": 40_000}, "a/b": {"reserveTokens": 999}})
    assert compactions(path, "--compact-at", 120_000) == expected
    staged = pipe(path, ["compact", "--compact-at", 120_000])
    configure()
    assert [row for row in rows("replay", stdin=staged) if row["decision"] == "compact"] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--compact-at", 120], "must be above --keep-recent-tokens"),
        (["--compact-at", 120_000, "--policy", "dp"], "give --policy auto, pi or dp+pi"),
    ],
)
def test_a_size_that_cannot_be_meant_is_refused(options, message):
    result = run("replay", long(1), *options)
    assert (result.status, message in result.err) == (2, True)


def test_pi_guards_the_long_run_that_dp_alone_lets_overflow():
    path = long(1, 60)
    Path("siftkit.toml").write_text("window = 200000")
    assert document("replay", path, "--policy", "dp")["total"]["overflows"] > 0
    assert document("replay", path, "--policy", "dp+pi")["total"]["overflows"] == 0
    made = entries(pipe(path, ["compact", "--policy", "dp+pi"]))
    assert {entry["fromHook"] for entry in made if entry["type"] == "compaction"} == {True}


def test_where_dp_acts_first_pi_changes_nothing():
    path = long(60, model="claude-haiku-4-5")
    assert compactions(path, "--policy", "dp+pi") == compactions(path, "--policy", "dp") != []


def test_dp_cancels_a_compaction_of_no_benefit():
    path = long(1, 30)
    assert compactions(path, "--compact-at", 100_000)
    assert not compactions(path, "--compact-at", 100_000, "--policy", "dp+pi")


def test_an_empty_settings_file_means_the_defaults_as_in_pi():
    path = long(3)
    expected = rows("replay", path)
    configure()
    Path(os.environ["PI_CODING_AGENT_DIR"], "settings.json").write_text("")
    assert rows("replay", path, "--strict") == expected
