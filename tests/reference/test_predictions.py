"""Simulations, against what the extensions and Pi really did."""

import gzip
import json
import re

import pytest

from tests.build import PRICE
from tests.cli import document, pipe, rows
from tests.shared import SHARED, needs_shared, shared_files
from tests.simulate import bill, entries

pytestmark = needs_shared
REAL = SHARED / "sessions/real"


@pytest.mark.parametrize("path", shared_files("expected/dp/*.jsonl"))
def test_dp_evaluations(path, monkeypatch):
    if ".E1-L1." in path.name:
        monkeypatch.setenv("DP_E_FIXED", "1")
        monkeypatch.setenv("DP_L", "1")
    session = REAL / f"{path.name.partition('.')[0]}.jsonl"
    found = [
        row
        for row in rows("replay", session, "--policy", "recorded", "--window", 200_000)
        if not row["in_run"]
    ]
    for row, expected in zip(found, entries(path.read_bytes()), strict=True):
        assert {key: row[key] for key in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("path", shared_files("expected/sift/*.jsonl.gz"))
def test_the_sift_stage_writes_sifts_text(path):
    (session,) = SHARED.glob(f"sessions/*/{path.stem}")
    staged = {entry["siftkit"]["line"]: entry for entry in entries(pipe(session, ["sift"]))[1:]}
    original = entries(session.read_bytes())
    for expected in entries(gzip.decompress(path.read_bytes())):
        content = original[expected["line"] - 1]["message"].get("content")
        if "text" in expected:
            content = [{"type": "text", "text": expected["text"]}]
        assert staged[expected["line"]]["message"].get("content") == content


@pytest.mark.parametrize("path", shared_files("expected/twins/*.json"))
def test_twins(path):
    twin = json.loads(path.read_text())
    compact = [
        "compact",
        "--policy",
        twin["policy"],
        "--window",
        twin["window"],
        "--summary-tokens",
        3200,
        "--price",
        PRICE,
    ]
    staged = pipe(
        SHARED / "sessions/twins" / twin["session"], *([name] for name in twin["stages"]), compact
    )
    made, replies = [], 0
    for entry in entries(staged):
        replies += entry.get("message", {}).get("role") == "assistant"
        made += [replies] * (entry["type"] == "compaction")
    real = [each["after_request"] for each in twin["compactions"]]
    assert bill(staged) == pytest.approx(twin["cost"], rel=0.005)
    assert len(made) == len(real)
    assert made[:1] == pytest.approx(real[:1], abs=2)


@pytest.mark.parametrize("summary", [[], ["--summary-tokens", 275]])
def test_pis_threshold_compactions(summary):
    path = SHARED / "sessions/recorded/autocompact.jsonl"
    real = json.loads(path.with_suffix(".expected.json").read_text())["compactions"]
    lines = {entry["id"]: line for line, entry in enumerate(entries(path.read_bytes()), 1)}
    settings = [
        "--policy",
        "pi",
        "--window",
        16_000,
        "--reserve-tokens",
        4000,
        "--keep-recent-tokens",
        3000,
    ]
    made = [
        row for row in rows("replay", path, *settings, *summary) if row["decision"] == "compact"
    ]
    real = [each for each in real if each["reason"] == "threshold"]
    assert [(row["line"] + 1, row["cut_line"], row["in_run"]) for row in made] == [
        (lines[each["entryId"]], lines[each["firstKeptEntryId"]], each["midRun"]) for each in real
    ]
    assert [row["context_tokens"] for row in made] == pytest.approx(
        [each["tokensBefore"] for each in real], rel=0.002
    )


def test_the_prompt_after_real_compactions():
    found = rows("stats", "--accuracy", REAL / "opus-two-compactions.jsonl")
    errors = [row["prompt_error"] for row in found if row["kind"] == "compaction"]
    assert errors == pytest.approx([0, 0], abs=0.02)


def test_real_docs_slim_is_not_saved_twice():
    (docs,) = rows(
        "savings", SHARED / "sessions/recorded/docs-slim.jsonl", "--no-sift", "--policy", "recorded"
    )
    assert (docs["saved_tokens"], docs["saved_cost"]) == (0, 0)
    assert docs["achieved_cost"] != 0


@pytest.mark.parametrize("view", [[], ["--by-tool"], ["--by-day"]])
def test_the_pipe_equals_the_options(view):
    staged = pipe(REAL, ["sift"], ["slim"], ["compact"])
    piped, direct = document("savings", *view, stdin=staged), document("savings", *view, REAL)
    # What the reader says of the files, the first stage has said.
    direct["notes"] = [each for each in direct["notes"] if not re.match(r"skipped|\S+:\d+:", each)]
    assert piped == direct


def test_tiktoken_counts(monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(SHARED / "tiktoken-cache"))
    path = REAL / "gpt-code-review.jsonl"
    local, exact = (
        rows("savings", path, *more)[0]["saved_cost"]
        for more in ([], ["--tokenizer", "o200k_base"])
    )
    assert local != exact
    assert local == pytest.approx(exact, rel=0.05)
