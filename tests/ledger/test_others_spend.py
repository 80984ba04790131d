"""What subagents and extensions spend is billed once, however it is recorded and read."""

import json
from pathlib import Path

import pytest

from tests.build import START, Builder, usage
from tests.cli import document, pipe, rows, run

PARENT = "2026-09-21T14-13-20-000Z_780c4b16-a510-59fa-62b2-bbd1c38dbe31.jsonl"
BUCKETS = ("input", "output", "cacheRead", "cacheWrite")


def replies(session):
    return [each["message"] for each in session.entries if "model" in each.get("message", {})]


def summed(usages):
    usages = list(usages)
    return usage(*(sum(each[name] for each in usages) for name in BUCKETS))


def spent(*sessions):
    return summed(reply["usage"] for session in sessions for reply in replies(session))


def cost(*sessions):
    return spent(*sessions)["cost"]["total"]


def child_of(parent, results=2, name="child"):
    child = Builder(name, start=parent.now + 1, head=3000 + 7 * results)
    child.header["parentSession"] = f"/home/dev/.pi/agent/sessions/--project--/{PARENT}"
    child.turn(results)
    return child


def calling():
    parent = Builder("parent")
    parent.user()
    parent.reply(calls=[("Agent", {})])
    return parent


def report(parent, reported, *children):
    parent.now = max([parent.now, *(each.now for each in children)])
    parent.result("Found.", usage=reported, details={"agentId": "a", "subagentType": "Explore"})
    parent.reply()


def saved(parent, *others):
    Path("s").mkdir()
    if parent:
        parent.write(f"s/{PARENT}")
    for number, other in enumerate(others):
        other.write(f"s/2026-09-22T00-00-0{number}-000Z.jsonl")
    return "s"


def fork_of(session, entries=None):
    fork = Builder("fork", start=session.now + 100)
    fork.header["parentSession"] = PARENT
    fork.entries = json.loads(json.dumps(session.entries[:entries]))
    fork.leaf = fork.entries[-1]["id"]
    return fork


def assert_bill(path, right):
    """The same in every command, from the cache, through the pipe and when redacted."""
    right = pytest.approx(right, abs=1e-9)
    for _ in range(2):
        assert document("stats", path)["total"]["cost"] == right
    for command in ("savings", "replay"):
        assert document(command, path)["total"]["bill"] == right
    for stage in ("sift", "redact"):
        data = pipe(path, [stage])
        assert document("stats", stdin=data)["total"]["cost"] == right
        assert document("savings", stdin=data)["total"]["bill"] == right
    for margin, status in ((1e-6, 0), (-1e-6, 1)):
        assert run("check", path, "--max-total-cost", right.expected + margin).status == status


@pytest.mark.parametrize("has_parent, has_child", [(True, True), (True, False), (False, True)])
def test_a_child_that_only_names_its_parent(has_parent, has_child):
    child = child_of(parent := calling())
    report(parent, spent(child), child)
    folder = saved(has_parent and parent, *[child] * has_child)
    assert_bill(folder, cost(child) + has_parent * cost(parent))
    subagents = document("stats", folder)["total"]["subagent_cost"]
    assert subagents == pytest.approx(cost(child) * has_parent)


@pytest.mark.parametrize("files", [0, 1, 2, 3])
def test_several_children_in_one_result(files):
    parent = calling()
    children = [child_of(parent, results, f"child-{results}") for results in (1, 2, 4)]
    report(parent, spent(*children), *children)
    folder = saved(parent, *children[:files])
    assert_bill(folder, cost(parent, *children))
    assert document("stats", folder)["total"]["subagent_cost"] == pytest.approx(cost(*children))


def test_two_children_that_spent_the_same_of_which_one_has_a_file():
    first = child_of(parent := calling())
    report(parent, spent(first), first)
    parent.reply(calls=[("Agent", {})])
    report(parent, spent(first), first)
    assert_bill(saved(parent, first), cost(parent, first, first))


@pytest.mark.parametrize("is_cumulative", [False, True])
def test_a_resumed_child(is_cumulative):
    child = child_of(parent := calling())
    report(parent, spent(child), child)
    parent.reply(calls=[("Agent", {})])
    child.now, before = parent.now, len(replies(child))
    child.turn(3)
    later = summed(each["usage"] for each in replies(child)[0 if is_cumulative else before :])
    report(parent, later, child)
    child.turn(1)  # which the parent never heard of
    assert_bill(saved(parent, child), cost(parent, child))


