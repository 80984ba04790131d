"""The man pages and the command reference are fresh, and the examples in the help are valid."""

import os
import re
import shlex
import shutil
import subprocess
from itertools import groupby, takewhile

import pytest

from tests.shared import ROOT
from tools.make_reference import pages
from tools.reference.commands import VARIABLES, click_command, commands, program

DESCRIBED = [program(), *commands()]


def test_committed_pages_are_what_the_help_gives():
    fresh = pages()
    stale = [
        path.relative_to(ROOT).as_posix()
        for path in sorted({*fresh, *ROOT.glob("man/*")})
        if not path.is_file() or path.read_text("utf-8") != fresh.get(path)
    ]
    assert stale == [], "run: python -m tools.make_reference"


def test_every_variable_that_the_code_reads_is_documented():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("siftkit/**/*.py"))
    read = set(re.findall(r'environ(?:\.get\(|\[)"([A-Z]\w+)"', source))
    assert "SIFTKIT_CACHE_DIR" in read
    assert read <= {variable.name for variable in VARIABLES}


@pytest.mark.skipif(not shutil.which("mandoc") and not os.environ.get("CI"), reason="needs mandoc")
def test_man_pages_are_valid():
    command = ["mandoc", "-T", "lint", "-W", "warning", *ROOT.glob("man/*.1")]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def siftkit_calls(example):
    """The arguments of each siftkit command in a pipe."""
    for _, part in groupby(shlex.split(example), "|".__eq__):
        words = list(takewhile(lambda word: word not in (">", "<"), part))
        if "siftkit" in words:
            yield words[words.index("siftkit") + 1 :]


@pytest.mark.parametrize("command", DESCRIBED, ids=lambda command: command.name)
def test_help_has_examples_of_the_command_that_parse(command):
    calls = [call for example in command.examples for call in siftkit_calls(example)]
    for name, *arguments in calls:
        click_command(name).make_context(name, arguments)
    assert calls
    assert command.name in {"siftkit", *(name for name, *_ in calls)}
