"""Side branches cost their own length, and each message still pays for just its requests."""

import gc
import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from benchmarks.shapes import write_shape
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.timeline import Timeline
from siftkit.reports import attribution
from siftkit.session.model import path_to
from tests.cli import rows, run
from tests.generate import session_tree
from tests.simulate import simulation

FEW, MANY = 130, 1300  # the fewer already hold a whole batch of edits


def _shaped(shape, count):
    write_shape(shape, path := Path(f"{shape}-{count}.jsonl"), count)
    return path


@pytest.mark.parametrize("shape", ["branches", "changed-branches"])
def test_ten_times_the_branches_charge_ten_times_the_messages(shape, monkeypatch):
    charged, charge = Counter(), attribution._MessageSums._charge

    def counting(self, first, end):
        charged[count] += end - first
        charge(self, first, end)

    monkeypatch.setattr(attribution._MessageSums, "_charge", counting)
    for count in (FEW, MANY):
        assert run("stats", "--context", "--no-cache", "-j1", _shaped(shape, count)).status == 0
    assert 0 < charged[MANY] <= 12 * charged[FEW]


@pytest.mark.parametrize(
    ("kind", "method"), [(Timeline, "_walk"), (attribution._MessageSums, "by_step")]
)
def test_ten_times_the_branches_take_ten_times_the_memory(kind, method, monkeypatch):
    """Only the walk is measured, since the session's text would hide its growth at this size."""
    peaks, walk = [], getattr(kind, method)

    def measured(self):
        gc.collect()  # it empties the lists of freed objects, whose reuse would go unseen
        tracemalloc.start()
        try:
            return walk(self)
        finally:
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()

    monkeypatch.setattr(kind, method, measured)
    for count in (FEW, MANY):
        path = _shaped("changed-branches", count)
        assert run("stats", "--dearest", "--no-cache", "-j1", path).status == 0
    few, many = peaks
    assert many <= 12 * few


def _sizes_at(steps, position):
    """Returns the sizes that a step finds on its branch, and where the context starts."""
    branch, sizes, kept = path_to([step.parent for step in steps], position), [], 0
    for at in branch:
        step = steps[at]
        if step.rescale != 1.0:
            factors = [step.recount] * kept + [step.rescale] * (len(sizes) - kept)
            sizes = [size * factor for size, factor in zip(sizes, factors, strict=True)]
        for edit in step.edits:
            sizes[branch.index(edit.target)] = edit.size.tokens
        if step.kind in kinds.NEW_CONTEXTS:
            kept = branch.index(step.kept_from(at))
        sizes.append(step.size.tokens)
    return branch[:-1], sizes[:-1], kept


@pytest.fixture(params=["changed-branches", *range(6)])
def path(request):
    is_shape = isinstance(request.param, str)
    return _shaped(request.param, 12) if is_shape else Path(session_tree(request.param).write())


def test_each_result_is_charged_for_the_requests_that_held_it(path):
    ledger = simulation(path.read_bytes()).ledger
    steps, tokens = ledger.steps, Counter()
    for request in ledger.requests:
        while steps[request].kind == kinds.WARM or request not in ledger.request_at:
            request = steps[request].parent  # a cache warm repeats the request before it
        branch, sizes, kept = _sizes_at(steps, request)
        for position, size in zip(branch[kept:], sizes[kept:], strict=True):
            if tool := steps[position].tool:
                tokens[f"results: {tool}"] += size
    shown = {row["name"]: row["tokens"] for row in rows("stats", "--context", path)}
    assert tokens
    assert {name: shown[name] for name in tokens} == pytest.approx(tokens, abs=1)


def test_the_timeline_knows_the_size_before_each_message(path):
    ledger = simulation(path.read_bytes()).ledger
    timeline = Timeline(ledger, Changes())
    for position in timeline.resizes:
        branch, sizes, _ = _sizes_at(ledger.steps, position)
        found = [timeline.dropped(first, position) for first in branch]
        assert found == pytest.approx(np.cumsum([0, *sizes[:-1]]), abs=1e-6)
        assert timeline.before[position] == pytest.approx(sum(sizes))
