"""A redacted session gives the figures of its original."""

import json
import os
import re
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from siftkit.measure.session_links import link_to
from tests.build import RATES, Builder, usage
from tests.check.sessions import billed
from tests.cli import document, pipe, rows, run
from tests.generate import session_tree
from tests.input.examples import as_events, as_html, as_lines, objects, saved, short, varied
from tests.redact.compare import (
    MASK,
    SMALL,
    assert_same_figures,
    copied,
    every_report,
    figures,
    redact_into,
)
from tests.shared import SAMPLES, SHARED, needs_shared, shared_files
from tests.simulate import bill

PIPES = [
    [["sift"], ["slim"], ["mask", *MASK], ["compact", *SMALL]],
    [["slim", "--sections", "docs,read"], ["sift", "--sift-exclude", "bash"]],
    [["compact", "--policy", "pi", *SMALL]],
]


@pytest.mark.parametrize("seed", range(3))
def test_generated_trees(seed):
    assert_same_figures(session_tree(seed, turns=20).write(), every_report())


@pytest.mark.parametrize(
    "make",
    [
        lambda entries: as_lines(entries) + b'junk\n{"type":"mess',
        lambda entries: as_lines(as_events(entries)),
        lambda entries: as_html(entries, leaf=entries[11]["id"]),
    ],
    ids=["damaged", "events", "export"],
)
def test_other_forms_of_a_session(make):
    assert_same_figures(saved(make(objects(varied()))), every_report())


@needs_shared
@pytest.mark.parametrize(
    "path", shared_files("sessions/real/*.jsonl") + shared_files("sessions/recorded/*.jsonl")
)
def test_shared_sessions(path):
    reports = [("stats",), ("savings",), ("sections",), ("compare", "--no-best-cost", *SMALL)]
    assert_same_figures(copied(path), reports)


@needs_shared
@pytest.mark.parametrize("folder", ["real/*.jsonl", "**/*.jsonl"])
def test_the_shared_sessions_shrink_to_under_a_quarter(folder):
    files = [each for each in SHARED.glob(f"sessions/{folder}") if "artifacts" not in str(each)]
    assert len(files) >= 12
    assert len(run("redact", *files).data) < sum(each.stat().st_size for each in files) / 4


@needs_shared
@pytest.mark.parametrize(
    "case",
    [
        *("subagent-twice", "subagent-without-file", "reply-copied", "side-calls", "zstd"),
        *("one-hour-at-list", "fork-elsewhere", "no-usage", "bookkeeping-reply", "retained-tail"),
        *("cleared-context", "window-was-smaller", "lucky-retrieval", "command-as-tool-name"),
        *("subagent-unlinked", "child-attributed", "pruner-spend", "invented-tools"),
        *("model-in-snapshot", "turn-total-usage", "cached-twice"),
    ],
)
def test_shared_cases(case):
    shutil.copytree(SHARED / "cases" / case, "case")
    assert_same_figures("case", [("stats",), ("stats", "--by-model"), ("savings",), ("replay",)])
    assert run("redact", "case", "-o", "flat/").status == 0
    for report in ("stats", "savings"):
        assert figures(report, "flat")[1]["total"] == figures(report, "case")[1]["total"]


def test_the_cautious_and_dropped_figures_stay():
    path = copied(SAMPLES / "refactor.jsonl")
    reports = [("savings",), ("replay", *SMALL)]
    total = document("savings", path)["total"]
    assert total["saved_cost_cautious"] < total["saved_cost_after_retrievals"]
    assert document("replay", *SMALL, path)["total"]["dropped_prompts"] > 0
    assert_same_figures(path, reports)


@pytest.mark.parametrize("stages", PIPES)
def test_through_a_pipe(stages):
    path = copied(SAMPLES / "compacted-migration.jsonl")
    redact_into("redacted", path)
    expected = pipe(path, *stages)
    with chdir("redacted"):
        staged = pipe(path, *stages)
    assert bill(staged) == pytest.approx(bill(expected))
    for report in ("savings", "compare", "stats"):
        assert figures(report, stdin=staged) == figures(report, stdin=expected)


def test_the_page():
    def amounts(path):
        return re.findall(r"\$[\d.,]+|[\d.]+%", run("report", path, "-o", "-").out)

    path = copied(SAMPLES / "compacted-migration.jsonl")
    assert amounts(saved(pipe(path, ["redact"]), "redacted.jsonl")) == amounts(path) != []