def test_children_in_the_background_are_reported_by_a_later_call():
    parent = calling()
    children = [child_of(parent, results, f"child-{results}") for results in (1, 3)]
    parent.result("Started.")
    parent.now += 500
    parent.reply(calls=[("get_subagent_result", {})])
    report(parent, spent(*children))
    assert_bill(saved(parent, *children), cost(parent, *children))


def test_a_child_that_starts_from_a_copy_of_its_parent():
    parent = calling()
    child = fork_of(parent)
    child.turn(2)
    own = summed(each["usage"] for each in replies(child)[1:])
    report(parent, own, child)
    assert_bill(saved(parent, child), cost(parent) + own["cost"]["total"])


def test_a_fork_of_the_parent_adds_nothing():
    child = child_of(parent := calling())
    report(parent, spent(child), child)
    assert_bill(saved(parent, child, fork_of(parent)), cost(parent, child))


def test_a_tools_own_usage_is_not_that_of_a_later_session():
    parent = calling()
    parent.result("Searched.", usage=(search := usage(90_000, 9000, 90_000, 90_000)))
    later = child_of(parent)
    assert_bill(saved(parent, later), cost(parent, later) + search["cost"]["total"])


def test_the_days_add_up_when_a_child_is_reported_after_midnight():
    parent = calling()
    child = child_of(parent)
    parent.now += 5 * 86_400
    report(parent, spent(child))
    folder, day = saved(parent, child), "2026-09-24"
    parts = [document("stats", folder, end, day)["total"]["cost"] for end in ("--since", "--until")]
    assert parts[0] == pytest.approx(replies(parent)[-1]["usage"]["cost"]["total"])
    assert sum(parts) == pytest.approx(cost(parent, child))


@pytest.mark.parametrize("holds_aggregate", [False, True])
@pytest.mark.parametrize("files", [0, 1, 2])
@pytest.mark.parametrize("by_request", [False, True])
def test_spend_attributed_to_a_reply(holds_aggregate, files, by_request):
    parent = calling()
    target, (reply,) = parent.leaf, replies(parent)
    children = [child_of(parent, results, f"child-{results}") for results in (1, 3)]
    parent.now, aggregate = children[-1].now, reply["usage"]
    for child in children:
        for part in [each["usage"] for each in replies(child)] if by_request else [spent(child)]:
            aggregate = summed([aggregate, part])
            fields = {"targetId": target, "childUsage": part, "aggregateUsage": aggregate}
            parent.add("child_usage_attributed", **fields)
    parent.result("Found.")
    parent.reply()
    right, prompts = cost(parent, *children), parent.prompt
    if holds_aggregate:
        reply["usage"] = aggregate
    folder = saved(parent, *children[:files])
    assert_bill(folder, right)
    assert document("stats", folder)["total"]["subagent_cost"] == pytest.approx(cost(*children))
    assert rows("stats", "--by-turn", f"s/{PARENT}")[0]["context_tokens"] < prompts
    pis_sum = document("stats", f"s/{PARENT}")["total"]["recorded_cost"]
    assert pis_sum == pytest.approx(cost(parent))


def pruned(session, calls, dollars):
    tokens = {"totalInputTokens": round(1e5 * dollars), "totalOutputTokens": 300 * calls}
    data = tokens | {"totalCost": dollars, "callCount": calls}
    return session.add("custom", customType="context-prune-stats", data=data)


@pytest.mark.parametrize(
    "totals, right",
    [
        ([(1, 0.1), (2, 0.3), (3, 0.4)], 0.4),
        ([(1, 0.1), (2, 0.3), (2, 0.3)], 0.3),
        ([(1, 0.1), (2, 0.3), (1, 0.2), (2, 0.5)], 0.8),
        ([(1, 0.1), (2, 0.2), (1, 0.7)], 0.9),
        ([(1, 0.1), (1, 0.2)], 0.3),
        ([(0, 0.0), (1, 0.2)], 0.2),
    ],
)
def test_a_pruners_running_totals(totals, right):
    session = Builder()
    for calls, dollars in totals:
        session.turn()
        pruned(session, calls, dollars)
    assert_bill(session.write(), cost(session) + right)
    assert document("stats", "session.jsonl")["total"]["recorded_cost"] == pytest.approx(
        cost(session)
    )


