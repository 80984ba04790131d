"""The shared attribution, against replays that leave each part out."""

import pytest

from siftkit.engine.ledger.changes import Changes, Rewrite
from siftkit.engine.ledger.timeline import Timeline
from siftkit.engine.ledger.trace import Size
from siftkit.history.job import SessionInScope
from siftkit.reports.attribution import RESULT, TokenRates, carried
from tests.build import RATES, Builder, prose, usage
from tests.cli import rows
from tests.generate import session_tree
from tests.simulate import simulation

DEARER = {"input": 6.0, "output": 22.5, "cacheRead": 0.6, "cacheWrite": 7.5}


@pytest.mark.parametrize("seed", range(12))
def test_a_result_costs_what_a_replay_without_it_lacks(seed):
    simulated = simulation(session_tree(seed, turns=25).data())
    ledger, steps, was = simulated.ledger, simulated.trace.steps, simulated.recorded.priced
    case = SessionInScope(simulated.measured, simulated.scenario, [True] * len(steps))
    edited = {edit.target for step in steps for edit in step.edits}
    results = [each for each in carried(TokenRates(case)) if each.kind == RESULT]
    assert len(results) > 20
    for each in (each for each in results if each.position not in edited):
        now = simulated.price(Changes({each.position: Rewrite(Size())})).priced
        lacking = was.plain - now.plain, 0, was.read - now.read, was.write - now.write
        cost = ledger.price(slice(None), *lacking, was.prompt).sum()
        rounding = each.requests + 1  # tokens
        assert each.share.tokens == pytest.approx((was.prompt - now.prompt).sum(), abs=rounding)
        assert each.share.cost == pytest.approx(cost, abs=rounding * 1e-6 + 1e-5)


def test_an_edited_result_goes_on_at_its_new_size():
    session = Builder()
    session.user()
    result = session.tool("read", {"path": "a"}, prose(5000))
    session.reply()
    session.edit(result, prose(1000))
    for _ in range(3):
        session.turn(0)
    found = {row["name"]: row["tokens"] for row in rows("stats", "--context", session.write())}
    assert found["results: read"] == pytest.approx(5000 + 3 * 1000, rel=0.03)


def test_a_cache_warm_does_not_carry_what_came_after_the_request_that_it_repeats():
    session = Builder()
    session.user(prose(1000))
    sent = session.prompt
    session.reply(prose(3000))
    model = {"provider": session.provider, "model": session.model}
    session.add("usage", usage=usage(0, 1, sent), **model)
    session.entries[-1]["kind"] = "cache_warm"
    session.turn(0)
    found = {(row["kind"], row["line"]): row for row in rows("stats", "--dearest", session.write())}
    assert (found["user", 2]["requests"], found["reply", 3]["requests"]) == (3, 1)


def changing_prompt():
    """One section changes alone and breaks the cache; another lifts requests into a dearer tier."""
    session = Builder()
    session.system({"docs": prose(300), "skills": prose(4000), "clock": prose(20)}, ["read"])
    starts = []
    for turn in range(12):
        if turn % 3 == 1:
            session.system({"clock": prose(20, turn)})
            session.cached = 0
        if turn == 8:
            session.system({"skills": None, "late": prose(700)})
            session.head, session.cached = session.head - 4000, 0
        if turn == 10:
            session.go_to(starts[5])
        session.user(prose(2500, turn))
        session.rates = DEARER if session.prompt > 20_000 else RATES
        starts.append(session.reply())
    return session


@pytest.mark.parametrize("narrowing", [[], ["--since", "2026-09-21T14:14:30Z"]])
def test_dropping_a_section_saves_what_savings_says(narrowing):
    path = changing_prompt().write()
    found = {row["name"]: row for row in rows("sections", path, *narrowing)}
    assert set(found) == {"docs", "skills", "clock", "late", "read"}
    for name, row in found.items():
        alone = "--no-sift", "--policy", "recorded", "--section", name
        replayed = rows("savings", path, *alone, *narrowing)[0]
        for key in ("saved_tokens", "saved_cost", "saved_cost_after_retrievals"):
            assert row[key] == pytest.approx(replayed[key], rel=1e-6), (name, key)
    assert found["clock"]["saved_cost"] > 20 * found["clock"]["cost"]
    assert found["skills"]["saved_cost"] > 1.05 * found["skills"]["cost"]


@pytest.mark.parametrize("view", [["stats", "--context"], ["stats", "--dearest"], ["sections"]])
def test_more_parts_need_no_more_replays(view, monkeypatch):
    made, make = [], Timeline.__init__
    monkeypatch.setattr(Timeline, "__init__", lambda *given: made.append(1) or make(*given))
    counts = []
    for parts in (3, 30):
        session = Builder()
        session.system({f"part_{number}": prose(30) for number in range(parts)})
        session.user()
        for number in range(parts):
            session.tool(f"tool_{number}", {}, prose(50))
        made.clear()
        assert len(rows(*view, session.write())) >= parts - 1
        counts.append(len(made))
    assert counts[0] == counts[1] > 0