def test_prices_and_windows_are_the_readers():
    def list_model(price, window):
        model = {"id": "test-model", "contextWindow": window, "cost": dict.fromkeys(RATES, price)}
        agent = Path(os.environ["PI_CODING_AGENT_DIR"])
        agent.mkdir(exist_ok=True)
        (agent / "models.json").write_text(json.dumps({"providers": {"test": {"models": [model]}}}))
        return agent

    path = billed((0, 10_000), rates=dict.fromkeys(RATES, 0.0))
    unlisted = pipe(path, ["redact"])
    list_model(7, 70_000)
    assert pipe(path, ["redact"]) == unlisted
    agent = list_model(2, 20_000)
    assert document("stats", stdin=unlisted)["total"]["cost"] == pytest.approx(0.02)
    budget = "--agent-dir", agent, "--max-context-percent"
    assert [run("check", *budget, most, stdin=unlisted).status for most in (50, 49)] == [0, 1]


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("anthropic", "arn:aws:bedrock:us-east-1:123456789012:profile/claude-haiku-4-5"),
        ("local", "/home/alice/models/claude-haiku-4-5"),
        ("openrouter", "anthropic/claude-haiku-4.5"),
    ],
)
def test_a_model_that_loses_its_folders_keeps_its_listing(provider, model):
    path = billed((0, 9000), rates=dict.fromkeys(RATES, 0.0), provider=provider, model=model)
    assert_same_figures(path, [("stats",), ("replay",), ("check", "--max-context-percent", 1)])
    assert not re.search("alice|123456789012", Path("redacted", path).read_text())


def _cost(*paths, stdin=None):
    return pytest.approx(document("stats", *paths, stdin=stdin)["total"]["cost"])


def test_a_fork_is_billed_once_among_originals_and_redacted_sessions():
    session = short()
    session.write("parent.jsonl")
    session.header |= {"id": "fork", "timestamp": "2027-01-01T00:00:00Z", "parentSession": "p"}
    session.turn()
    expected = _cost(session.write("fork.jsonl"))
    redact_into("out", "parent.jsonl", "fork.jsonl")
    assert _cost("out") == expected
    assert _cost("parent.jsonl", "out/fork.jsonl") == expected
    assert _cost("out/parent.jsonl", "fork.jsonl") == expected
    assert _cost(".") == expected


def _family(child_path):
    """The child went on after it reported, so its tokens do not tell whose it is."""
    child = Builder("child", start=1_790_000_100)
    child.user()
    child.reply(usage=usage(1000, 100))
    child.turn()
    Path("in", child_path).parent.mkdir(parents=True)
    child.write(f"in/{child_path}")
    parent = Builder("parent")
    parent.user()
    said = {"sessionFile": f"/elsewhere/{child_path}", "usage": usage(1000, 100)}
    parent.tool("subagent", {}, "Done.", details={"results": [said]})
    parent.reply()
    parent.write("in/parent.jsonl")
    assert _cost("in") != sum(_cost(f"in/{each}").expected for each in (child_path, "parent.jsonl"))
    return _cost("in")


def test_a_subagent_is_billed_once_under_any_new_name():
    child = "ab12cd34/run-0/session.jsonl"
    expected = _family(child)
    parent, moved = (
        saved(pipe(f"in/{path}", ["redact"]), name)
        for path, name in [("parent.jsonl", "a.jsonl"), (child, "b.jsonl")]
    )
    assert _cost(parent, moved) == expected
    assert _cost(parent, f"in/{child}") == expected
    assert _cost("in/parent.jsonl", moved) == expected


def test_a_subagent_with_words_in_its_path_is_billed_once_if_redacted_with_its_parent():
    expected = _family("acme/merger/notes.jsonl")
    assert _cost(stdin=pipe("in", ["redact"])) == expected
    run("redact", "in", "-o", "out/")
    assert _cost("out") == expected


def test_children_that_name_a_parent_with_words_in_its_path_are_billed_once():
    """The sum holds a child that has no file, so only the name of the parent ties them."""
    os.mkdir(folder := os.path.abspath("in"))
    parent = Builder("parent")
    parent.user()
    parent.reply("", calls=[("subagent", {})])
    child = Builder("child", start=parent.now + 1)
    child.header["parentSession"] = f"{folder}/acme.jsonl"
    child.user()
    child.reply(usage=usage(1000, 100))
    parent.now += 100
    parent.result("Done.", usage=usage(1500, 150))
    parent.reply()
    paths = parent.write(f"{folder}/acme.jsonl"), child.write(f"{folder}/child.jsonl")
    assert _cost(*paths) == _cost(paths[0]).expected
    run("redact", "in", "-o", "out/")
    assert _cost("out") == _cost("in") == _cost(folder)
    assert link_to(paths[0]) not in pipe(folder, ["redact"]).decode()


def test_narrowing_by_model_and_day():
    path = session_tree(2, turns=30).write()
    options = [("--model", "OTHER"), ("--since", "2026-09-22T12:35:00Z")]
    assert all(rows("stats", path, *each) != rows("stats", path) for each in options)
    assert_same_figures(path, [("stats", *each) for each in options])
