"""An agent that only builds typed entries gets every command, and the pipe writes it as Pi's."""

import gzip
import io
import json
import subprocess
from pathlib import Path

import pytest

from siftkit.agents.known import AGENTS
from siftkit.history.reading import read_sessions
from tests.agents.made_up import SECRET, MadeUpAgent, transcript
from tests.cli import document, pipe, rows, run
from tests.input.examples import saved
from tests.pi.ready import needs_pi
from tests.simulate import simulation

MASK = ["--mask-keep", 2, "--mask-trigger", 5000, "--mask-min-free", 2000]


@pytest.fixture(autouse=True)
def known(monkeypatch):
    monkeypatch.setitem(AGENTS, MadeUpAgent.name, MadeUpAgent())


def read(data):
    (session,) = read_sessions(io.BytesIO(data), "file")
    return session


def figures(*arguments, data):
    total = document(*arguments, stdin=data)["total"]
    return {name: value for name, value in total.items() if isinstance(value, int | float)}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_its_bill_is_the_sum_of_its_requests(pack):
    lines = map(json.loads, transcript().splitlines())
    tokens = [line["tokens"] for line in lines if "tokens" in line]
    cost = sum(3.75 * new + 0.3 * cached + 15 * 40 for new, cached in tokens) / 1e6
    assert figures("stats", data=pack(transcript()))["cost"] == pytest.approx(cost)


def test_a_request_in_two_files_is_billed_once():
    files = [saved(transcript(chat), f"{chat}.jsonl") for chat in ("first", "fork")]
    assert (
        document("stats", *files)["total"]["cost"] == document("stats", files[0])["total"]["cost"]
    )


def test_it_is_narrowed_and_named_without_quick_looks():
    path = saved(transcript())
    assert [row["project"] for row in rows("stats", path, "--project", "shop")][:1] == [
        "/work/shop"
    ]
    assert "/work/shop" not in run("stats", path, "--project", "elsewhere").out


def test_the_rule_of_loss_finds_an_edits_old_text_in_a_numbered_result():
    trace = simulation(transcript()).measured.trace
    (use,) = [use for step in trace.steps for use in step.uses if use.edit is not None]
    assert [trace.steps[at].line for at in trace.pieces[use.piece].holders] == [5]


@pytest.mark.parametrize("compacts", [False, True])
def test_a_staged_session_has_the_same_entries_and_remembers_the_agent(compacts):
    data = transcript(compacts=compacts)
    staged = pipe(saved(data), ["slim"])
    original, written = read(data), read(staged)
    assert not any(problem.damage for problem in written.problems)
    for old, new in zip(original.entries, written.entries, strict=True):
        for name in ("kind", "id", "parent", "time", "model", "tool", "call_id", "cut"):
            assert getattr(new, name) == getattr(old, name)
        assert new.content.prompt.keys() == old.content.prompt.keys()
        assert old.content.prompt or new.content.text == old.content.text
        assert new.content.images == old.content.images
        assert [call.strings for call in new.content.calls] == [
            call.strings for call in old.content.calls
        ]
    assert simulation(staged).measured.trace.agent == MadeUpAgent.name


def test_a_pipe_costs_what_the_report_says():
    data = transcript()
    staged = pipe(saved(data), ["sift"], ["mask", *MASK])
    direct = figures("savings", "--no-slim", "--policy", "recorded", "--mask", *MASK, data=data)
    assert direct["saved_cost"]
    assert figures("savings", data=staged) == direct


def test_a_redacted_session_gives_the_same_figures_and_none_of_the_text():
    data = transcript()
    redacted = pipe(saved(data), ["redact"])
    assert SECRET.encode() not in redacted
    assert figures("savings", data=redacted) == figures("savings", data=data)
    trace = simulation(redacted).measured.trace
    assert trace.agent == MadeUpAgent.name
    assert {step.tool for step in trace.steps} == {"", "View", "Change", "not-a-name"}


@needs_pi
@pytest.mark.parametrize("stage", ["sift", "redact"])
def test_pi_opens_what_is_written(stage):
    path = Path(saved(pipe(saved(transcript(compacts=True)), [stage]), "staged.jsonl")).resolve()
    script = Path(__file__).parents[1] / "pi/context.mjs"
    context = json.loads(subprocess.check_output(["node", script, path]))
    roles = [each["role"] for each in context["messages"] if each["role"] != "system"]
    assert roles == ["compactionSummary", *["assistant", "toolResult"] * 3]
