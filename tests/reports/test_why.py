"""`stats --why` gives each dollar of the bill exactly one cause."""

import re
from decimal import Decimal

import pytest

import siftkit
from siftkit.reports.stats.why import causes_table
from siftkit.reports.words import dollars
from tests.build import PRICE, RATES, Builder, usage
from tests.cli import document, pipe, rows, run, spawn
from tests.generate import session_tree
from tests.report.pages import chart_data, html_of, text_of
from tests.shared import SAMPLES, SHARED, needs_shared, shared_files

# Dollars per million tokens are 3 for input, 15 for output, 0.3 to read the cache, 3.75 to write.
DEARER = {"input": 6.0, "output": 22.5, "cacheRead": 0.6, "cacheWrite": 7.5}


def session_of(*usages):
    session = Builder()
    session.user()
    for each in usages:
        session.reply(usage=each)
    return session


def split(*arguments, **options):
    found = rows("stats", "--why", *arguments, **options)
    return {row["cause"]: round(row["cost"], 9) for row in found if row["cost"]}


def said(*arguments):
    return document("stats", *arguments)["verdict"]


def plain_session():
    return session_of(usage(0, 1000, 0, 100_000), usage(0, 2000, 100_000, 20_000))


def tiered_session():
    return session_of(
        usage(1000, 1000, 0, 99_000),
        usage(0, 1000, 100_000, 100_000),
        usage(0, 1000, 200_000, 40_000, DEARER),
        usage(0, 1000, 40_000, 210_000, DEARER),  # it misses 200,000 tokens
    )


def test_a_plain_session():
    path = plain_session().write()
    assert split(path) == {"new input": 0.45, "output": 0.045, "carrying old context": 0.03}
    assert "The largest cause is new input: $0.45, or 85.7% of the bill." in said(path, "--why")
    assert siftkit.stats(path, by="why").rows == rows("stats", path, "--why")


def test_without_a_cache_old_context_is_still_not_new_input():
    path = session_of(usage(100_000, 1000), usage(120_000, 1000)).write()
    assert split(path) == {"new input": 0.36, "carrying old context": 0.3, "output": 0.03}


def test_a_miss_costs_only_what_a_hit_would_have_spared():
    path = session_of(usage(0, 1000, 0, 100_000), usage(0, 1000, 0, 120_000)).write()
    assert split(path) == {
        "new input": 0.45,
        "cache misses": 0.345,  # 100,000 at 3.75 - 0.3
        "carrying old context": 0.03,
        "output": 0.03,
    }
    assert "--misses" not in said(path, "--why")


def test_a_dearer_tier_and_a_miss_share_no_dollar():
    path = tiered_session().write()
    assert split(path) == {
        "cache misses": 1.38,  # 200,000 at 7.5 - 0.6
        "new input": 0.93675,  # 1,000 at 3 and 249,000 at 3.75
        "dearer price tier": 0.3345,  # 440,000 at 0.3, 50,000 at 3.75 and 2,000 at 7.5
        "carrying old context": 0.162,  # 540,000 at 0.3
        "output": 0.06,
    }
    whole = document("stats", path, "--dearest")["total"]["tier_cost"]
    assert whole == pytest.approx(0.3345 + 0.69)
    assert "with that, it added $1.02." in said(path, "--why")
    assert "dearer price tier" not in split(path, "--price", PRICE)


def test_summaries_hold_their_request_and_the_miss_after_them():
    session = session_of(usage(0, 1000, 0, 100_000))
    session.compaction(session.user(), usage=usage(100_000, 2000))
    session.reply(usage=usage(0, 1000, 0, 20_000))
    path = session.write()
    assert split(path) == {
        "summaries": 0.399,  # 0.33, and 20,000 at 3.75 - 0.3
        "new input": 0.375,
        "output": 0.03,
        "carrying old context": 0.006,
    }
    assert "`stats --misses` gives $0.069 for cache misses, as it also counts the caching" in said(
        path, "--why"
    )


def test_a_summary_without_usage_is_named():
    session = plain_session()
    session.compaction(session.user())
    assert "leaves out the writing of 1 summary" in said(session.write(), "--why")


def test_a_subagent_without_a_file():
    session = plain_session()
    session.reply(calls=[("Agent", {})], usage=usage(0, 0, 120_000))
    session.result("Found.", usage=usage(1_000_000), details={"agentId": "a"})
    assert split(session.write())["subagents"] == 3


def test_all_that_a_subagents_file_cost_is_the_subagents():
    parent = plain_session()
    child = Builder("child", start=parent.now)
    child.user()
    for size in (100_000, 120_000):
        child.reply(usage=usage(0, 1000, 0, size))
    parent.reply(calls=[("Agent", {})], usage=usage(0, 0, 120_000))
    parent.now = child.now
    parent.result("Found.", usage=usage(0, 2000, 0, 220_000), details={"agentId": "a"})
    both = parent.write("parent.jsonl"), child.write("child.jsonl")
    assert split(*both) == split(both[0])
    assert split(*both)["subagents"] == 0.855
    assert "`stats` gives $0.34 for cache misses, as it includes the sub" in said(*both, "--why")


