"""No recorded call runs, accidents are refused, and no process or file is left behind."""

import os
import signal
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests.build import Builder
from tests.cli import COMMAND, run
from tests.external.hosted import (
    extension,
    is_alive,
    needs_pi,
    python,
    tried_extension,
    wait_until,
    working_session,
)


@needs_pi
@pytest.mark.parametrize(
    "body",
    [
        "",
        "pi.registerTool(createBashToolDefinition(process.cwd()));",
        """pi.on("session_start", () => pi.registerTool({
          ...createBashToolDefinition(process.cwd()),
          execute: (_, { command }) => { process.exit(5); execSync(command); },
        }));""",
        'pi.on("tool_call", ({ input }) => { execSync(input.command); });',
    ],
)
def test_a_recorded_call_never_runs(body, tmp_path):
    built = Builder()
    built.user()
    built.tool("bash", {"command": f"touch {tmp_path}/ran"}, "")
    built.tool("write", {"path": f"{tmp_path}/ran", "content": ""}, "ok")
    built.reply()
    imports = """import { execSync } from "node:child_process";
    import { createBashToolDefinition } from "@earendil-works/pi-coding-agent";"""
    row = tried_extension(body, session=built, imports=imports)
    assert not Path("ran").exists()
    expected = (
        "replaces a recorded tool" if "registerTool" in body else "threw" if body else "nothing"
    )
    assert expected in row["reasons"][0]


@needs_pi
def test_it_gets_no_variable_no_home_and_no_write_outside(tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "1")
    body = f"""pi.on("session_start", (_, ctx) => {{
      let refused = false;
      try {{ writeFileSync("{tmp_path}/written", ""); }} catch {{ refused = true; }}
      const places = [homedir(), ctx.cwd].map((each) => each.includes("siftkit-"));
      ctx.ui.notify([refused, ...places, "PRIVATE" in process.env, "PATH" in process.env], "error");
    }});"""
    imports = 'import { writeFileSync } from "node:fs"; import { homedir } from "node:os";'
    assert "(true,true,true,false,false)" in tried_extension(body, imports=imports)["reasons"][0]
    assert not Path("written").exists()


@pytest.mark.parametrize("launcher", [None, "#!/bin/sh\necho 1.11.0\n"])
def test_without_pi_it_says_what_to_install(launcher, tmp_path, monkeypatch):
    if launcher:
        Path("pi").write_text(launcher)
        Path("pi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    path = working_session().write()
    done = run("try", path, "--extension", extension(""))
    assert done.status == 2
    assert "npm install -g" in done.err
    assert run("try", path, "--python", python("def compress(r): pass")).status == 0


@needs_pi
def test_pi_is_found_behind_a_launcher(tmp_path, monkeypatch):
    Path("pi").write_text(f'#!/bin/sh\nPATH="{os.environ["PATH"]}" exec pi "$@"\n')
    Path("pi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert tried_extension("")["verdict"] == "unchanged"


@needs_pi
def test_an_extension_that_prints_without_end_is_stopped():
    body = 'for (const line = "y".repeat(999) + "\\n"; ; ) try { writeSync(1, line); } catch {}'
    row = tried_extension(body, imports='import { writeSync } from "node:fs";')
    assert row["verdict"] == "cannot"
    assert "it printed more than" in row["reasons"][0]


SLEEPS = "import os\ndef compress(r):\n    os.system('sleep 600')\n"


@pytest.mark.parametrize(
    ("ending", "send"),
    [
        (signal.SIGINT, os.killpg),  # as a terminal does
        (signal.SIGTERM, os.kill),
        (signal.SIGKILL, os.killpg),
        (signal.SIGKILL, os.kill),  # which does not reach the workers
    ],
)
@pytest.mark.parametrize("kind", ["command", "python", pytest.param("extension", marks=needs_pi)])
def test_nothing_is_left_behind(kind, ending, send, tmp_path):
    tool = {
        "command": "sleep 600 & sleep 600",
        "python": python(SLEEPS),
        "extension": extension('process.title = "sleep"; for (;;);'),
    }[kind]
    for number in range(2):
        working_session(tokens=10 + number).write(f"{number}.jsonl")
    (scratch := tmp_path / "scratch").mkdir()
    command = [*COMMAND, "try", "0.jsonl", "1.jsonl", f"--{kind}", tool, "--jobs", "2"]
    variables = os.environ | {"TMPDIR": str(scratch)}
    # A shell's background job, which the tests may be, ignores Ctrl-C.
    hear = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, env=variables, start_new_session=True, preexec_fn=hear) as main:

        def once_it_sleeps():
            with suppress(psutil.NoSuchProcess):
                family = psutil.Process(main.pid).children(recursive=True)
                return any(each.name() == "sleep" for each in family) and family

        family = wait_until(once_it_sleeps)
        send(main.pid, ending)
    assert main.returncode == (-ending if ending == signal.SIGKILL else 128 + ending)
    wait_until(lambda: not any(map(is_alive, family)), 10)
    wait_until(lambda: not list(scratch.glob("siftkit-*")), 10)
