"""However a run ends, there is no traceback, and status 1 only ever means a failed budget."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from subprocess import PIPE

import pytest

from tests.build import Builder
from tests.cli import COMMAND, run, spawn
from tests.input.examples import saved, short

needs_dev_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")
WRITERS = pytest.mark.parametrize("command", ["stats", "slim", "--help"])


def ending(*arguments, **streams):
    streams = {"stdout": PIPE, "stderr": PIPE} | streams
    done = subprocess.run([*COMMAND, *arguments], timeout=120, check=False, **streams)
    return done.returncode, done.stderr


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@WRITERS
def test_a_reader_that_has_gone(command, closed_pipe):
    assert ending(command, short().write(), stdout=closed_pipe) == (141, b"")


def test_both_streams_into_a_reader_that_has_gone(closed_pipe):
    path = saved(short().data() + b"junk\n")
    assert ending("stats", path, stdout=closed_pipe, stderr=closed_pipe)[0] == 141


@needs_dev_full
@WRITERS
def test_a_full_disk(command):
    with open("/dev/full", "wb") as full:
        assert ending(command, short().write(), stdout=full) == (
            2,
            b"error: cannot write the output: No space left on device\n",
        )


@needs_dev_full
def test_a_full_device_by_name():
    result = run("slim", short().write(), "-o", "/dev/full")
    assert (result.status, result.err) == (2, "error: /dev/full: No space left on device\n")


@needs_dev_full
@pytest.mark.parametrize(("option", "status"), [("--max-cost=9", 0), ("--nonsense", 2)])
def test_a_full_log_does_not_change_the_status(option, status):
    with open("/dev/full", "wb") as full:
        assert ending("check", option, saved(short().data() + b"junk"), stderr=full)[0] == status


def test_closed_standard_output():
    result = spawn("stats", short().write(), preexec_fn=lambda: os.close(1))
    assert (result.status, result.err) == (2, "error: standard output is closed; give --output\n")
    assert spawn("stats", "session.jsonl", "-o", "out", preexec_fn=lambda: os.close(1)).status == 0


def test_closed_standard_error():
    path = saved(short().data() + b"junk\n")
    result = spawn("stats", path, preexec_fn=lambda: os.close(2))
    assert (result.status, result.out) == (0, run("stats", path).out)


@pytest.mark.parametrize(("form", "name"), [("table", rb"\u65e5"), ("csv", "日".encode())])
def test_an_output_that_is_not_utf8(form, name):
    session = short()
    session.add("session_info", name="日")
    path = saved(session.data() + b"junk\n", "日.jsonl")
    result = spawn("stats", path, "--format", form, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert result.status == 0
    assert name in result.data


@pytest.fixture
def large_files():
    """Enough for workers to start."""
    for number in range(4):
        session = Builder(f"session-{number}")
        session.turn(results=10, tokens=10_000)
        session.write(f"{number}.jsonl")
    return sorted(os.listdir())


@contextmanager
def start(*arguments, on_hangup=signal.SIG_DFL):
    with subprocess.Popen(
        [*COMMAND, *arguments],
        stdout=PIPE,
        stderr=PIPE,
        start_new_session=True,
        preexec_fn=lambda: [
            signal.signal(signal.SIGINT, signal.SIG_DFL),
            signal.signal(signal.SIGHUP, on_hangup),
        ],
    ) as process:
        try:
            yield process
        finally:
            process.kill()  # so that a hang fails the test instead of stalling the run


# Each worker holds standard error open, so reading it to its end shows that none is left.
def test_head_with_workers_running(large_files):
    with start("slim", "--jobs", "2", *large_files) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.communicate(timeout=60)[1], process.returncode) == (b"", 141)


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, 143),
        (os.killpg, signal.SIGHUP, 129),
    ],
)
def test_a_signal_with_workers_running(large_files, send, number, status):
    os.mkfifo("waiting")
    arguments = ("slim", "--jobs", "2", *large_files, "waiting", "-o", "out")
    # Opening the pipe returns once the workers have done the files and siftkit turns to it.
    with start(*arguments) as process, open("waiting", "wb"):
        send(process.pid, number)
        assert (process.communicate(timeout=120), process.returncode) == ((b"", b""), status)
    assert sorted(os.listdir()) == [*large_files, "waiting"]


def test_a_run_under_nohup_outlives_its_terminal():
    os.mkfifo("waiting")
    with start("stats", "waiting", on_hangup=signal.SIG_IGN) as process:
        with open("waiting", "wb") as pipe:
            os.kill(process.pid, signal.SIGHUP)
            pipe.write(short().data())
        process.communicate(timeout=120)
        assert process.returncode == 0


@pytest.mark.parametrize("debug", ["", "1"])
def test_a_fault_in_siftkit_is_not_a_failed_budget(debug):
    program = "import siftkit.cli.main as cli; cli.run = lambda _: {}['text']; cli.main()"
    environment = os.environ | {"SIFTKIT_DEBUG": debug}
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, env=environment, check=False
    )
    assert (done.returncode, b"Traceback" in done.stderr) == (70, bool(debug))
    assert b"error: a fault in siftkit (KeyError); please report it" in done.stderr


def test_shell_completion(monkeypatch):
    words = {"_SIFTKIT_COMPLETE": "bash_complete", "COMP_WORDS": "siftkit ch", "COMP_CWORD": "1"}
    for name, value in words.items():
        monkeypatch.setenv(name, value)
    assert run().out == "plain,check\n"