def test_narrowing_does_not_make_old_context_new():
    session = session_of(usage(100_000, 1000))
    session.now += 10 * 86_400
    session.reply(usage=usage(120_000, 1000))
    assert split(session.write(), "--since", "2026-09-28") == {
        "carrying old context": 0.3,
        "new input": 0.06,
        "output": 0.015,
    }


def test_unpriced_usage_has_no_cause_until_it_is_priced():
    free = dict.fromkeys(RATES, 0.0)
    path = session_of(usage(0, 1000, 0, 100_000, free)).write()
    assert split(path) == {}
    assert run("stats", path, "--why").out == "1 session used 101,000 tokens, all unpriced.\n"
    assert split(path, "--price", PRICE) == {"new input": 0.375, "output": 0.015}


@pytest.mark.parametrize("cost", [{"total": 2.0}, {"input": 9.0, "output": 1.0, "total": 2.0}])
def test_a_total_that_its_parts_do_not_explain(cost):
    assert_adds_up(session_of(*[usage(50_000, 1000, 10_000) | {"cost": cost}] * 2).write())


@pytest.mark.parametrize(
    ("costs", "printed"),
    [
        ((0.334, 0.333, 0.333), ["$0.34", "$0.33", "$0.33"]),
        ((2000.004, 0.503, 0.013), ["$2,000.01", "$0.50", "$0.01"]),
        ((0.3332, 0.3331, 0.3337), ["$0.33", "$0.34", "$0.33"]),  # misses are as `stats` has them
    ],
)
def test_rounding(costs, printed):
    by_cause = dict(zip(("output", "new input", "cache misses"), costs, strict=True))
    assert [row["cost"] for row in causes_table(by_cause, sum(costs)).rows] == printed


def printed_rows(*arguments, **options):
    table = run("stats", "--why", *arguments, **options).out.split("\n\n")[0]
    return re.findall(r"(?m)^([a-z ]+?) +(\$[\d.,]+) +([\d.]+%)", table)


def assert_adds_up(*arguments, **options):
    bill = document("stats", *arguments, **options)["total"]
    why = document("stats", "--why", *arguments, **options)
    costs = {row["cause"]: row["cost"] for row in why["rows"]}
    assert min(costs.values()) >= 0
    assert sum(costs.values()) == pytest.approx(bill["cost"], abs=1e-8)
    assert costs["subagents"] == pytest.approx(bill["subagent_cost"], abs=1e-8)
    if not bill["subagent_cost"]:
        assert costs["cache misses"] == pytest.approx(bill["missed_cost"], abs=1e-8)
    misses = document("stats", "--misses", *arguments, **options)["total"]["cost"]
    assert (
        abs(misses - costs["cache misses"]) < 0.01 or f"` gives {dollars(misses)}" in why["verdict"]
    )
    if bill["cost"]:
        *parts, total = printed_rows(*arguments, **options)
        assert float(re.sub("[$,]", "", total[1])) == pytest.approx(bill["cost"], abs=0.00501)
        for column in (1, 2):
            whole, *each = (Decimal(re.sub("[$,%]", "", row[column])) for row in (total, *parts))
            assert sum(each) == whole


@pytest.mark.parametrize("seed", range(16))
def test_any_session_adds_up(seed):
    path = session_tree(seed).write()
    assert_adds_up(path)
    assert_adds_up(path, "--price", "input=7,output=11,cache_read=1,cache_write=9")


@pytest.mark.parametrize("stage", ["redact", "sift", "compact"])
def test_a_stage_leaves_the_recorded_split(stage):
    path = session_tree(3).write()
    assert split(stdin=pipe(path, [stage])) == split(path) != {}


@pytest.mark.parametrize(
    "narrowing", [[], ["--since", "2026-12-01"], ["--until", "2026-11-25"], ["--last"]]
)
def test_a_narrowed_history_adds_up(narrowing):
    assert_adds_up(SAMPLES, *narrowing)


@needs_shared
@pytest.mark.parametrize(
    "path",
    [
        *shared_files("sessions/edge/*"),
        *shared_files("cases/subagent-*"),
        *shared_files("cases/*-usage"),
        *(SHARED / "cases" / name for name in ("cached-twice", "side-calls", "fork-elsewhere")),
        SHARED / "sessions/recorded",
        *shared_files("sessions/agents/*/small"),
    ],
)
def test_shared_sessions_add_up(path):
    assert_adds_up(path)


def test_no_numpy_is_needed(monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = spawn("stats", "--why", plain_session().write()).err
    assert "siftkit.reports.causes" in imported
    assert "numpy" not in imported


@pytest.mark.parametrize(("results", "points"), [(30, True), (3, False)])
def test_one_huge_turn_points_here(results, points):
    session = Builder()
    session.turn(results)
    session.turn(1)
    assert ("`stats --why`" in said(session.write(), "--by-turn")) == points


def test_the_page_gives_the_same_split_and_draws_the_threshold():
    path = tiered_session().write()
    html = html_of(path)
    listed = re.search(r'(?s)<ul class="causes".*?</ul>', html)[0]
    assert text_of(listed) == " ".join(" ".join(row) for row in printed_rows(path)[:-1])
    limits = {each["text"]: each["points"] for each in chart_data(html)[0]["limits"]}
    assert limits["dearer tier above 200k"] == [[1, 200_000], [4, 200_000]]
    assert "dearer tier" not in html_of(plain_session().write())
