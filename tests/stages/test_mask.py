import pytest

from tests.build import Builder, prose
from tests.cli import pipe, rows
from tests.simulate import entries, prompt, replies

EAGER = ["--mask-keep", 2, "--mask-trigger", 10_000, "--mask-min-free", 5000]


def long_run(results=12, tools=("bash",)):
    session = Builder()
    session.user()
    for number in range(results):
        session.tool(tools[number % len(tools)], {}, prose(2000, number))
    return session


def masked(session, *options):
    """The line of each masked result, and the staged session."""
    session.reply()
    staged = pipe(session.write(), ["mask", *options])
    return [
        session.line_of(entry["targetId"])
        for entry in entries(staged)
        if entry["type"] == "context_edit"
    ], staged


def test_old_results_are_masked_in_batches_and_each_batch_breaks_the_cache():
    lines, staged = masked(long_run(), *EAGER)
    assert lines == [4, 6, 8, 10, 12, 14, 16, 18, 20]
    usage = replies(staged)
    breaks = [
        number
        for number in range(1, len(usage))
        if usage[number]["cacheRead"] < prompt(usage[number - 1])
    ]
    assert breaks == [5, 8, 11]
    assert usage[5]["cacheRead"] == pytest.approx(2000, abs=20)
    assert prompt(usage[5]) == pytest.approx(2000 + 2 * 2000, abs=150)


def test_the_defaults_leave_a_small_session_alone():
    assert masked(long_run())[0] == []


def test_the_trigger_and_the_least_freed():
    assert masked(long_run(), *EAGER, "--mask-trigger", 25_000)[0] == list(range(4, 24, 2))
    assert masked(long_run(), *EAGER, "--mask-min-free", 25_000)[0] == []


def test_exempt_tools():
    assert masked(long_run(tools=("read", "bash")), *EAGER, "--mask-exempt", "read")[0] == [
        6,
        10,
        14,
    ]


def test_a_result_is_never_masked_before_the_model_has_seen_it():
    assert masked(long_run(3), "--mask-keep", 0, "--mask-trigger", 0, "--mask-min-free", 0)[0] == [
        4,
        6,
    ]


def test_masking_only_when_cold_breaks_no_cache():
    assert masked(long_run(), *EAGER, "--mask-when-cold")[0] == []
    session = long_run()
    session.now, session.cached = session.now + 900, 0
    assert len(masked(session, *EAGER, "--mask-when-cold")[0]) == 10


def test_masking_can_cost_more_than_it_saves():
    masked(long_run(5), *EAGER, "--mask-min-free", 1000, "--mask-keep", 4)
    (row,) = rows(
        "savings",
        stdin=pipe("session.jsonl", ["mask", *EAGER, "--mask-min-free", 1000, "--mask-keep", 4]),
    )
    assert row["name"] == "mask"
    assert row["saved_tokens"] > 0 > row["saved_cost"]
