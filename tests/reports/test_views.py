"""Every view of every report, for people and for programs."""

import csv

import pytest

import siftkit
from tests.build import Builder, prose
from tests.cli import document, rows, run
from tests.shared import SAMPLES

VIEWS = [
    ["savings"],
    *(["savings", f"--by-{by}"] for by in ("tool", "kind", "section", "session", "model", "day")),
    ["replay"],
    ["stats"],
    *(["stats", view] for view in ("--by-model", "--by-day", "--context", "--accuracy")),
    ["sections"],
    ["compare"],
    ["tune"],
]


@pytest.mark.parametrize("view", VIEWS, ids=" ".join)
def test_the_formats_agree_and_tables_fit_80_columns(view):
    flat = rows(*view, SAMPLES)
    assert flat == document(*view, SAMPLES)["rows"]
    assert not any(isinstance(value, dict | list) for row in flat for value in row.values())
    table = list(csv.DictReader(run(*view, SAMPLES, "--format", "csv").out.splitlines()))
    assert [list(row) for row in table] == [list(row) for row in flat]
    shown = run(*view, SAMPLES).out
    assert max(map(len, shown.split("\n"))) <= 80
    assert shown.endswith("\n" if view == ["tune"] else ".\n")
    assert "\n|:-" in run(*view, SAMPLES, "--format", "markdown").out or view == ["replay"]


def test_context_says_what_the_tokens_were_spent_on():
    session = Builder(head=2000)
    session.user(prose(100))
    session.tool("read", {"path": "a"}, prose(5000))
    session.tool("write", {"content": prose(3000)}, "Written.")
    session.reply(prose(700))
    session.user("Thanks.")
    session.reply()
    found = {row["name"]: row["tokens"] for row in rows("stats", "--context", session.write())}
    expected = {
        "results: read": 15_000,
        "call arguments": 6000,
        "system prompt": 8000,
        "replies": 700,
        "user messages": 400,
        "(model output)": 3700,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.1)


def test_money_lost_to_cache_misses():
    session = Builder(head=10_000)
    session.turn()
    session.user()
    missed = session.cached
    session.reply(read=0)
    (row,) = rows("stats", session.write())
    assert (row["cache_misses"], row["missed_tokens"], row["missed_cost"]) == (
        1,
        missed,
        pytest.approx(missed * 3.45e-6),
    )


@pytest.mark.parametrize(
    ("name", "keywords", "options"),
    [
        (
            "savings",
            {"by": "tool", "sift_exclude": ["bash"]},
            ["--by-tool", "--sift-exclude", "bash"],
        ),
        ("replay", {"policy": "pi", "window": 100_000}, ["--policy", "pi", "--window", 100_000]),
        ("stats", {"by": "day", "model": "claude"}, ["--by-day", "--model", "claude"]),
        ("sections", {}, []),
        ("compare", {"only": ["dp"]}, ["--scenario", "dp"]),
        ("diff", {"count": 2}, ["--largest", 2]),
    ],
)
def test_the_api_equals_the_command(name, keywords, options):
    assert getattr(siftkit, name)(SAMPLES, **keywords).rows == rows(name, SAMPLES, *options)


def test_the_api_stages_checks_and_refuses():
    path = SAMPLES / "debugging.jsonl"
    assert b"".join(siftkit.stage("sift", path)) == run("sift", path).data
    assert [row["budget"] for row in siftkit.check(path, {"max_cost": 0.01}).rows] == ["max-cost"]
    assert siftkit.tune([path]).extra["bill"] == siftkit.stats(path).total["cost"]
    with pytest.raises(siftkit.SettingError, match="did you mean 'window'"):
        siftkit.savings(path, windw=5)
    with pytest.raises(siftkit.InputError, match="no such file"):
        siftkit.stats("absent.jsonl")


def test_every_public_name_is_documented():
    assert all(getattr(siftkit, name).__doc__ for name in siftkit.__all__)


@pytest.mark.parametrize("ranking", ["--largest", "--riskiest"])
def test_diff_over_many_sessions_finds_the_top_of_all(ranking):
    every = rows("diff", SAMPLES, ranking, 1000)
    assert rows("diff", SAMPLES, ranking, 2) == every[:2]
    assert len(every) > 2
