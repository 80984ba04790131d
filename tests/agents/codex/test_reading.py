"""Each request of Codex's is billed once, whatever the file's version, ancestry or damage."""

import gzip
import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftkit.history.reading import sessions_in
from siftkit.session import limits
from siftkit.session.find import Source
from tests.agents.codex.rollouts import (
    SAMPLE,
    answer,
    call,
    count,
    event,
    item,
    message,
    meta,
    output,
    read,
    record,
    rollout,
    saved,
    total,
    turn,
    uuid7,
)
from tests.cli import rows, run
from tests.input import mutations

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ONE_TURN = [meta(), *turn(), *answer(1000)]


def prompts(session):
    return [each.usage.prompt for each in session.entries if each.usage and not each.is_copy]


def test_cached_tokens_are_taken_out_of_the_input():
    found = total("stats", stdin=rollout(meta(), turn(), answer(1000, cached=600)))
    assert found["cost"] == pytest.approx((400 * 8 + 600 * 0.4 + 10 * 40) / 1e6)


@pytest.mark.parametrize(("model", "factor"), [("gpt-6.3-astra", 2), ("gpt-5.5", 2.5)])
def test_priority_service_costs_more_until_it_is_turned_off(model, factor):
    def cost(*tiers):
        lines = [meta()]
        for at, tier in enumerate(tiers):
            lines.append(event("thread_settings_applied", thread_settings={"service_tier": tier}))
            lines += [*turn(model=model), message("assistant", "Yes."), record(900, 0, 9, f"r{at}")]
        return total("stats", stdin=rollout(lines))["cost"]

    assert cost("priority", None) == pytest.approx((factor + 1) * cost(None))


@pytest.mark.parametrize(
    ("provider", "model"), [("openai", "codex-auto-review"), ("pc", "gpt-oss")]
)
def test_a_model_without_a_price_is_named(provider, model):
    data = rollout(meta(model_provider=provider), turn(model=model), answer(1000))
    assert total("stats", stdin=data)["unpriced_tokens"] == 1010
    result = run("stats", stdin=data)
    assert model in result.out + result.err


@given(
    st.lists(
        st.tuples(st.integers(1, 10**5), st.booleans(), st.booleans()), min_size=1, max_size=8
    ),
    st.integers(0, 8),
)
def test_each_request_counts_once_when_an_old_file_goes_on_in_a_new_version(requests, first_new):
    lines, running = [meta(), *turn(), event("token_count", info=None)], 0
    for at, (prompt, counted_late, repeated) in enumerate(requests):
        running += prompt
        own, result = count(prompt, running), output(call_id=str(at))
        lines.append(call(call_id=str(at)))
        if at >= first_new:
            lines += [record(prompt, response=str(at)), event("unknown")] * (1 + repeated)
        lines += [result, own] if counted_late else [own, result]
        lines += [own, count(0, running + 1)] * repeated
    session = read(rollout(lines))
    assert prompts(session) == [prompt for prompt, _, _ in requests]
    assert [each.kind for each in session.entries[2:]] == ["reply", "result"] * len(requests)
    assert not session.problems


def test_an_older_fork_does_not_pay_for_the_counts_that_it_copied():
    parent = [meta(), *turn(), message("assistant", "Yes."), count(1000, 1000)]
    own = [*turn(seconds=61), message("assistant", "No."), count(1100, 2100)]
    assert prompts(read(rollout(meta(60, forked_from_id=uuid7(0)), parent, own))) == [1100]


def test_an_older_local_summary_is_billed_as_the_compaction():
    summary = [message("assistant", "So far."), count(1200, 2200)]
    compacted = "compacted", {"message": "Another model wrote: So far."}
    session = read(rollout(meta(), turn(), call(), output(), count(1000, 1000), summary, compacted))
    billed = [(each.kind, each.usage.prompt) for each in session.entries if each.usage]
    assert billed == [("reply", 1000), ("compaction", 1200)]


def test_turns_that_were_rolled_back_are_billed_but_leave_the_context():
    undone = [*turn("Wrong."), *answer(1100), event("thread_rolled_back", num_turns=1)]
    session = read(rollout(ONE_TURN, undone, turn("Right."), answer(1101)))
    assert prompts(session) == [1000, 1100, 1101]
    assert session.entries[session.entries[-2].parent].parent == 2


def forked(folder):
    base = {"thread_id": uuid7(0), "end_ordinal_exclusive": len(ONE_TURN)}
    lines = meta(60, forked_from_id=uuid7(0), history_base=base), turn(), answer(1050)
    return saved(rollout(*lines, first_ordinal=len(ONE_TURN), seconds=60), folder, seconds=60)


