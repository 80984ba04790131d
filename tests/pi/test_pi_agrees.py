"""Pi's own SessionManager finds the same context in a stage's output as siftkit does."""

import json
import subprocess
from pathlib import Path

import pytest

from siftkit.engine.ledger import trace as kinds
from siftkit.tokens.pi import estimate
from tests.cli import pipe
from tests.generate import session_tree
from tests.input.examples import as_html, objects, saved, varied
from tests.pi.ready import needs_pi
from tests.shared import SAMPLES, SHARED, needs_shared
from tests.simulate import entries, scenario, simulation

HERE = Path(__file__).parent
SMALL = {"window": 40_000, "keep_recent_tokens": 3000, "reserve_tokens": 15_000}
OPTIONS = [item for name, value in SMALL.items() for item in ("--" + name.replace("_", "-"), value)]
MASK = {"mask": True, "mask_keep": 3, "mask_trigger": 5000, "mask_min_free": 2000}
MASK_STAGE = ["mask", "--mask-keep", 3, "--mask-trigger", 5000, "--mask-min-free", 2000]
PIPES = [
    ([["sift"]], {"sift": True}),
    ([["slim"]], {"slim": True}),
    ([MASK_STAGE], MASK),
    ([["compact", "--policy", "none"]], {"policy": "none"}),
    ([["compact", "--policy", "pi", *OPTIONS]], {"policy": "pi"} | SMALL),
    (
        [["sift"], ["slim"], MASK_STAGE, ["compact", *OPTIONS]],
        {"sift": True, "slim": True, "policy": "dp"} | MASK | SMALL,
    ),
]


pytestmark = needs_pi


def _own_context(model, settings):
    """The number of messages at the leaf, Pi's estimate of them, and whether there is a summary."""
    run = model.replay(settings)
    branch, made = model.branch(settings), run.on_active_branch
    first = model.ledger.tree.depths[made[-1].first_kept] if made else 0
    sums = branch.estimates.sums(len(branch.steps))
    removed = {edit.target for step in branch.steps for edit in step.edits if not edit.size.chars}
    recorded_edits = {edit.target for step in branch.steps for edit in step.edits}
    messages = [
        position
        for position, step in zip(branch.positions[first:], branch.steps[first:], strict=True)
        if step.kind in kinds.MESSAGES and position not in removed
    ]
    masked = sum(
        estimate(edit.size.chars) - estimate(run.timeline.size(edit.target).chars)
        for edits in run.edits.values()
        for edit in edits
        if edit.target in messages and edit.target not in recorded_edits
    )
    return len(messages), int(sums[-1] - sums[first]) + masked, bool(made)


def _check(path):
    files = [Path(f"staged-{number}.jsonl").resolve() for number in range(len(PIPES))]
    for file, (stages, _) in zip(files, PIPES, strict=True):
        file.write_bytes(pipe(path, *stages))
    done = subprocess.run(["node", HERE / "context.mjs", *files], capture_output=True, check=True)
    model = simulation(Path(path).read_bytes())
    has_prompt = any(step.kind == kinds.SYSTEM for step in model.trace.steps)
    for file, (_, values), line in zip(files, PIPES, done.stdout.split(b"\n"), strict=False):
        pis = json.loads(line)
        roles = [message["role"] for message in pis["messages"]]
        sizes = [
            size
            for role, size in zip(roles, pis["estimates"], strict=True)
            if role not in ("system", "compactionSummary")
        ]
        assert pis["entries"] == len(entries(file.read_bytes())) - 1
        assert (len(sizes), sum(sizes), "compactionSummary" in roles) == _own_context(
            model, scenario(**values)
        ), values
        assert ("system" in roles) == has_prompt


def _check_redacted(path):
    """Pi finds the same messages in it as in the original, and in what stages make of both."""
    redacted = saved(pipe(path, ["redact"]), "redacted.jsonl")
    staged = [
        saved(pipe(each, *PIPES[-1][0]), f"all-{number}.jsonl")
        for number, each in enumerate((path, redacted))
    ]
    files = saved(pipe(path, ["compact", "--policy", "recorded"]), "plain.jsonl"), redacted, *staged
    done = subprocess.run(["node", HERE / "context.mjs", *files], capture_output=True, check=True)
    shapes = [
        (pis["entries"], [(each["role"], each.get("toolName")) for each in pis["messages"]])
        for pis in entries(done.stdout)
    ]
    assert shapes[0][1]
    assert (shapes[1], shapes[3]) == (shapes[0], shapes[2])


def test_every_kind_of_entry_redacted():
    _check_redacted(varied().write())
    _check_redacted(saved(as_html(objects(varied()), leaf="0000000c"), "export.html"))


@pytest.mark.parametrize("name", ["refactor", "compacted-migration"])
def test_samples(name):
    _check(SAMPLES / f"{name}.jsonl")
    _check_redacted(SAMPLES / f"{name}.jsonl")


@pytest.mark.parametrize("seed", range(4))
def test_generated_trees(seed):
    _check(path := session_tree(seed, turns=25).write())
    _check_redacted(path)


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        "recorded/tree",
        "recorded/autocompact",
        "recorded/sections",
        "recorded/events",
        "real/opus-two-compactions",
    ],
)
def test_recorded_sessions(name):
    _check(SHARED / f"sessions/{name}.jsonl")
    _check_redacted(SHARED / f"sessions/{name}.jsonl")
