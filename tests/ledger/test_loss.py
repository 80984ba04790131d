"""The one rule of loss, for summaries, masks and rewritten results alike."""

import pytest

from siftkit.engine.ledger.cache_rules import CacheRule
from siftkit.engine.ledger.loss import CALL_TOKENS, DOUBLED, EDITS_ONLY, FULL
from tests.build import Builder, prose
from tests.cli import document, rows
from tests.generate import session_tree
from tests.shared import SHARED, needs_shared
from tests.simulate import scenario, simulation

LINE = "limit = parcel_weight_limit(depot) * SAFETY_MARGIN + extra"
OTHER = "route = cheapest_route_between(depot, customer) or fallback"
COMPACTS = {"policy": "pi", "compact_at": 9000, "keep_recent_tokens": 2500, "summary_tokens": 100}
MASKS = {"mask": True, "mask_keep": 1, "mask_trigger": 0, "mask_min_free": 0}
SMALL = ["--window", 30_000, "--keep-recent-tokens", 2000, "--reserve-tokens", 8000]
MASKING = ["--mask", "--mask-keep", 2, "--mask-trigger", 4000, "--mask-min-free", 1000]


def having_read(*texts, prompt="Please go on."):
    session = Builder()
    session.user(prompt)
    for number, text in enumerate(texts):
        session.tool("read", {"path": f"{number}.py"}, f"{prose(500, number)}\n{text}\n")
    session.reply()
    return session


def later(session, tool, arguments):
    """The call comes once all that went before has been summarised or masked."""
    session.turn(5, 2000)
    session.user()
    session.tool(tool, arguments, "Done.")
    session.reply()
    return session


def edit(*lines):
    return {"path": "a.py", "oldText": "\n".join(lines), "newText": ""}


def read_again(session, charge=FULL, **values):
    model = simulation(session.data(), **values)
    return [each.message for each in model.replay(model.scenario, charge).rereads]


@pytest.mark.parametrize("values", [COMPACTS, MASKS], ids=["summary", "mask"])
@pytest.mark.parametrize(
    ("tool", "arguments", "is_edit"),
    [
        ("edit", edit(LINE), True),
        ("edit", edit("parcel_weight_limit(depot) * SAFETY"), True),
        ("write", {"path": "b.py", "content": LINE}, False),
        ("bash", {"command": "grep -r parcel_weight_limit ."}, False),
    ],
)
def test_each_kind_of_evidence_is_charged(values, tool, arguments, is_edit):
    session = later(having_read(LINE), tool, arguments)
    assert read_again(session, **values) == [2]
    assert read_again(session, EDITS_ONLY, **values) == [2] * is_edit
    assert read_again(session) == []


def test_the_newest_holder_is_read_again():
    assert read_again(later(having_read(LINE, LINE), "edit", edit(LINE)), **COMPACTS) == [4]


def test_what_a_user_wrote_is_never_lost():
    session = later(having_read(LINE, prompt=f"Fix this:\n{LINE}"), "edit", edit(LINE))
    assert read_again(session, **COMPACTS) == []


def test_a_path_that_was_given_to_a_tool_is_never_lost():
    session = having_read("see depot_rules.py")
    session.user()
    session.tool("read", {"path": "depot_rules.py"}, "pass")
    session.reply()
    assert read_again(later(session, "bash", {"command": "wc depot_rules.py"}), **COMPACTS) == []


def test_only_an_edit_can_lose_what_the_model_wrote():
    def having_written():
        session = Builder()
        session.user()
        session.tool("write", {"path": "a.py", "content": LINE}, "Written.")
        session.reply()
        return session

    assert read_again(later(having_written(), "edit", edit(LINE)), **COMPACTS) == [1]
    assert read_again(later(having_written(), "write", {"content": LINE}), **COMPACTS) == []


def test_a_recorded_compaction_costs_nothing_more():
    session = having_read(LINE)
    session.compaction(session.turn())
    assert read_again(later(session, "edit", edit(LINE)), **COMPACTS) == []


def test_re_reads_before_one_reply_share_one_request():
    model = simulation(later(having_read(LINE, OTHER), "edit", edit(LINE, OTHER)).data(), **MASKS)
    run = model.replay(model.scenario, FULL)
    (request,) = run.reread_cost.nonzero()[0]
    added = sum(model.trace.steps[at].size.tokens + CALL_TOKENS for at in (2, 4))
    expected = run.priced.prompt[request] * 0.3e-6 + added * 3.75e-6 + 2 * CALL_TOKENS * 15e-6
    assert run.reread_cost[request] == pytest.approx(expected, abs=4e-6)
    doubled = model.replay(model.scenario, DOUBLED).reread_cost[request]
    assert doubled == pytest.approx(2 * expected, abs=1e-5)


