"""What `tune` prints is short, adds up, and claims no more than it knows."""

import json
import re
from pathlib import Path

import pytest

from tests.build import RATES, Builder
from tests.cli import document, run
from tests.tune.histories import MODELS, configure, follow, history


@pytest.mark.parametrize("length", [1, 30, 200])
def test_the_advice_fits_a_screen_however_much_is_wrong(length, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", "d" * length)
    compaction = {"reserveTokens": 400_000, "enabled": False}
    packages = ["npm:pi-better-compact"]
    configure({"compaction": compaction, "packages": packages, "lastChangelogVersion": "0.80.0"})
    models = [*MODELS, *(f"model-{number}" for number in range(5))]
    shown = run("tune", history(count=8, models=models, requests=(200, 210))).out
    prose = [line for line in shown.splitlines() if not re.match(r' {4,}[{"]', line)]
    assert (shown.count('"reserveTokens"'), "Add 5 models" in shown) == (3, True)
    assert len(prose) <= 24
    assert str(Path("d" * length, "models.json")) in shown


def test_the_sizes_and_the_tests_wait_for_verbose():
    path = history(count=4)
    plain, verbose = run("tune", path).out, run("tune", path, "-v").out
    for words in ("ruled out", "newest third", "siftkit replay"):
        assert (words in plain, words in verbose) == (False, True)


def test_verbose_says_why_the_saving_of_replay_differs():
    path = history(count=4)
    assert "saving differs" not in run("tune", path, "-v").out
    configure({"compaction": {"reserveTokens": 780_000}})
    shown = run("tune", path, "-v", "--tolerance", 0).out
    assert "With today's settings they would cost" in shown
    assert "saving differs" in shown


def test_the_share_is_of_the_cost_that_stands_before_it():
    configure({"compaction": {"reserveTokens": 780_000}})
    verdict = document("tune", history(count=4), "--tolerance", 0)["verdict"]
    bill, today, saved = map(float, re.findall(r"\$(\d+\.\d+)", verdict))
    assert saved < today < bill
    assert f"({saved / today:.0%})" in verdict


def write_session(name, model, rates, turns):
    session = Builder(name, provider="local", model=model)
    session.rates = rates
    for _ in range(turns):
        session.turn(2, 500)
    Path("sessions").mkdir(exist_ok=True)
    return session


@pytest.mark.parametrize("priced_turns", [0, 1])
def test_where_most_tokens_are_unpriced_the_verdict_says_so(priced_turns):
    write_session("free", "mine", dict.fromkeys(RATES, 0), 20).write("sessions/free.jsonl")
    if priced_turns:
        write_session("paid", "theirs", RATES, priced_turns).write("sessions/paid.jsonl")
    result = run("tune", "sessions")
    assert "unpriced" in result.out
    assert "--price local/mine:" in result.err
    assert "keep your settings" not in result.out


def test_where_usage_is_missing_there_is_no_figure_and_no_word_of_a_price():
    session = write_session("silent", "mine", RATES, 3)
    for entry in session.entries:
        entry["message"].pop("usage", None)
    result = run("tune", session.write("sessions/silent.jsonl"))
    said = result.out + result.err
    assert "no usage" in result.out
    assert [each for each in ("$", "--price", "keep your settings") if each in said] == []


def said(*arguments):
    return " ".join(run("tune", *arguments).out.split())


def test_followed_advice_leaves_the_cost_of_the_past_as_it_was(monkeypatch):
    path = history(count=3, models=[MODELS[1]], requests=(200, 210))
    for file in Path(path).iterdir():
        entries = [json.loads(line) for line in file.read_text().splitlines()]
        for entry in entries:
            entry.pop("usage", None)  # of a summary
        file.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    before = document("tune", path, "--min-compact-at", "70k")
    follow(before, monkeypatch)
    after = document("tune", path)
    past = re.match(r".*went unrecorded\.", before["verdict"])[0]
    assert after["verdict"].startswith(past)
    assert "today's settings" in after["verdict"].removeprefix(past)


def test_an_option_is_not_called_todays_settings():
    shown = said(history(count=3), "--compact-at", "200k")
    assert ("the settings given" in shown, "today's settings" in shown) == (True, False)


def test_after_a_repair_the_pace_is_set_against_today_and_the_table_has_one_start():
    configure({"compaction": {"reserveTokens": 970_000}})
    report = document("tune", history(count=3))
    (repair, size), (today, *_, advised) = report["steps"], report["rows"]
    assert size["drawback"].endswith(f"instead of every {today['requests_per_compaction']}")
    assert advised["saved_after_repairs_cautious"] == pytest.approx(size["saved_cost_cautious"])
    assert (today["saved_after_repairs"], bool(repair["fault"])) == (None, True)


def test_a_keep_that_rules_out_every_size_is_named():
    configure({"compaction": {"keepRecentTokens": 250_000}})
    shown = said(history(count=3))
    assert ("Lower keepRecentTokens" in shown, "keep your settings" in shown) == (True, False)


def test_a_size_that_the_tolerance_rules_out_is_not_called_small():
    shown = said(history(count=3), "--tolerance", 1)
    assert re.search(r"would save \$[\d.]+, but you are already within 100% of that cost", shown)


@pytest.mark.parametrize("is_trusted", [True, False])
def test_a_project_whose_settings_beat_the_advice_is_named(is_trusted):
    path, project = history(count=3), Path("shop").absolute()
    for file in Path(path).iterdir():
        file.write_text(file.read_text().replace('"/project"', json.dumps(str(project))))
    project.mkdir()
    own = {f"anthropic/{MODELS[0]}": {"reserveTokens": 20_000}}
    file = configure({"compaction": {"modelOverrides": own}}, project / ".pi") / "settings.json"
    configure({"defaultProjectTrust": "ask" if is_trusted else "never"})
    assert document("tune", path)["overridden_by"] == str(file) * is_trusted
    assert (f"so also put it in {file}" in said(path)) == is_trusted
