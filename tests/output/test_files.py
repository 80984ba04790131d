"""An output file is written whole or not at all, and never over an input."""

import os
import resource
import subprocess
from pathlib import Path

import pytest

from tests.cli import COMMAND, run, spawn
from tests.input.examples import saved, short

SESSION = short().data()
either = pytest.mark.parametrize("command", ["stats", "slim"])


@pytest.fixture(autouse=True)
def session(isolated):
    saved(SESSION)


@either
def test_a_file_gets_what_standard_output_would(command):
    result = run(command, "session.jsonl", "-o", "out")
    assert (result.status, result.out) == (0, "")
    assert Path("out").read_bytes() == run(command, "session.jsonl", "-o", "-").data
    assert sorted(os.listdir()) == ["out", "session.jsonl"]


@either
@pytest.mark.parametrize("source", ["session.jsonl", "."])
@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_never_over_an_input(command, source, link):
    if link:
        link("session.jsonl", "link")
    result = run(command, source, "-o", "link" if link else "./session.jsonl")
    assert result.status == 2
    assert result.err.startswith("error: the output would overwrite the input ")
    assert Path("session.jsonl").read_bytes() == SESSION


def test_never_over_a_recorded_session_even_if_it_is_no_input():
    result = run("slim", "-o", "session.jsonl", stdin=SESSION)  # as after `cat session.jsonl |`
    assert (result.status, Path("session.jsonl").read_bytes()) == (2, SESSION)
    assert "would overwrite the recorded session session.jsonl" in result.err


def test_never_over_the_settings():
    Path("siftkit.toml").write_text("window = 50000\n")
    assert run("stats", "session.jsonl", "-o", "siftkit.toml").status == 2
    assert Path("siftkit.toml").read_text() == "window = 50000\n"


def test_never_over_a_file_that_was_searched_for_settings():
    Path("pyproject.toml").write_text("[project]\n")
    assert run("stats", "session.jsonl", "-o", "pyproject.toml").status == 2
    assert Path("pyproject.toml").read_text() == "[project]\n"


@pytest.mark.parametrize("writer", [("stats", "-o"), ("slim", "-o"), ("check", "--write-baseline")])
@pytest.mark.parametrize("folder", ["agent", ".pi", "other/.pi", "other/.pi/agent"])
@pytest.mark.parametrize("name", ["settings.json", "models.json", "auth.json", "extensions/a.ts"])
def test_never_as_a_file_of_pi(writer, folder, name, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", "agent")
    path = Path(folder, name)
    path.parent.mkdir(parents=True)
    os.symlink(path, "link")
    assert (run(*writer, path, "session.jsonl").status, path.exists()) == (2, False)
    path.write_text("{}")
    for target in (path, "link"):
        result = run(*writer, target, "session.jsonl")
        assert (result.status, path.read_text()) == (2, "{}")
        assert "one of Pi's own files" in result.err


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", ["settings.json", "extensions/a.ts"])
def test_never_over_the_file_that_one_of_pis_links_to(link, name):
    os.makedirs(".pi/extensions")
    link(os.path.abspath(saved(b"{}", "kept-elsewhere")), f".pi/{name}")
    assert run("stats", "session.jsonl", "-o", "kept-elsewhere").status == 2


def test_other_files_may_lie_beside_pis():
    os.mkdir(".pi")
    for target in (".pi/costs.json", ".pi/costs.json", "settings.json"):
        assert run("stats", "session.jsonl", "-o", target).status == 0


def test_never_onto_the_end_of_an_input():
    with open("session.jsonl", "ab") as same:
        done = subprocess.run([*COMMAND, "slim", "session.jsonl"], stdout=same, check=False)
    assert (done.returncode, Path("session.jsonl").read_bytes()) == (2, SESSION)


def test_an_earlier_output_is_replaced():
    for _ in range(2):
        assert run("slim", "session.jsonl", "-o", "slim.jsonl").status == 0
    os.remove("slim.jsonl")
    first, second = (run("stats", ".", "-o", "report.txt") for _ in range(2))
    assert (first.status, first.err) == (second.status, second.err) == (0, "")


def test_a_link_is_followed_and_a_private_file_stays_private():
    Path("private").touch(0o600)
    os.symlink("private", "link")
    assert run("slim", "session.jsonl", "-o", "link").status == 0
    assert Path("link").is_symlink()
    assert (Path("private").stat().st_mode & 0o777, Path("private").read_text()[0]) == (0o600, "{")


def test_a_failure_half_way_leaves_the_old_file():
    saved(b"old", "out")
    result = run("slim", "--strict", "session.jsonl", saved(SESSION + b"junk", "z"), "-o", "out")
    assert (result.status, Path("out").read_text()) == (2, "old")
    assert sorted(os.listdir()) == ["out", "session.jsonl", "z"]


def small_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@either
def test_a_disk_that_fills_leaves_the_old_file(command):
    saved(b"old", "out")
    result = spawn(command, "session.jsonl", "-o", "out", preexec_fn=small_disk, env=no_bytecode())
    assert (result.status, result.err) == (2, "error: out: File too large\n")
    assert (Path("out").read_text(), sorted(os.listdir())) == ("old", ["out", "session.jsonl"])


def no_bytecode():
    return os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}


def test_a_short_write_is_noticed_without_buffering():
    with open("out", "wb") as out:
        done = subprocess.run(
            [*COMMAND, "stats", "session.jsonl"],
            stdout=out,
            preexec_fn=small_disk,
            env=no_bytecode() | {"PYTHONUNBUFFERED": "1"},
            check=False,
        )
    assert done.returncode == 2


def test_a_missing_folder():
    result = run("stats", "session.jsonl", "-o", "gone/out")
    assert (result.status, result.err) == (2, "error: gone/out: No such file or directory\n")


def test_standard_output_by_name_is_added_to():
    with open(saved(b"log\n", "log"), "ab") as log:
        arguments = ["stats", "session.jsonl", "-o", "/dev/stdout"]
        subprocess.run([*COMMAND, *arguments], stdout=log, check=True)
    assert Path("log").read_text() == "log\n" + run("stats", "session.jsonl").out
