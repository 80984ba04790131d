"""The page opens with what `tune` says."""

import json
import re

import pytest

from siftkit.render import advice
from siftkit.reports import words
from tests.build import PRICE
from tests.cli import document, rows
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
from tests.tune.histories import MODELS, configure, follow, history


def assert_same_advice(html, report):
    for (title, texts), step in zip(steps(html), report["steps"], strict=True):
        assert title == advice.headline(step)
        if step["pi_settings"]:
            assert json.loads(texts.pop(0)) == step["pi_settings"]
        assert "\n".join(texts).splitlines() == step["shell"]
    said = text_of(part(html, "advice"))
    assert all(advice.certainty(step) in said for step in report["steps"])
    assert all(advice.refusal(row) in said for row in report["not_worth_it"])
    assert report["verdict"].startswith(headline(html))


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
    assert_same_advice(html, report)
    assert re.search(r'<section id="(\w+)"', html)[1] == "advice"
    (chosen,) = re.findall(r'(?s)<li class="chosen">.*?</li>', html)
    assert f"It saves {words.dollars(report['saved_cost_after_retrievals'])}." in chosen
    assert not re.search(r"siftkit (replay|tune</code> says)", html)

    bill, *changes, cost = waterfall(html).values()
    assert bill == round(document("stats", path, *options)["total"]["cost"], 2)
    assert bill + sum(changes) == pytest.approx(cost, abs=0.005 * (len(changes) + 2))
    assert ("at the prices given" in headline(html)) == bool(options)
    assert "as recorded" not in html

    follow(report, monkeypatch)
    assert_same_advice(html_of(path, *options), document("tune", path, *options))


def test_the_dear_sessions_are_drawn_with_the_advice():
    path = history(count=4)
    report, html = document("tune", path), html_of(path)
    assert "Simulated here: the advice" in part(html, "dearest")
    saved = [dollars(line[2]) for line in table_rows(part(html, "dearest"))]
    assert sum(saved) == pytest.approx(report["saved_cost_after_retrievals"], abs=0.02)
    marks = [mark for chart in chart_data(html) for mark in chart["marks"]]
    assert sum(mark["tone"] == "simulated" for mark in marks) == report["compactions"]


def test_the_switches_choose_the_what_if_and_leave_the_advice_alone():
    path = history(count=4)
    switches = ["--no-sift", "--no-slim", "--policy", "pi", "--compact-at", "150k"]
    html = html_of(path, *switches)
    assert_same_advice(html, document("tune", path))
    said = text_of(part(html, "dearest"))
    assert "Simulated here: Pi's own compaction at 150,000 tokens. That is a what-if" in said
    expected = sorted(rows("savings", "--by-session", path, *switches), key=lambda r: -r["bill"])
    assert [line[2] for line in table_rows(part(html, "dearest"))] == [
        words.dollars(row["saved_cost_after_retrievals"]) for row in expected
    ]


def test_compaction_that_is_off_is_turned_on_first():
    configure({"compaction": {"enabled": False}})
    said = text_of(part(html_of(session().write()), "advice"))
    assert said.startswith("What to change First turn Pi's compaction on")
    assert '{"compaction": {"enabled": true}}' in said


def test_a_configured_policy_that_pi_cannot_run_leaves_the_rest_of_the_page(tmp_path):
    (tmp_path / "own.toml").write_text('policy = "optimal"\n')
    html = html_of(session().write(), "--config", "own.toml")
    assert "There is no advice: tune needs the policy that Pi runs now" in part(html, "advice")
    assert "What if: sift, docs-slim and the optimal schedule" in part(html, "sources")
