"""Codex's calls are understood by the rule of loss, and its text stays out of what is shared."""

import io
import json
import subprocess

import pytest

from siftkit.agents.codex.calls import tool_call
from siftkit.agents.codex.reader import read_sessions
from siftkit.session.containers import Transcript
from siftkit.session.content import Image
from tests.agents.codex.rollouts import (
    SAMPLE,
    answer,
    call,
    event,
    item,
    message,
    meta,
    output,
    read,
    record,
    rollout,
    saved,
    total,
    turn,
    uuid7,
)
from tests.cli import pipe, run
from tests.pi.ready import needs_pi
from tests.shared import ROOT
from tests.simulate import simulation

LINE = 'price = round(weight * rate, 2)  # "net"'
PATCH = f"*** Begin Patch\n*** Update File: a.py\n@@\n-{LINE}\n+pass\n*** End Patch"
EDITS = {
    "tool": item("custom_tool_call", name="apply_patch", input=PATCH),
    "shell": call("shell", command=["bash", "-lc", f"apply_patch <<'X'\n{PATCH}\nX"]),
    "script": item("custom_tool_call", name="exec", input=f"patch({json.dumps(PATCH)})"),
    "template": item("custom_tool_call", name="exec", input=f"patch(`{PATCH}`)"),
}
READS = {"cat": LINE, "nl": f"    12\t{LINE}", "json": json.dumps({"output": f"x\n{LINE}\n"})}
SECRET = "hunter2_password"


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("shown", READS)
def test_a_patch_needs_the_result_that_showed_its_old_lines(edit, shown):
    work = [call(cmd="cat a.py"), record(1000), output(READS[shown]), EDITS[edit], record(1040)]
    trace = simulation(rollout(meta(), turn(), work)).measured.trace
    (use,) = [use for step in trace.steps for use in step.uses if use.edit is not None]
    piece = trace.pieces[use.piece]
    assert [trace.steps[at].tool for at in piece.holders] == ["exec_command"]
    assert piece.length == len(LINE)


def test_a_patch_is_sorted_into_edits_new_files_and_paths():
    patch = PATCH.replace("*** End", "*** Add File: b.py\n+one\n+two\n*** End")
    found = tool_call({"type": "custom_tool_call", "name": "apply_patch", "input": patch})
    assert found.edits == [(LINE, "pass")]
    assert (found.written, found.commands) == (["one\ntwo"], ["a.py", "b.py"])


def test_only_built_in_tools_and_those_of_mcp_servers_keep_their_names():
    work = []
    for at, name in enumerate(["shell", "mcp__wiki__find", SECRET]):
        work += [call(name), record(1000 + at), output()]
    trace = simulation(rollout(meta(), turn(), work)).measured.trace
    names = [step.tool for step in trace.steps if step.tool]
    assert names == ["shell", "mcp__wiki__find", "not-a-name"]


def test_what_codex_adds_in_the_users_role_is_no_prompt():
    added = message("user", "<environment_context>here</environment_context>")
    session = read(rollout(meta(), added, turn("<b>Go</b>"), answer(1000), added))
    assert [each.kind for each in session.entries] == ["system", "user", "reply", "custom"]


def test_a_report_holds_no_image_data():
    image = {"type": "input_image", "image_url": "data:image/png;base64," + "A" * 40_000}
    data = rollout(meta(), turn(), call(), record(1000), output([image]))
    assert len(read(data).entries[-1].content.images[0].data) == 40_000
    (session,) = read_sessions(Transcript(io.BytesIO(data), "file", keeps_images=False))
    assert session.entries[-1].content.images == [Image()]


def test_a_redacted_subagent_stays_under_its_parent():
    saved(rollout(meta(), turn(), answer(1000)), "own")
    saved(rollout(meta(9, parent_thread_id=uuid7(0)), turn(), answer(2000)), "own", seconds=9)
    redacted = total("stats", stdin=pipe("own", ["redact"]))
    assert redacted["subagent_cost"] == total("stats", "own")["subagent_cost"] > 0


def test_a_redacted_session_has_none_of_the_text():
    first = meta(id=SECRET, cwd=f"/{SECRET}", forked_from_id=None, parent_thread_id=SECRET)
    first[1]["base_instructions"] = {"text": SECRET}
    kept = [message("user", SECRET)[1], {"type": "compaction", "encrypted_content": SECRET}]
    work = [call(SECRET, SECRET, cmd=SECRET), record(1000, response=SECRET), output(SECRET, SECRET)]
    compacted = "compacted", {"message": SECRET, "replacement_history": kept}
    data = rollout(first, message("developer", SECRET), turn(SECRET), work, compacted, answer(900))
    assert SECRET.encode() not in pipe(saved(data), ["redact"])


def figures(*arguments, stdin):
    found = total(*arguments, stdin=stdin)
    return {name: value for name, value in found.items() if isinstance(value, int | float)}


@pytest.fixture
def on_priority():
    first, rest = SAMPLE.read_bytes().split(b"\n", 1)
    tier = event("thread_settings_applied", thread_settings={"service_tier": "priority"})
    return first + b"\n" + rollout(tier) + rest


@pytest.mark.parametrize("command", [["stats"], ["savings"], ["replay", "--policy", "auto"]])
def test_a_redacted_session_gives_the_same_figures(command, on_priority):
    redacted = pipe(saved(on_priority), ["redact"])
    assert figures(*command, stdin=redacted) == pytest.approx(figures(*command, stdin=on_priority))


def test_a_pipe_costs_what_the_report_says(on_priority):
    policy = "--policy", "auto", "--compact-at", 21_000
    staged = pipe(saved(on_priority), ["sift"], ["compact", *policy])
    assert not any(problem.damage for problem in read(staged).problems)
    direct = figures("savings", *policy, stdin=on_priority)
    assert direct["saved_cost"]
    assert figures("savings", stdin=staged) == pytest.approx(direct)


@needs_pi
@pytest.mark.parametrize("stage", ["sift", "redact"])
def test_pi_opens_what_is_written(stage):
    work = [EDITS["script"], record(900), output(), *answer(950)]
    data = rollout(meta(), turn(), answer(1000), ("compacted", {"message": "So far."}), work)
    staged = saved(pipe(saved(data), [stage]), "staged").resolve()
    context = json.loads(subprocess.check_output(["node", ROOT / "tests/pi/context.mjs", staged]))
    roles = [each["role"] for each in context["messages"] if each["role"] != "system"]
    assert roles == ["compactionSummary", "assistant", "toolResult", "assistant"]


VIEWS = ("--by-day", "--by-model", "--by-turn", "--misses", "--dearest", "--context", "--accuracy")


@pytest.mark.parametrize(
    "command",
    [
        *(["stats", view] for view in VIEWS),
        *(["tune"], ["compare"], ["sections"], ["diff"], ["savings", "--by-tool"]),
        *(["check", "--max-cost", 100], ["report", "-o", "-"], ["try", "--command", "head -5"]),
    ],
    ids=lambda command: " ".join(map(str, command)),
)
def test_every_command_works(command):
    result = run(*command, SAMPLE, "--strict")
    assert result.status == 0, result.err
    assert result.out
