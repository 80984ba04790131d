"""A session that has grown reuses earlier work, and must give what a first run gives."""

from pathlib import Path

import pytest

from benchmarks.histories import large_session
from siftkit.history import task
from siftkit.ledger.catalogue import Catalogue
from siftkit.measure.uses import find_uses
from siftkit.scenario.prepare import grew_from, prepare
from siftkit.session.read import read_sessions
from siftkit.stages import sift
from tests.cli import rows
from tests.generate import session_tree
from tests.shared import needs_shared, shared_files

SAVINGS = ("savings", "--by-tool", "--jobs", 1)


@pytest.fixture(autouse=True)
def follow_small_files(monkeypatch):
    monkeypatch.setattr(task, "_LEAST_BYTES_TO_FOLLOW", 1)


@pytest.fixture
def offers(monkeypatch):
    made, offer = [], sift._offer
    monkeypatch.setattr(sift, "_offer", lambda item: made.append(item) or offer(item))
    return made


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    large_session(path := tmp_path_factory.mktemp("large") / "whole.jsonl", 1.5)
    return path.read_bytes().splitlines(keepends=True)


def test_earlier_results_are_not_sifted_again(lines, offers):
    path = Path("growing.jsonl")
    path.write_bytes(b"".join(lines[:-40]))
    rows(*SAVINGS, path)
    first = len(offers)
    for end in (-25, -24, None):
        path.write_bytes(b"".join(lines[:end]))
        offers.clear()
        grown = rows(*SAVINGS, path)
        assert len(offers) < first / 2
        assert grown == rows(*SAVINGS, path, "--no-cache")


def test_a_file_that_was_also_changed_is_read_anew(lines):
    path = Path("growing.jsonl")
    path.write_bytes(b"".join(lines[:-20]))
    rows(*SAVINGS, path)
    path.write_bytes(b"".join(lines).replace(b"function", b"fanction"))
    assert rows(*SAVINGS, path) == rows(*SAVINGS, path, "--no-cache")


def _trace(lines, earlier=None):
    path = Path("part.jsonl")
    path.write_bytes(b"".join(lines))
    with path.open("rb") as stream:
        session, prepared = prepare(next(read_sessions(stream, "part")), Catalogue(), None)
    assert earlier is None or grew_from(earlier, prepared.trace)
    find_uses(session, prepared.trace, earlier)
    return prepared.trace


def _check_uses(lines):
    trace = _trace(lines[: len(lines) // 2])
    for end in (len(lines) * 3 // 4, *(len(lines) - back for back in (9, 6, 3, 0))):
        if end > len(trace.steps):
            trace = _trace(lines[:end], trace)
            assert trace == _trace(lines[:end])


@pytest.mark.parametrize("seed", range(6))
def test_uses_in_a_growing_tree_are_those_of_the_whole(seed):
    _check_uses(session_tree(seed, turns=30).data().splitlines(keepends=True))


@needs_shared
@pytest.mark.parametrize("path", shared_files("sessions/real/*.jsonl"))
def test_uses_in_a_growing_real_session_are_those_of_the_whole(path):
    _check_uses(path.read_bytes().splitlines(keepends=True))