def test_a_re_read_stays_and_is_charged_again_only_once_it_has_left():
    session = later(having_read(f"{LINE}\n{OTHER}"), "edit", edit(LINE))
    session.user()
    session.tool("edit", edit(OTHER), "Done.")
    assert read_again(session, **COMPACTS) == [2]
    session = later(later(having_read(f"{LINE}\n{OTHER}"), "edit", edit(LINE)), "edit", edit(OTHER))
    assert read_again(session, **COMPACTS) == [2, 2]


def test_re_reads_count_towards_the_threshold_and_the_trigger():
    session = Builder()
    session.user()
    session.tool("read", {"path": "a.py"}, f"{prose(5000)}\n{LINE}")
    session.turn(1, 3000)
    session.user()
    session.tool("edit", edit(LINE), prose(200))
    session.turn(2, 100)
    compacting = simulation(session.data(), **COMPACTS)
    counts = [
        len(compacting.replay(compacting.scenario, each).compactions) for each in (None, FULL)
    ]
    assert counts == [1, 2]
    masking = simulation(session.data(), **MASKS | {"mask_trigger": 9000})
    assert [len(masking.replay(masking.scenario, each).edits) for each in (None, FULL)] == [1, 2]


def test_the_masks_trigger_sees_the_prompt_under_the_policy():
    session = Builder()
    for _ in range(8):
        session.turn(2, 2000)
    values = MASKS | {"mask_trigger": 12_000}
    model = simulation(session.data(), **values)
    assert model.replay(scenario(**values)).edits
    assert not model.replay(scenario(**values | COMPACTS)).edits


def test_diff_shows_what_a_summary_or_a_mask_would_lose():
    path = later(having_read(LINE), "edit", edit(LINE)).write()
    for options, outcome in (
        (["--compact-at", 9000, "--keep-recent-tokens", 2500], "summarised"),
        (["--mask", "--mask-keep", 1, "--mask-trigger", 0, "--mask-min-free", 0], "masked"),
    ):
        (row,) = rows("diff", path, "--riskiest", 3, *options)
        assert (row["line"], row["outcome"], row["risky_edits"]) == (4, outcome, 1)
        assert f"! {LINE}" in row["diff"].split("\n")


@pytest.mark.parametrize("seed", range(30))
def test_no_saving_grows_by_its_loss(seed):
    path = session_tree(seed, turns=24).write()
    options = [*SMALL, "--policy", ("dp", "pi", "dp+pi")[seed % 3], *MASKING * (seed % 2)]
    found = [document(command, path, *options)["total"] for command in ("savings", "replay")]
    for by in ("session", "model", "day", "tool", "kind"):
        found += rows("savings", path, f"--by-{by}", *options)
    found += rows("compare", path, "--no-best-cost", *SMALL)
    for row in found:
        assert row["saved_cost_after_retrievals"] <= row["saved_cost_after_edit_retrievals"] + 1e-9
        assert row["saved_cost_after_edit_retrievals"] <= row["saved_cost"] + 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_a_tool_loses_money_just_when_it_is_past_its_break_even_rate(seed):
    for row in rows("savings", session_tree(seed, turns=30).write(), "--by-tool"):
        if row["break_even_rate"] is not None:
            is_past = row["retrieval_rate"] > row["break_even_rate"]
            assert is_past == (row["saved_cost_after_retrievals"] < 0)


@needs_shared
def test_the_real_sessions_lose_what_the_specification_says(monkeypatch):
    monkeypatch.setattr("siftkit.engine.ledger.ledger.RULES", {"": CacheRule()})
    table = (SHARED / "spec/loss.md").read_text().split("with the charge doubled |")[1]
    expected = [line.split("|")[2:5] for line in table.split("\n")[2:6]]
    models = [simulation(path.read_bytes()) for path in SHARED.glob("sessions/real/*.jsonl")]
    scenarios = [
        scenario(policy="dp"),
        scenario(policy="pi", compact_at=100_000),
        scenario(policy="pi", compact_at=120_000),
        scenario(mask=True, mask_trigger=100_000),
    ]
    for each, figures in zip(scenarios, expected, strict=True):
        for charge, figure, slack in zip((None, FULL, DOUBLED), figures, (0.01, 1, 3), strict=True):
            saved = sum(
                (model.recorded.costs - model.costs(each, charge)).sum() for model in models
            )
            assert saved == pytest.approx(float(figure), abs=slack)
