import pytest

from tests.build import Builder, prose, usage
from tests.cli import document, pipe, rows, run
from tests.simulate import entries

WINDOW = ["--window", 100_000, "--summary-tokens", 500]


def growing(turns=10, tokens=10_000):
    session = Builder()
    for _ in range(turns):
        session.turn(2, tokens // 2)
    return session


def reasons(session, *options):
    return [row["reason"] for row in rows("replay", session.write(), *WINDOW, *options)]


def test_dp_waits_for_the_check_threshold_and_then_sees_its_own_compaction():
    found = rows("replay", growing().write(), *WINDOW)
    assert [row["reason"] for row in found] == ["below-threshold"] * 5 + ["benefit"] + [
        "below-threshold"
    ] * 4
    assert found[6]["context_tokens"] < 25_000 < 60_000 < found[5]["context_tokens"]


def test_the_formula():
    row = rows("replay", growing().write(), *WINDOW)[5]
    total, keep, history = row["total_tokens"], row["keep_tokens"], row["history_tokens"]
    average = document("replay", "session.jsonl", *WINDOW, "--explain", 6)["statistics"][
        "average_tokens"
    ]
    terms = {
        "future_savings": 11 * 0.3 * history,  # 4 turns of 3 requests to come
        "cache_invalidation": (500 + keep) * 2.7,
        "summary_request": 0.3 * (5000 + history) + 210 + 7500,
        "information_loss": 0.03 * 0.2 * 12 * average * 3,
        "quality_gain": 0.6 * ((5000 + total) ** 2 - (5000 + keep) ** 2) / 100_000,
    }
    assert {name: row[name] * 1e6 for name in terms} == pytest.approx(terms)
    gains = terms.pop("future_savings") + terms.pop("quality_gain")
    assert row["net_benefit"] * 1e6 == pytest.approx(gains - sum(terms.values()))


def test_dp_declines_then_debounces_then_is_forced():
    session = growing(6)
    session.turn(1, 100)
    for _ in range(3):
        session.turn(2, 5000)
    assert reasons(session, "--dp-beta", 100)[5:] == [
        "no-benefit",
        "debounced",
        "no-benefit",
        "no-benefit",
        "forced",
    ]


def test_dp_needs_a_reply_to_know_the_usage_after_compacting():
    session = growing(6)
    session.user()
    session.reply(stop="aborted")
    assert reasons(session)[5:] == ["benefit", "usage-unknown"]


def test_dp_needs_a_candidate_and_something_for_pi_to_cut():
    session = Builder(head=70_000)
    session.user()
    session.reply()
    assert reasons(session) == ["no-candidate"]
    assert reasons(growing(6), "--keep-recent-tokens", 90_000)[-1] == "nothing-to-cut"


def test_dp_does_not_look_inside_a_run():
    session = Builder()
    session.turn(12, 10_000)
    report = document("replay", session.write(), *WINDOW)
    assert [row["overflows"] for row in report["rows"]] == [3]
    assert "3 requests would have overflowed" in report["verdict"]


def test_cutting_at_user_messages():
    session = Builder()
    for _ in range(10):
        session.turn(4, 2500)
    for options, role in (([], "assistant"), (["--cut-at", "user"], "user")):
        (row,) = [
            row for row in rows("replay", session.write(), *WINDOW, *options) if row["cut_line"]
        ]
        assert session.entries[row["cut_line"] - 2]["message"]["role"] == role
        assert row["split_turn"] == (role == "assistant")


def test_the_newest_cut_is_the_best_only_when_the_formula_says_so():
    options = [
        "--explain",
        6,
        "--dp-e-fixed",
        1,
        "--dp-l",
        1,
        "--dp-p-input",
        0.1,
        "--dp-quality-penalty",
        0,
    ]
    report = document("replay", growing().write(), *WINDOW, *options)
    assert report["rows"][0]["first_kept_line"] == report["candidates"][0]["first_kept_line"] == 2


def test_pi_compacts_inside_a_run_and_keeps_its_budget_or_less():
    session = Builder()
    session.turn(12, 10_000)
    found = rows(
        "replay", session.write(), *WINDOW, "--policy", "pi", "--keep-recent-tokens", 25_000
    )
    assert [(row["decision"], row["reason"], row["in_run"]) for row in found] == [
        ("compact", "threshold", True),
        ("skip", "below-threshold", False),
    ]
    assert found[0]["kept_tokens"] == pytest.approx(20_000, abs=50)


def test_pi_compacts_when_a_prompt_would_overflow():
    session = growing(8)
    session.user(prose(19_000))
    session.reply()
    assert reasons(session, "--policy", "pi")[-2:] == ["overflow", "below-threshold"]


def recorded_compaction():
    session = growing(5)
    kept = session.turn()
    session.compaction(kept, usage=usage(9000, 500))
    session.turn()
    return session


def test_none_and_recorded():
    path = recorded_compaction().write()
    recorded, none = (rows("replay", path, "--policy", policy) for policy in ("recorded", "none"))
    assert [row["decision"] for row in recorded] == ["skip"] * 5 + ["compact", "skip"]
    assert recorded[-1]["running_cost"] == recorded[-1]["running_recorded_cost"]
    assert {row["decision"] for row in none} == {"skip"}
    assert none[-1]["context_tokens"] == pytest.approx(none[-2]["context_tokens"] + 1000, abs=60)
    assert "compaction" not in [
        entry["type"] for entry in entries(pipe(path, ["compact", "--policy", "none"]))
    ]


def test_a_policy_that_really_ran_saves_nothing_more():
    session = growing(6)
    cut = rows("replay", session.write(), "--window", 100_000)[-1]["cut_line"]
    session.compaction(session.entries[cut - 2]["id"], fromHook=True, usage=usage(9000, 500))
    session.turn(8, 100)
    (row,) = rows("savings", session.write(), "--window", 100_000, "--no-sift", "--no-slim")
    assert (row["saved_tokens"], row["saved_cost"]) == (0, 0)
    assert row["achieved_cost"] > 0


def test_whether_a_compaction_paid():
    (paid,) = [row for row in rows("replay", growing().write(), *WINDOW) if row["cut_line"]]
    assert (
        paid["paid_off"],
        paid["paid_after_requests"],
        paid["requests_after"],
        paid["expected_requests"],
    ) == (True, 5, 12, 12)
    last = rows("replay", growing(6).write(), *WINDOW)[-1]
    assert (last["decision"], last["paid_off"], last["requests_after"]) == ("compact", False, 0)


def test_explain():
    path = growing().write()
    shown = run("replay", path, *WINDOW, "--explain", 6).out
    for text in (
        "future savings",
        "quality gain",
        "expected requests (N)",
        "DP_CHECK_THRESHOLD",
        "best cuts",
        "says compact",
    ):
        assert text in " ".join(shown.split())
    refused = run("replay", path, "--explain", 11)
    assert (refused.status, refused.err) == (2, "error: --explain 11: this session has 10 turns\n")
