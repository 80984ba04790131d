"""The window is inferred from the session and the user's Pi settings, never from an option."""

import json
import os
from pathlib import Path

import pytest

from siftkit.engine.ledger.windows import Window, infer_window
from tests.build import Builder
from tests.cli import document, rows

LARGE = {"provider": "anthropic", "model": "claude-sonnet-4-6"}  # listed at 1,000,000


@pytest.mark.parametrize(
    ("listed", "largest", "compacted_at", "reserve", "window"),
    [
        (1_000_000, 183_000, [184_000, 187_000], 16_384, Window(200_000, "compactions")),
        (1_000_000, 183_000, [184_000], 16_384, Window(1_000_000, "catalogue")),
        (1_000_000, 183_000, [40_000, 184_000, 185_000], 16_384, Window(200_000, "compactions")),
        (1_000_000, 400_000, [184_000, 187_000], 16_384, Window(1_000_000, "catalogue")),
        (1_000_000, 183_000, [184_000, 187_000], 820_000, Window(1_000_000, "catalogue")),
        (1_000_000, 183_000, [184_000, 187_000], 880_000, Window(200_000, "compactions")),
        (1_000_000, 150_000, [151_000, 153_000], 50_000, Window(200_000, "compactions")),
        (1_000_000, 70_000, [70_000, 71_000], 16_384, Window(1_000_000, "catalogue")),
        (1_000_000, 70_000, [70_000, 71_000, 72_000], 16_384, Window(86_000, "compactions")),
        (200_000, 184_000, [175_000, 185_000], 16_384, Window(200_000, "catalogue")),
        (200_000, 300_000, [], 16_384, Window(316_384, "prompt")),
        (200_000, 383_000, [384_000, 390_000], 16_384, Window(400_000, "compactions")),
        (None, 111_000, [112_000, 113_000], 16_384, Window(128_000, "compactions")),
        (None, 5000, [], 16_384, Window(200_000, "default")),
    ],
)
def test_the_evidence(listed, largest, compacted_at, reserve, window):
    assert infer_window(listed, largest, compacted_at, reserve) == window


def compacting_at(size, **fields):
    session, made = Builder(**LARGE), 0
    while made < 3:
        prompt = session.turn(1, 6000)
        if session.prompt > size:
            session.compaction(prompt, **fields)
            made += 1
    session.turn()
    return session.write()


def windows(path, *options):
    return {row["window"] for row in rows("replay", path, *options)}


def test_compactions_show_a_smaller_window_and_the_verdict_says_so():
    path = compacting_at(183_616)
    assert rows("replay", path) == rows("replay", path, "--window", "200k")
    assert "1 session with a guessed window" in document("replay", path)["verdict"]
    assert "guessed" not in document("replay", path, "--window", "200k")["verdict"]


def test_an_extensions_compactions_are_no_evidence():
    assert windows(compacting_at(183_616, fromHook=True)) == {1_000_000}


def test_the_listed_window_can_be_asked_for():
    assert windows(compacting_at(183_616), "--window", "listed") == {1_000_000}


def test_the_users_own_reserve_explains_early_compactions_first():
    agent = Path(os.environ["PI_CODING_AGENT_DIR"])
    agent.mkdir()
    overrides = {"anthropic/claude-sonnet-4-6": {"reserveTokens": 816_384}}
    (agent / "settings.json").write_text(json.dumps({"compaction": {"modelOverrides": overrides}}))
    assert windows(compacting_at(183_616)) == {1_000_000}


@pytest.mark.parametrize("reserve", [1000, 60_000])
def test_a_reserve_under_test_moves_no_window(reserve):
    session = Builder()
    session.turn(30, 8000)
    for path in (session.write("grown.jsonl"), compacting_at(183_616)):
        assert windows(path, "--policy", "pi", "--reserve-tokens", reserve) == windows(path)
