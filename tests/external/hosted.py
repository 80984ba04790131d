"""Running `try` with small tools that a test writes."""

import os
import time
from pathlib import Path

import psutil
import pytest

from tests.build import Builder, prose
from tests.cli import rows
from tests.pi.ready import needs_pi as needs_pi
from tests.shared import ROOT

TOOLS = Path(__file__).parent / "tools"
THIRD_PARTY = Path(__file__).parent / "third_party"
PI = ROOT / "tests/pi/node_modules"
EXAMPLES = PI / "@earendil-works/pi-coding-agent/examples/extensions"

needs_third_party = pytest.mark.skipif(
    not os.environ.get("CI") and not (THIRD_PARTY / ".installed/python").is_dir(),
    reason="needs the tools that `.ci/external-tools python` installs",
)


def working_session(turns=3, results=3, tokens=3000):
    built = Builder()
    for _ in range(turns):
        built.user()
        for _ in range(results):
            built.tool("bash", {"command": "make"}, prose(tokens, len(built.entries)))
        built.reply()
    return built


def extension(body, name="tool.js", imports=""):
    Path(name).write_text(f"{imports}\nexport default (pi) => {{\n{body}\n}};\n")
    return name


def python(body, name="mine.py"):
    Path(name).write_text(body)
    return f"{name}:compress"


def tried(*arguments):
    """The row of the one tool."""
    (row,) = (each for each in rows("try", *arguments) if each["name"] != "sift")
    return row


def tried_extension(body, *arguments, session=None, imports=""):
    path = (session or working_session()).write()
    return tried(path, "--extension", extension(body, imports=imports), *arguments)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert found
    return found


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