@pytest.mark.parametrize("calls, dollars, right", [(2, 0.35, 0.55), (3, 0.45, 0.45)])
def test_a_pruner_on_another_branch_and_in_a_fork_of_it(calls, dollars, right):
    session = Builder()
    session.turn()
    first = pruned(session, 1, 0.1)
    left = pruned(session, 2, 0.3)
    session.go_to(first)
    pruned(session, calls, dollars)
    fork = fork_of(session)
    fork.entries = [each for each in fork.entries if each["id"] != left]
    assert_bill(saved(session, fork), cost(session) + right)


def test_a_pruner_is_billed_on_the_day_of_each_request():
    session = Builder(start=START)
    session.turn()
    pruned(session, 1, 0.1)
    session.now += 5 * 86_400
    pruned(session, 2, 0.3)
    total = document("stats", session.write(), "--since", "2026-09-24")["total"]
    assert total["cost"] == pytest.approx(0.2)


@pytest.mark.parametrize("odd", [None, "text", [], -1, {"input": "x", "cost": []}, 1e300])
def test_odd_fields_are_passed_over(odd):
    session = Builder()
    session.turn()
    replies(session)[0]["usage"]["contextUsage"] = {"promptTokens": odd, "totalTokens": odd}
    session.add("child_usage_attributed", targetId=odd, childUsage=odd, aggregateUsage=odd)
    for data in (odd, dict.fromkeys(["totalInputTokens", "totalCost", "modelId"], odd)):
        session.add("custom", customType="context-prune-stats", data=data)
        session.add("custom", customType="model-snapshot", data=data)
    assert_bill(session.write(), cost(session))


def test_replies_take_the_model_last_named_on_their_branch():
    session = Builder()
    for model in ("claude-sonnet-4-6", "claude-haiku-4-5"):
        data = {"provider": "anthropic", "modelId": model}
        session.add("custom", customType="model-snapshot", data=data)
        session.turn(0)
    session.go_to(session.entries[2]["id"])
    session.turn(0)
    for reply in replies(session):
        del reply["model"], reply["provider"]
    found = {row["model"]: row["requests"] for row in rows("stats", "--by-model", session.write())}
    assert found == {"anthropic/claude-sonnet-4-6": 2, "anthropic/claude-haiku-4-5": 1}


def summed_by_turn():
    session = Builder(head=30_000, provider="anthropic", model="claude-sonnet-4-5")
    for _ in range(4):
        session.turn(0)
        reply = replies(session)[-1]
        prompt = reply["usage"]["totalTokens"] - reply["usage"]["output"]
        context = {"promptTokens": prompt, "totalTokens": reply["usage"]["totalTokens"]}
        earlier = usage(0, 2000, 19 * prompt)
        reply["usage"] = summed([reply["usage"], earlier]) | {"contextUsage": context}
    return session, prompt


def test_usage_summed_over_a_turn_is_billed_whole_but_is_not_the_context():
    session, prompt = summed_by_turn()
    assert_bill(path := session.write(), cost(session))
    for data in (session.data(), pipe(path, ["redact"])):
        assert rows("stats", "--by-turn", stdin=data)[-1]["context_tokens"] == prompt
        replayed = document("replay", "--policy", "pi", "--compact-at", "100k", stdin=data)
        assert replayed["total"]["compactions"] == 0
        assert replayed["total"]["cost"] == pytest.approx(cost(session))
    assert run("check", path, "--window", "200k", "--max-context-percent", 20).status == 0


def counted_twice(results):
    session = Builder(head=6000)
    session.turn(results)
    true = 0
    for reply in replies(session):
        output, read, fresh = (reply["usage"][name] for name in BUCKETS[1:])
        true += usage(fresh, output, read)["cost"]["total"]
        reply["usage"] = usage(fresh + read, output, read)
    return session, true


@pytest.mark.parametrize("results", [3, 20])
def test_input_that_holds_the_cached_tokens(results):
    session, true = counted_twice(results)
    assert_bill(path := session.write(), cost(session))
    for data in (session.data(), pipe(path, ["redact"])):
        assert document("stats", stdin=data)["total"]["cache_misses"] == 0
        for command in ("stats", "savings"):
            said = run(command, stdin=data).err
            assert (
                f"warning: The recorded ${cost(session):.2f} is probably ${true:.2f}"[:-1] in said
            )


def test_a_cache_that_holds_only_the_system_prompt_still_misses():
    session = Builder(head=6000)
    session.user("word " * 4800)
    for _ in range(8):
        session.user()
        session.reply()
    for reply in replies(session):
        reply["usage"] = usage(reply["usage"]["totalTokens"] - 6000, 1, 6000)
    found = document("stats", session.write())
    assert (found["total"]["cache_misses"], found["notes"]) == (7, [])
