"""The page opens with what `tune` says."""

import json
import re
from pathlib import Path

import pytest

from siftkit.reports import words
from tests.build import PRICE
from tests.cli import document, rows, run
from tests.report.pages import (
    chart_data,
    dollars,
    headline,
    html_of,
    part,
    session,
    steps,
    table_rows,
    text_of,
)
from tests.shared import SAMPLES, SHARED, needs_shared
from tests.tune.histories import MODELS, configure, follow, history


def assert_same_advice(html, path, *options):
    """Every word that `tune` prints is on the page in the same order, but for the files' paths."""
    report, printed = document("tune", path, *options), run("tune", path, "-v", *options).out
    printed = "".join("".join(printed.partition("are list prices.")[:2]).split())
    for file in (report["settings_file"], report["models_file"]):
        printed = printed.replace(str(file), f"Pi's{Path(str(file)).name}")
    said = re.sub(
        r'(?s)<ul class="waterfall".*?</ul>|<figure.*?</figure>', "", part(html, "advice")
    )
    said = re.sub(r'<h2>.*?</h2>|<p class="(?:needs-script|lead)">.*?</p>', "", said)
    assert "".join((headline(html) + text_of(said)).split()) == printed
    copied = [json.loads(line) for _, lines in steps(html) for line in lines if line[0] == "{"]
    assert copied == [report["settings"]] * bool(report["settings"])


def waterfall(html):
    return {
        text_of(label): dollars(figure)
        for label, figure in re.findall(r"<span>([^<]*)</span> <b>([^<]*)</b><svg", html)
    }


@pytest.mark.parametrize("seed", range(4))
def test_tune_and_the_page_give_the_same_steps(seed, monkeypatch):
    path = history(seed, 3 + seed, MODELS[: 1 + seed % 3])
    options = ["--price", PRICE] * (seed == 2)
    if seed == 3:
        configure({"compaction": {"reserveTokens": 30_000}, "packages": ["npm:pi-better-compact"]})
    report, html = document("tune", path, *options), html_of(path, *options)
    assert report["steps"]
    assert_same_advice(html, path, *options)
    assert re.search(r'<section id="(\w+)"', html)[1] == "advice"
    (chosen,) = re.findall(r'(?s)<li class="chosen">.*?</li>', html)
    assert words.dollars(report["saved_cost_cautious"]) in chosen
    assert not re.search(r"siftkit (replay|tune</code> says)", html)

    before, *changes, left = waterfall(html).values()
    assert words.dollars(before) in headline(html)
    assert before + sum(changes) == pytest.approx(left)
    assert ("at the prices given" in headline(html)) == bool(options)
    assert "as recorded" not in html

    follow(report, monkeypatch)
    assert_same_advice(html_of(path, *options), path, *options)


def test_the_curve_has_every_size_that_tune_tried():
    path = history(count=4)
    report, html = document("tune", path), html_of(path)
    pace = chart_data(html, "paces")[0]
    assert [saved for _, saved in pace["curve"]] == pytest.approx(
        [
            row["saved_cost_cautious"]
            for row in sorted(report["rows"], key=lambda r: r["compactions"])
        ]
    )
    (advised,) = (mark for mark in pace["marks"] if mark["tone"] == "gain")
    assert advised["text"] == f"advised: {report['compact_at'] // 1000}k"
    assert advised["y"] == pytest.approx(report["saved_cost_cautious"])
    assert f"about every {round(1000 / advised['x'])} requests" in text_of(steps(html)[0][1][2])
    assert "<table" not in part(html, "advice")


def test_the_dear_sessions_are_drawn_with_the_advice():
    path = history(count=4)
    report, html = document("tune", path), html_of(path)
    assert "Simulated here: the advice" in part(html, "dearest")
    saved = [dollars(line[2]) for line in table_rows(part(html, "dearest"))]
    assert sum(saved) == pytest.approx(report["saved_cost_cautious"], abs=0.02)
    marks = [mark for chart in chart_data(html) for mark in chart["marks"]]
    assert sum(mark["tone"] == "simulated" for mark in marks) == report["compactions"]


def test_the_switches_choose_the_what_if_and_leave_the_advice_alone():
    path = history(count=4)
    switches = ["--no-sift", "--no-slim", "--policy", "pi", "--compact-at", "150k"]
    html = html_of(path, *switches)
    assert_same_advice(html, path)
    said = text_of(part(html, "dearest"))
    assert "Simulated here: Pi's own compaction at 150,000 tokens. That is a what-if" in said
    expected = sorted(rows("savings", "--by-session", path, *switches), key=lambda r: -r["bill"])
    assert [line[2] for line in table_rows(part(html, "dearest"))] == [
        words.dollars(row["saved_cost_after_retrievals"]) for row in expected
    ]


def test_compaction_that_is_off_is_turned_on_first():
    configure({"compaction": {"enabled": False}})
    said = text_of(part(html_of(session().write()), "advice"))
    assert said.startswith("What to change First, turn Pi's compaction on")
    assert '{"compaction": {"enabled": true}}' in said


def test_a_configured_policy_that_pi_cannot_run_leaves_the_rest_of_the_page(tmp_path):
    (tmp_path / "own.toml").write_text('policy = "optimal"\n')
    html = html_of(session().write(), "--config", "own.toml")
    assert "There is no advice: tune needs the policy that Pi runs now" in part(html, "advice")
    assert "What if: sift, docs-slim and the optimal schedule" in part(html, "sources")


@needs_shared
def test_the_page_counts_requests_as_stats_does():
    path = SHARED / "sessions/real"  # in which some requests failed
    assert f"· {document('stats', path)['total']['requests']:,} requests ·" in html_of(path)


def test_a_changed_result_is_not_called_a_cut_one():
    shown = run("savings", SAMPLES, "--agent", "pi", "--by-tool").out
    assert re.search(r"^tool +seen +changed ", shown, re.MULTILINE)