@pytest.mark.parametrize("folder", ["sessions/2026/09/21", "archived_sessions"])
def test_a_fork_takes_its_context_from_the_beginning_of_its_base(folder):
    saved(rollout(ONE_TURN, turn("Later."), answer(1100)), folder)
    fork = forked("sessions/2026/09/22")
    (session,) = sessions_in(Source(str(fork), True, 1))
    assert [each.usage.prompt for each in session.entries if each.usage] == [1000, 1050]
    assert total("stats", fork)["input_tokens"] == 1050
    assert total("stats", ".")["input_tokens"] == 3150


def test_a_fork_is_replayed_only_once_its_base_is_there():
    fork = forked(".")
    alone = run("replay", fork, "--policy", "auto")
    assert "middle" in alone.out + alone.err
    assert total("stats", fork)["input_tokens"] == 1050
    saved(rollout(ONE_TURN))
    joined = run("replay", fork, "--policy", "auto")
    assert joined.status == 0
    assert "middle" not in joined.out + joined.err


def test_a_fork_of_itself_is_still_billed():
    base = {"thread_id": uuid7(0), "end_ordinal_exclusive": 3}
    path = saved(rollout(meta(history_base=base), turn(), answer(1000)))
    assert total("stats", path)["input_tokens"] == 1000


def as_jq_writes(data, **layout):
    return "\n".join(json.dumps(json.loads(line), **layout) for line in data.splitlines()).encode()


SAVED_AS = {
    "gzip": gzip.compress,
    "zstd": zstd.compress,
    "windows": lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    "indented": lambda data: as_jq_writes(data, indent=2),
    "sorted": lambda data: as_jq_writes(data, sort_keys=True),
    "each line twice": lambda data: b"".join(2 * line for line in data.splitlines(True)),
    "twice": lambda data: data + data,
    "with new kinds": lambda data: data + rollout(("novel", {"type": 1}), item("novel")),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_gives_the_same_figures_however_it_was_saved(form):
    data, command = SAMPLE.read_bytes(), ("replay", "--policy", "auto", "--strict")
    changed, clean = (total(*command, stdin=each) for each in (SAVED_AS[form](data), data))
    for name in ("bill", "cost", "compactions", "replies_without_usage"):
        assert changed[name] == clean[name]


def test_a_packed_copy_beside_its_file_is_not_billed_again():
    path = saved(SAMPLE.read_bytes())
    path.with_suffix(".jsonl.zst").write_bytes(zstd.compress(path.read_bytes()))
    assert total("stats", ".")["cost"] == total("stats", path)["cost"]


def test_a_file_that_lost_its_first_line_is_billed_but_starts_midway():
    session = read(rollout(ONE_TURN)[40:])
    assert session.header.starts_midway
    assert prompts(session) == [1000]
    assert [problem.line for problem in session.problems] == [1]


def test_an_impossible_count_is_reported_and_the_rest_is_billed():
    session = read(rollout(meta(), turn(), message("assistant", "Yes."), record(1000, written=-5)))
    assert prompts(session) == [1000]
    assert "impossible output" in session.problems[0].message


@pytest.mark.parametrize("limit", ["MAX_LINES", "MAX_PROBLEMS", "MAX_LINE_BYTES"])
@pytest.mark.parametrize("damage_first", [False, True])
def test_input_past_a_limit_is_refused(limit, damage_first, monkeypatch):
    monkeypatch.setattr(limits, limit, 20)
    parts = [rollout(ONE_TURN), b"{torn\n" * 30]
    result = run("stats", stdin=b"".join(parts[::-1] if damage_first else parts))
    assert result.status == 2
    assert "limit" in result.err


@settings(max_examples=40, deadline=None)
@given(st.randoms(use_true_random=False), st.sampled_from(mutations.COMMANDS))
def test_no_change_of_values_breaks_a_command(random, command):
    compacted = "compacted", {"replacement_history": [message("user", "Go on.")[1]]}
    work = [call(cmd="ls"), record(1100), output(), count(1100, 2100), record(1200), compacted]
    lines = list(map(json.loads, rollout(ONE_TURN, turn(), work, answer(900)).splitlines()))
    mutations.survives(command, mutations.with_other_values(lines, random.randrange))


def test_sessions_are_narrowed_by_project_and_time():
    saved(rollout(ONE_TURN))
    later = 5 * 86_400
    saved(rollout(meta(later, cwd="/work/yard"), turn(), answer(2000), seconds=later), ".", later)
    for narrowing in (["--project", "yard"], ["--since", "2026-09-24"], ["--last"]):
        assert total("stats", ".", *narrowing)["input_tokens"] == 2000
    assert {row.get("agent") for row in rows("stats", ".")} >= {"codex"}
