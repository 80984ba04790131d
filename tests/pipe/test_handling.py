"""What may be done to a staged or redacted session, and what is refused."""

import gzip
import shutil
import subprocess
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from siftkit.pipe.records import checksum
from tests.cli import document, pipe, rows, run
from tests.generate import session_tree
from tests.input.examples import STAGES, as_lines, varied
from tests.simulate import entries

needs_jq = pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
either_kind = pytest.mark.parametrize("stages", [STAGES, [["redact"]]], ids=["staged", "redacted"])


def _jq(*arguments):
    def apply(data):
        return subprocess.run(
            ["jq", *arguments], input=data, capture_output=True, check=True
        ).stdout

    return pytest.param(apply, id=" ".join(["jq", *arguments]), marks=needs_jq)


@either_kind
@pytest.mark.parametrize(
    "change",
    [
        _jq("."),
        _jq("-S", "-c", "."),
        _jq("-s", "-a", "."),
        pytest.param(gzip.compress, id="gzip"),
        pytest.param(lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"), id="CRLF"),
        pytest.param(lambda data: as_lines(entries(data), sort_keys=True), id="Python"),
    ],
)
def test_it_may_be_joined_and_written_anew(stages, change):
    paths = [session_tree(seed).write(f"{seed}.jsonl") for seed in (1, 2)]
    data = b"".join(pipe(path, *stages) for path in paths)
    assert len(rows("stats", stdin=data)) == 2
    for report in ("stats", "savings", "sections"):
        assert document(report, stdin=change(data)) == document(report, stdin=data)


@either_kind
@pytest.mark.parametrize(
    "change",
    [
        lambda lines: lines[:1],
        lambda lines: lines[:-1],
        lambda lines: [*lines[:-1], lines[-1][:-9]],
        lambda lines: [each for each in lines if b'"role":"toolResult"' not in each],
        lambda lines: [*lines[:2], lines[3], lines[2], *lines[4:]],
        lambda lines: [*lines, b'{"type":"label","id":"new","parentId":null}\n'],
        lambda lines: lines[1:],
    ],
    ids=["header alone", "cut", "torn", "filtered", "reordered", "continued", "no header"],
)
def test_it_may_not_lose_or_gain_an_entry(stages, change):
    lines = pipe(varied().write(), *stages).splitlines(keepends=True)
    result = run("stats", stdin=b"".join(change(lines)))
    assert (result.status, result.out, "again" in result.err) == (2, "", True)


def _crafted(where, value):
    """With a right checksum. `where` starts at the header's record, or at that of a line."""
    header, *rest = every = entries(pipe(varied().write(), ["sift"], ["compact"]))
    record = every[where[0] - 1]["siftkit"]
    reduce(getitem, where[1:-1], record)[where[-1]] = value
    steps = [entry["siftkit"] for entry in rest if "added" not in entry["siftkit"]]
    header["siftkit"]["checksum"] = checksum(header["siftkit"], steps)
    return as_lines(every)


def test_the_crafting_itself_does_no_harm():
    assert run("savings", stdin=_crafted((5, "line"), 5)).status == 0


@pytest.mark.parametrize(
    ("where", "value"),
    [
        ((1, "trace", "leaf"), 999),
        ((1, "trace", "started"), 1e300),
        ((1, "trace", "models"), {}),
        ((1, "trace", "models", "test/test-model", "window"), 0),
        ((1, "trace", "models", "test/test-model", "counter", "weights"), [1]),
        ((1, "trace", "pieces"), []),
        ((1, "trace", "pieces", 0), [[999]]),
        ((1, "trace", "pieces", 0), [[1], 0, 0, 0, [999]]),
        ((1, "notes", "sift", "remarks"), {}),
        ((1, "notes", "sift", "changes", "cache_resets"), [999]),
        ((1, "carried"), [{"ran_as": "other", "ran_in": 0}]),
        ((1, "settings", "dp_p_input"), None),
        ((1, "settings", "policy"), "other"),
        ((1, "stages"), []),
        ((5, "parent"), 3),
        ((5, "kind"), "other"),
        ((5, "usage"), None),
        ((5, "usage", "output"), -1),
        ((5, "reach"), 999),
        ((5, "rescale"), 1e16),
        ((6, "size", "tokens"), -5),
        ((6, "edits"), [{"target": 30, "size": {}}]),
        ((6, "first_kept"), 30),
        ((6, "edits"), [{"target": 1, "size": {}, "hidden": 1.5}]),
        ((5, "prompt_uses"), [[999]]),
    ],
    ids=str,
)
def test_impossible_records_are_refused(where, value):
    result = run("savings", stdin=_crafted(where, value))
    assert (result.status, result.out) == (2, "")
    assert "run the stages again" in result.err or "redact the original" in result.err


def test_a_later_format_is_named():
    assert "by a newer siftkit" in run("stats", stdin=_crafted((1, "format"), 4)).err


@pytest.mark.parametrize("stage", ["sift", "slim", "mask", "compact"])
def test_the_header_does_not_name_the_home_folder(stage, monkeypatch):
    def file_after(path):
        return entries(pipe(path, [stage]))[0]["siftkit"]["file"]

    for folder in ("alice/work", "alice2"):
        Path(folder).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(Path("alice").resolve()))
    inside, beside = (Path(varied().write(f"{at}/s.jsonl")) for at in ("alice/work", "alice2"))
    assert file_after(inside.resolve()) == file_after(inside) == "~/work/s.jsonl"
    assert file_after(beside.resolve()) == str(beside.resolve())
    monkeypatch.chdir("alice")
    assert file_after("work/s.jsonl") == "work/s.jsonl"
