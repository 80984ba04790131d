"""`redact -o FOLDER/` writes one file for each session, and projects become numbers."""

import os
import shutil
from pathlib import Path

import pytest

from tests.build import START, Builder
from tests.cli import document, pipe, rows, run
from tests.input.examples import saved
from tests.simulate import entries

UUID = "019a4c7e-52d1-7b36-9f08-6e3c1d47a2b"
FIRST = f"2026-09-21T14-13-20-000Z_{UUID}0.jsonl"


def _session(number, project, turns=1):
    session = Builder(f"{UUID}{number}", start=START + 1000 * number, cwd=f"/home/{project}")
    for _ in range(turns):
        session.turn(results=number + 1)
    os.makedirs(f"in/--home-{project}--", exist_ok=True)
    return session.write(f"in/--home-{project}--/{project}-{number}.jsonl")


@pytest.fixture(autouse=True)
def history():
    return [_session(*each) for each in enumerate(["acme", "zenith", "acme"])]


def _files(folder):
    return {str(each): each.read_bytes() for each in Path(folder).rglob("*") if each.is_file()}


def _cost(*arguments):
    return pytest.approx(document("stats", *arguments)["total"]["cost"])


def test_each_session_gets_a_file_that_names_no_project():
    result = run("redact", "in", "-o", "out/new/")
    assert (result.status, result.out) == (0, "")
    files = _files("out")
    assert len(files) == len(os.listdir("out/new")) == 3
    assert f"out/new/{FIRST}" in files
    assert not any(word in str(files) for word in ("acme", "zenith", "home"))
    assert sorted(b"".join(files.values()).splitlines()) == sorted(
        pipe("in", ["redact"]).splitlines()
    )


def test_a_stream_of_sessions_is_split_into_a_folder_that_exists(history):
    os.mkdir("out")
    data = b"".join(Path(each).read_bytes() for each in history)
    assert run("redact", "-o", "out", stdin=data).status == 0
    assert len(os.listdir("out")) == 3
    assert len(rows("stats", "--by-project", "out")) == 2


def test_sessions_still_group_by_project():
    run("redact", "in", "-o", "out/")
    by_project = {row["project"]: row["cost"] for row in rows("stats", "--by-project", "out")}
    acme, zenith = (_cost("in", "--project", name) for name in ("acme", "zenith"))
    assert by_project == {"/project-001": acme, "/project-002": zenith}
    for name in ("/project-002", "project-002"):
        assert document("stats", "out", "--project", name)["total"]["cost"] == zenith
    assert len(rows("stats", "--by-project", stdin=pipe("out", ["slim"]))) == 2


def test_the_working_folder_stays_empty_so_that_pi_opens_the_file(history):
    assert entries(pipe(history[0], ["redact"]))[0]["cwd"] == ""


def test_a_session_without_a_project_gets_none():
    session = Builder(cwd="")
    session.turn()
    assert rows("stats", stdin=pipe(session.write(), ["redact"]))[0]["project"] is None


@pytest.mark.parametrize("folder", ["out/", "in/redacted/"])
def test_a_second_run_replaces_the_first(folder):
    run("redact", "in", "-o", folder)
    first = _files(folder)
    assert run("redact", "in", "-o", folder).status == 0
    assert _files(folder) == first
    _session(0, "acme", turns=2)
    assert run("redact", "in", "-o", folder).status == 0
    changed = [name for name, data in _files(folder).items() if data != first[name]]
    assert changed == [folder + FIRST]


def test_a_session_whose_id_is_not_kept_has_one_file_as_it_grows():
    session = Builder("acme-merger")
    for _ in range(2):
        session.turn()
        run("redact", session.write(), "-o", "out/")
    assert os.listdir("out") == ["2026-09-21T14-13-20-000Z.jsonl"]


def test_sessions_with_one_id_both_stay(history):
    shutil.copy(history[0], "in/copy.jsonl")
    run("redact", "in", "-o", "out/")
    assert len(os.listdir("out")) == 4
    assert document("stats", "out")["total"]["cost"] == _cost("in")


@pytest.mark.parametrize("kind", ["recorded", "simulated", "continued", "joined", "text", "empty"])
def test_no_other_file_is_replaced(history, kind):
    recorded, redacted = Path(history[0]).read_bytes(), pipe(history[0], ["redact"])
    data = {
        "recorded": recorded,
        "simulated": pipe(history[0], ["redact"], ["slim"]),
        "continued": redacted + b'{"type":"label","id":"new","parentId":null}\n',
        "joined": redacted + recorded,
        "text": b"My notes.\n",
        "empty": b"",
    }[kind]
    os.mkdir("out")
    saved(data, f"out/{FIRST}")
    result = run("redact", "in", "-o", "out/")
    assert (result.status, "not a redacted session" in result.err) == (2, True)
    assert _files("out") == {f"out/{FIRST}": data}


@pytest.mark.parametrize("given", ["out", f"out/{FIRST}", "link.jsonl"])
def test_an_input_is_not_replaced_even_if_it_is_redacted(given):
    run("redact", "in", "-o", "out/")
    os.symlink(f"out/{FIRST}", "link.jsonl")
    before = os.stat(f"out/{FIRST}")
    result = run("redact", given, "-o", "out/")
    assert (result.status, "input" in result.err) == (2, True)
    assert os.path.samestat(before, os.stat(f"out/{FIRST}"))


def test_a_file_in_the_place_of_the_folder_is_a_clear_error():
    saved(b"My notes.\n", "out")
    result = run("redact", "in", "-o", "out/")
    assert (result.status, "out" in result.err) == (2, True)
    assert Path("out").read_bytes() == b"My notes.\n"
