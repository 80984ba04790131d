"""`tune` is right on the shared cases and sessions. Figures are read from the cases' README."""

import shlex

import pytest

from tests.cases.test_figures import CASES, right
from tests.cli import document, run
from tests.shared import SHARED, needs_shared
from tests.tune.histories import history, names, overrides

pytestmark = needs_shared


def inputs(case):
    return CASES / case / "sessions", "--agent-dir", CASES / case / "agent"


def test_what_another_compactor_has_saved_is_not_saved_again():
    size, saved, _ = right("other-compactor")
    report = document("tune", *inputs("other-compactor"), "--tolerance", 0)
    assert (names(report), report["compact_at"]) == (["compact-at"], size)
    assert report["saved_cost_after_retrievals"] == pytest.approx(saved, abs=0.005)


def test_a_reserve_over_the_window_is_mended_first():
    report = document("tune", *inputs("reserve-over-window"))
    assert names(report)[0] == "reserve"
    assert overrides(report)["anthropic/claude-haiku-4-5"] == 200_000 - report["compact_at"]
    first = run("tune", *inputs("reserve-over-window")).out.split("\n\n")[1]
    assert "400,000 is too large for anthropic/claude-haiku-4-5" in first


def test_a_relative_of_pi_gets_the_size_and_nothing_to_paste():
    report = document("tune", *inputs("advice-for-relative"))
    assert (names(report), report["settings"], report["settings_file"]) == (
        ["compact-at"],
        {},
        None,
    )
    shown = run("tune", *inputs("advice-for-relative")).out
    assert f"Compact at {report['compact_at']:,} tokens" in shown
    assert [word for word in ("pi install", "settings.json", "reserve") if word in shown] == []


def test_beside_pi_the_saving_of_its_relatives_stands_apart():
    own, theirs = history(count=4), CASES / "advice-for-relative/sessions"
    both, apart = document("tune", own, theirs), [document("tune", each) for each in (own, theirs)]
    assert both["settings"] == apart[0]["settings"]
    assert [both["saved_cost_cautious"], both["relatives"]["saved_cost_cautious"]] == [
        pytest.approx(each["saved_cost_cautious"]) for each in apart
    ]


def test_the_real_sessions_get_a_plain_setting_and_not_dp():
    report = document("tune", SHARED / "sessions/real")
    assert (names(report), len(report["uncovered_models"])) == (["compact-at"], 3)
    assert "of your prompts" in report["not_worth_it"][0]["why_not"]
    total = document(*shlex.split(report["replay_command"])[1:])["total"]
    assert total["cost"] == pytest.approx(report["cost"])
    assert (
        run(*shlex.split(report["follow_up_command"].replace("7d", "2020-01-01"))[1:]).status == 0
    )


def test_dp_does_not_stand_in_for_a_size_that_awaits_an_entry_in_models_json():
    report = document("tune", SHARED / "sessions/twins")
    (dp,) = [row for row in report["not_worth_it"] if row["name"] == "dp"]
    assert report["steps"] == []
    assert report["uncovered"]["saved_cost_cautious"] > dp["saved_cost_cautious"] > 1
