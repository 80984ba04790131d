import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from siftkit.history import reading
from tests.build import Builder
from tests.cli import COMMAND, pipe, rows, run, spawn
from tests.generate import session_tree
from tests.shared import SAMPLES
from tests.simulate import entries

DAY = 86_400
FIRST_OF_OCTOBER = 1_790_812_800


@pytest.fixture
def sessions():
    Path("sessions").mkdir()
    for name, day, cwd, model in (
        ("a", 0, "/work/shop", "alpha"),
        ("b", 10, "/work/shop-docs", "beta"),
        ("c", 20, "/other", "alpha"),
    ):
        session = Builder(name, start=FIRST_OF_OCTOBER + day * DAY, cwd=cwd, model=model)
        session.turn()
        session.now += DAY
        session.turn()
        session.write(f"sessions/{name}.jsonl")
    return "sessions"


@pytest.mark.parametrize(
    ("options", "requests", "parsed"),
    [
        (["--since", "2026-10-12"], {"b": 2, "c": 4}, "bc"),
        (["--until", "2026-10-11"], {"a": 4, "b": 2}, "ab"),
        (["--project", "shop"], {"a": 4, "b": 4}, "ab"),
        (["--project", "/work/shop"], {"a": 4}, "a"),
        (["--model", "test/beta"], {"b": 4}, "b"),
    ],
)
def test_narrowing_parses_only_what_may_be_wanted(sessions, options, requests, parsed, monkeypatch):
    files, read = [], reading.read_sessions
    monkeypatch.setattr(
        reading,
        "read_sessions",
        lambda stream, file, **more: files.append(Path(file).stem) or read(stream, file, **more),
    )
    assert {
        Path(row["file"]).stem: row["requests"] for row in rows("stats", sessions, *options)
    } == requests
    assert "".join(sorted(files)) == parsed
    staged = entries(pipe(sessions, ["slim", *options]))
    assert [entry["id"] for entry in staged if entry["type"] == "session"] == list(requests)


def test_a_later_session_in_the_same_file_is_not_ruled_out(sessions):
    Path("both.jsonl").write_bytes(
        Path("sessions/a.jsonl").read_bytes() + Path("sessions/c.jsonl").read_bytes()
    )
    assert [row["requests"] for row in rows("stats", "both.jsonl", "--project", "other")] == [4]


def test_narrowing_to_nothing_is_an_error(sessions):
    for options, message in (
        (["--since", "2030-01-01"], "no session found"),
        (["--since", "May"], "--since must be a date"),
    ):
        result = run("savings", sessions, *options)
        assert (result.status, message in result.err) == (2, True)


@pytest.mark.parametrize(
    "command", [["savings", "--by-session", "--format", "json"], ["sift"]], ids=lambda each: each[0]
)
@pytest.mark.parametrize("path", [SAMPLES, SAMPLES / "refactor.jsonl"], ids=["many", "one"])
def test_jobs_change_no_output(command, path):
    alone, shared = (spawn(*command, path, "--no-cache", "--jobs", jobs) for jobs in (1, 3))
    assert alone.status == 0
    assert alone == shared


def test_workers_need_no_fork():
    script = (
        "import multiprocessing; from siftkit.cli.main import main;"
        " multiprocessing.set_start_method('spawn'); main()"
    )
    arguments = ["savings", str(SAMPLES), "--no-cache", "--jobs", "2"]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, check=True
    )
    assert done.stdout == run(*arguments[:-2]).data


def test_a_stage_emits_each_session_as_it_is_done():
    first, second = (session_tree(seed, turns=20).data() for seed in (1, 2))
    with subprocess.Popen(
        [*COMMAND, "slim"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as stage:
        stage.stdin.write(first + second[: second.index(b"\n") + 1])
        stage.stdin.flush()
        assert b'"generated-1"' in stage.stdout.readline()
        stage.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal_only():
    screen, terminal = os.openpty()
    with (
        subprocess.Popen(
            [*COMMAND, "stats", "-"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=terminal,
        ) as shown,
        subprocess.Popen(
            [*COMMAND, "stats", "-"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as quiet,
    ):
        assert b"working [" in os.read(screen, 100)  # the input is kept waiting until then
        time.sleep(0.3)
        shown.communicate(session_tree(1).data())
        assert quiet.communicate(session_tree(1).data())[1] == b""
    os.close(screen)
    os.close(terminal)
