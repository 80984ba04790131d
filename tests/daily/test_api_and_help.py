"""The API at a prompt and in a notebook; help and completion in a shell."""

import json
import os
import pickle
from pathlib import Path

import pytest

import siftkit
from siftkit.cli.main import COMMANDS
from tests.build import RATES, Builder
from tests.cli import rows, run
from tests.daily.histories import in_pi_folder, worked
from tools.reference.commands import click_command


def test_the_api_reads_pis_folder_when_no_input_is_named():
    in_pi_folder(worked("old"))
    in_pi_folder(worked("new", day=1))
    assert siftkit.savings(by="session").rows == rows("savings", "--by-session")
    assert [row["id"] for row in siftkit.savings(by="session", last=True).rows] == ["new"]
    assert siftkit.replay(session="old").rows == rows("replay", "--session", "old")


def test_pis_models_count_only_when_its_folder_is_asked_for():
    session = Builder()
    session.rates = dict.fromkeys(RATES, 0.0)
    session.turn()
    path, agent = in_pi_folder(session), os.environ["PI_CODING_AGENT_DIR"]
    models = {"providers": {"test": {"models": [{"id": "test-model", "cost": RATES}]}}}
    Path(agent, "models.json").write_text(json.dumps(models))
    assert siftkit.stats(path).total["cost"] == 0
    assert siftkit.stats().total["cost"] == siftkit.stats(path, agent_dir=agent).total["cost"] > 0


def test_a_tilde_is_expanded(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    worked("a").write()
    assert len(siftkit.stats(Path("~/session.jsonl")).rows) == 1


def test_a_report_shows_itself():
    for number in range(30):
        in_pi_folder(worked(f"s{number}", day=number, name="<b>bold</b>"))
    report = siftkit.savings(by="session")
    assert isinstance(report, siftkit.Report)
    assert repr(report).startswith("<Report of 30 rows: Over 30 sessions")
    assert len(repr(report)) < 160
    assert f"{report}\n" == run("savings", "--by-session").out
    page = report._repr_html_()
    assert (page.count("<tr>"), "<b>" in page, "&lt;b&gt;bold" in page) == (23, False, True)
    assert pickle.loads(pickle.dumps(report)) == report


def test_the_api_has_every_command():
    stages = {"sift", "slim", "mask", "compact", "apply", "redact"}  # through `stage`, at least
    wanted = {{"try": "try_tools"}.get(name, name) for name in set(COMMANDS) - stages}
    assert wanted - {"retrieve"} <= set(siftkit.__all__)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_a_screen_and_help_all_has_every_option(command):
    usual, whole = run(command, "--help").out, run(command, "--help-all").out
    assert "--last" in usual and "--help-all" in usual
    assert len(usual.splitlines()) <= 40
    assert max(map(len, (usual + whole).splitlines())) <= 80
    flags = {flag for each in click_command(command).params for flag in each.opts if "-" in flag}
    assert flags <= set(whole.replace(",", " ").split())


def test_help_leads_with_tune_and_stats_and_ends_with_the_stages():
    lines = run("--help").out.splitlines()
    listed = [word for line in lines if (word := line[2:10].strip()) in COMMANDS]
    assert len(lines) <= 40
    assert listed[:3] == ["tune", "stats", "savings"]
    assert set(listed[-6:]) == {"redact", "sift", "slim", "mask", "compact", "apply"}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("savings --policy d", ["dp", "dp+pi"]),
        ("savings --cache-retention l", ["long"]),
        ("replay --cut-at u", ["user"]),
        ("stats --format js", ["json", "jsonl"]),
        ("stats --since y", ["yesterday"]),
        ("stats --until l", ["last-week", "last-month"]),
        ("stats --timezone Europe/Par", ["Europe/Paris"]),
        ("compare --scenario s", ["sift", "slim"]),
    ],
)
def test_choices_complete(typed, offered, monkeypatch):
    monkeypatch.setenv("_SIFTKIT_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"siftkit {typed}")
    monkeypatch.setenv("COMP_CWORD", "3")
    assert run().out.split() == [f"plain,{each}" for each in offered]
