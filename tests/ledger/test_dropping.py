"""What DP drops, wipes and cancels, and the charge for it."""

import pytest

from siftkit.engine.ledger.loss import FULL
from tests.build import Builder, prose
from tests.simulate import simulation

RULE = "limit = parcel_weight_limit(depot) * SAFETY_MARGIN + extra"
SIZES = {"window": 100_000, "summary_tokens": 500}


def short_turns(rule_in):
    """Twenty turns of 10,000 tokens. DP compacts after the sixth, and keeps that one."""
    session = Builder()
    for number in range(20):
        session.user(f"Keep this as it is:\n{RULE}" if number == rule_in else "Please go on.")
        session.tool("bash", {"command": "make"}, prose(10_000, number))
        session.reply()
    session.user()
    session.tool("write", {"path": "a.py", "content": RULE}, "Done.")
    session.reply()
    return session


def long_run(calls, turns_before=0):
    session = Builder()
    for _ in range(turns_before):
        session.turn(1, 10_000)
    session.turn(calls, 3000)
    return session


def replayed(session, **values):
    model = simulation(session.data(), **SIZES, **values)
    return model.replay(model.scenario, FULL)


def test_dp_drops_what_its_previous_compaction_kept():
    run = replayed(short_turns(0), policy="dp")
    first, second, *_ = run.compactions
    assert (first.dropped_prompts, first.dropped_tokens) == (0, 0)
    tail = run.ledger.steps[first.first_kept : first.after + 1]
    assert second.dropped_prompts == sum(step.kind == "user" for step in tail) == 1
    assert second.dropped_tokens == round(sum(step.size.tokens for step in tail)) > 10_000


def test_pi_alone_destroys_nothing():
    run = replayed(short_turns(5), policy="pi", compact_at=60_000)
    assert len(run.compactions) > 2
    assert not any(each.dropped_tokens or each.wiped_summary for each in run.compactions)
    assert (run.cancelled, run.rereads) == ([], [])


@pytest.mark.parametrize(("turn", "fetched"), [(5, [20]), (2, []), (19, [])])
def test_a_users_words_are_charged_only_where_they_were_dropped(turn, fetched):
    assert [each.message for each in replayed(short_turns(turn), policy="dp").rereads] == fetched


def test_dp_cancels_pis_compaction_in_a_first_long_run():
    run = replayed(long_run(25), policy="dp+pi", compact_at=30_000, dp_quality_penalty=0)
    assert not run.compactions
    assert len(run.cancelled) == (run.peak > 30_000).sum() + 1  # also when the run ends


def test_a_split_turn_with_no_new_history_wipes_the_summary_before_it():
    run = replayed(long_run(70, turns_before=6), policy="dp+pi")
    assert [each.wiped_summary for each in run.compactions[:2]] == [False, True]
