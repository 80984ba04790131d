"""`apply` in a pipe, and the only ways in which code comes to run."""

import json
import subprocess
from pathlib import Path

import pytest

import siftkit
from tests.cli import document, pipe, rows, run
from tests.external.hosted import TOOLS, extension, needs_pi, python, tried, working_session
from tests.shared import ROOT

TRUNCATE = ["--python", TOOLS / "truncate.py"]
FIGURES = ("saved_cost", "saved_cost_after_retrievals")
STORING = """
let turns = 0;
pi.on("turn_end", ({ toolResultEntryIds: [targetId], messageEntryId }) => {
  if (++turns === 2) {
    return { entries: [{ type: "context_edit", targetId, replacement: { content: "gone" } }] };
  }
  if (turns === 6) {
    const firstKeptEntryId = messageEntryId;
    return { entries: [{ type: "compaction", summary: "So far.", firstKeptEntryId }] };
  }
});
"""


def assert_pipe_equals_try(path, *tool):
    row, staged = tried(path, *tool), pipe(path, ["apply", *tool])
    total = document("savings", stdin=staged)["total"]
    assert row["saved_cost"]
    assert [total[name] for name in FIGURES] == pytest.approx([row[name] for name in FIGURES])
    return staged


def test_a_compressor_gives_the_same_figures_down_a_pipe():
    staged = assert_pipe_equals_try(working_session().write(), *TRUNCATE)
    assert staged.count(b"[...]") == 9
    assert b"".join(siftkit.apply("session.jsonl", python=TOOLS / "truncate.py")) == staged


def test_it_stacks_with_other_stages_and_a_policy():
    path = working_session(turns=12, results=5).write()
    second = ["apply", "--command", "head -c 6000"]
    compact = ["compact", "--policy", "pi", "--window", 60_000]
    found = rows("savings", stdin=pipe(path, ["sift"], ["apply", *TRUNCATE], second, compact))
    assert [row["name"] for row in found] == ["sift", "truncate.py", "head -c 6000", "compaction"]
    assert [row["compressed"] for row in found[1:3]] == [60, 60]
    assert all(row["saved_cost"] > 0 for row in found[1:3])


def test_check_judges_the_stages_that_ran():
    path = working_session().write()
    staged = pipe(path, ["apply", *TRUNCATE])
    percent = 100 * tried(path, *TRUNCATE)["share_cautious"]
    for least, status in ((percent - 0.1, 0), (percent + 0.1, 1)):
        assert run("check", "--min-savings-percent", least, stdin=staged).status == status


def test_later_commands_run_nothing():
    tool = python("open('ran', 'a').write('x')\ndef compress(r):\n    return r.text[:99]\n")
    commands = ["apply", "--command", "touch ran; head -c 50"]
    staged = pipe(working_session().write(), ["apply", "--python", tool], commands)
    Path("ran").unlink()
    for command in (["compact"], ["savings"], ["stats"], ["check", "--min-savings-percent=-99"]):
        assert run(*command, stdin=staged).status == 0
    assert not Path("ran").exists()


@pytest.mark.parametrize("key", ["python", "command", "extension", "stages"])
def test_no_file_or_variable_names_code(key, monkeypatch):
    path = working_session().write()
    monkeypatch.setenv(f"SIFTKIT_{key.upper()}", "touch ran")
    assert "name a tool" in run("try", path).err
    Path("siftkit.toml").write_text(f'{key} = "touch ran"')
    assert run("try", path, "--command", "cat").status == 2
    assert not Path("ran").exists()


def test_try_sends_a_staged_session_to_apply():
    done = run("try", *TRUNCATE, stdin=pipe(working_session().write(), ["sift"]))
    assert done.status == 2
    assert "siftkit apply" in done.err


@needs_pi
def test_changes_that_last_one_request_travel_as_numbers():
    path = working_session(results=5).write()
    staged = assert_pipe_equals_try(path, "--extension", TOOLS / "sliding.js")
    assert b"[old]" not in staged
    compacted = run("compact", "--policy", "none", stdin=staged).data
    assert rows("savings", stdin=compacted)[0] == rows("savings", stdin=staged)[0]
    assert "this order works" in run("sift", stdin=staged).err


@needs_pi
def test_entries_that_an_extension_stores_are_written_for_pi():
    staged = assert_pipe_equals_try(working_session().write(), "--extension", extension(STORING))
    (edit,) = (each for each in map(json.loads, staged.splitlines()) if "targetId" in each)
    assert edit["replacement"] == {"content": "gone"}
    Path("staged.jsonl").write_bytes(staged)
    command = ["node", ROOT / "tests/pi/context.mjs", "staged.jsonl"]
    context = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert context["messages"][0]["summary"] == "So far."
    assert len(context["messages"]) == 14


@needs_pi
def test_what_cannot_be_priced_gives_no_figure_down_the_pipe():
    quiet = working_session()
    blocked = working_session()
    blocked.header["id"] = "second"
    blocked.user()
    blocked.tool("bash", {"command": "curl"}, "ok")
    tool = extension('pi.on("tool_call", ({ input }) => ({ block: input.command === "curl" }));')
    done = run("apply", quiet.write("a.jsonl"), blocked.write("b.jsonl"), "--extension", tool)
    assert done.status == 2
    assert "cannot be priced on b.jsonl: it blocks 1 call" in done.err
    assert done.data
    assert run("check", "--min-savings-percent", 0, stdin=done.data).status == 2
