"""What must hold for any session."""

import numpy as np
import pytest

from siftkit.engine.ledger.loss import FULL
from siftkit.sift.stash import MARKER
from tests.cli import document, pipe, rows, run
from tests.generate import session_tree
from tests.simulate import bill, entries, scenario, simulation, usages

SMALL = [
    "--window",
    30_000,
    "--keep-recent-tokens",
    2000,
    "--reserve-tokens",
    8000,
    "--summary-tokens",
    600,
]
MASKING = ["--mask-keep", 2, "--mask-trigger", 4000, "--mask-min-free", 1000]
STAGES = [["sift"], ["slim"], ["mask", *MASKING], ["compact", *SMALL]]
ALL = ["--sift", "--slim", "--mask", *MASKING, *SMALL]


@pytest.fixture(params=range(24))
def session(request):
    return session_tree(request.param)


def test_no_change_equals_the_bill(session):
    assert usages(pipe(session.write(), ["compact", "--policy", "recorded"])) == usages(
        session.data()
    )
    total = document(
        "savings", "session.jsonl", "--no-sift", "--no-slim", "--policy", "recorded", "--by-day"
    )["total"]
    assert (total["saved_tokens"], total["saved_cost"]) == (0, 0)


def test_groups_add_up(session):
    path = session.write()
    sources = {row["name"]: row for row in rows("savings", path, *ALL)}
    wholes = {
        "tool": ["sift"],
        "kind": ["sift"],
        "section": ["docs"],
        "session": sources,
        "model": sources,
        "day": sources,
    }
    for by, names in wholes.items():
        groups = rows("savings", path, f"--by-{by}", *ALL)
        for key in ("saved_tokens", "saved_cost", "saved_cost_after_retrievals"):
            assert sum(row[key] for row in groups) == pytest.approx(
                sum(sources[name][key] for name in names), abs=1e-9
            ), (by, key)
    for view in ("--by-model", "--by-day", "--context"):
        assert sum(row["cost"] for row in rows("stats", path, view)) == pytest.approx(
            bill(session.data())
        )


@pytest.mark.parametrize("policy", ["dp", "pi", "none", "optimal"])
def test_no_count_is_negative(session, policy):
    settings = scenario(
        sift=True,
        slim=True,
        mask=True,
        mask_trigger=4000,
        mask_min_free=1000,
        policy=policy,
        window=30_000,
        keep_recent_tokens=2000,
        reserve_tokens=8000,
    )
    outcome = simulation(session.data()).replay(settings, FULL)
    priced = outcome.priced
    assert np.min([priced.plain, priced.read, priced.write, priced.cost]) >= 0
    assert all(
        min(each.input_tokens, each.cost, each.kept_estimate) >= 0 for each in outcome.compactions
    )


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage[0])
def test_a_stage_run_twice_equals_once(session, stage):
    path = session.write()
    assert entries(pipe(path, stage, stage)) == entries(pipe(path, stage))


def test_the_pipe_equals_the_options(session):
    path = session.write()
    staged = pipe(path, *STAGES)
    direct = document("savings", path, *ALL)
    assert document("savings", stdin=staged) == direct
    assert rows("savings", stdin=pipe(path, STAGES[1], STAGES[0], *STAGES[2:])) == direct["rows"]
    assert rows("replay", stdin=staged) == rows("replay", path, *ALL)


def test_the_staged_usage_is_the_reported_cost(session):
    path = session.write()
    total = document("savings", path, *ALL)["total"]
    staged = pipe(path, *STAGES)
    unbilled = any(each["type"] == "compaction" and "usage" not in each for each in entries(staged))
    expected = total["bill"] + total["estimated_summary_cost"] - total["saved_cost"]
    assert bill(staged) < expected if unbilled else bill(staged) == pytest.approx(expected)


def test_every_lossy_original_can_be_retrieved(session):
    path = session.write()
    staged = entries(pipe(path, ["sift", "--stash", "stash"]))[1:]
    lossy = [
        (new, old)
        for new, old in zip(staged, session.entries, strict=True)
        if new.get("message", {}).get("details", {}).get("siftLossy")
    ]
    assert lossy
    for new, old in lossy:
        marker = list(MARKER.finditer(new["message"]["content"][0]["text"]))[-1][0]
        original = old["message"]["content"][0]["text"]
        assert run("retrieve", marker, "--stash", "stash").out == original
    assert run("retrieve", marker, path).out == original
