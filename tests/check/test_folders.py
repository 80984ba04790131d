"""Every session in a folder is checked, or there is no verdict."""

import gzip
import os
from pathlib import Path

import pytest

import siftkit
from tests.check.sessions import failures, refusal, with_a_miss
from tests.input.examples import short

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
UNREADABLE = [
    ("b.jsonl", short().data().decode().encode("utf-16"), "UTF-16"),
    ("b.jsonl", b"", "empty"),
    ("B.JSONL", b"\n\n", "empty"),
    ("b.jsonl", POINTER, "Git LFS"),
    ("b.jsonl.gz", POINTER, "Git LFS"),
    ("b.jsonl.gz", gzip.compress(b""), "empty"),
    ("b.jsonl.deleted.2026-09-02T00-00-00.000Z.zst", POINTER, "Git LFS"),
    ("b.jsonl.reset.2026-09-02T00-00-00.000Z", b"", "empty"),
    ("b.jsonl.xz", b"\xfd7zXZ\0", "xz archive"),
    ("b.jsonl", b"\0GITCRYPT\0" + bytes(range(256)), "binary"),
    ("b.jsonl", b'{"kind":"header","version":4}\n', "format 4"),
    ("b.jsonl", b'{"event":1}\n', "does not begin as any agent's"),
    ("b.gz", gzip.compress(b"x")[:10] + b"\xff" * 20, "damaged"),
]
HARMLESS = {
    "README.md": b"# Sessions\n",
    ".gitkeep": b"",
    "baseline.json": b'{\n  "siftkit_baseline": 1\n}\n',
    "shot.png": POINTER,
    "._a.jsonl": b"\0\5\26\7",
    "a.jsonl.lock": b'{"pid":1}',
    "a.jsonl.sha256": b"4d7a  a.jsonl\n",
    "a.trajectory.jsonl": b"",
    "trace.jsonl": b'{"traceSchema":"openclaw-trajectory","sessionId":"s"}\n',
    "copy.jsonl": b'{"recordType":"message","message":{"role":"assistant"}}\n',
    "subagent-artifacts/run_transcript.jsonl": b"",
}


@pytest.fixture(autouse=True)
def folder(isolated):
    os.makedirs("in/subagent-artifacts")


@pytest.mark.parametrize("is_alone", [False, True])
@pytest.mark.parametrize(("name", "data", "cause"), UNREADABLE, ids=[c for *_, c in UNREADABLE])
def test_what_is_named_like_a_session_must_be_one(name, data, cause, is_alone):
    if not is_alone:
        with_a_miss("in/a.jsonl")
    Path("in", name).write_bytes(data)
    for budget in (["--max-cost", 1], ["--write-baseline", "new.json"]):
        message = refusal("in", *budget)
        assert f"in/{name}" in message
        assert cause in message
    assert not Path("new.json").exists()
    with pytest.raises(siftkit.InputError, match=cause):
        siftkit.check("in", {"max_cost": 1})


def test_a_link_that_leads_nowhere():
    with_a_miss("in/a.jsonl")
    os.symlink("nowhere", "in/latest")
    assert failures("in", "--max-cost", 1) == []
    os.symlink("nowhere", "in/b.jsonl")
    assert "in/b.jsonl (No such file" in refusal("in", "--max-cost", 1)


def test_narrowing_hides_no_unreadable_file():
    with_a_miss("in/a.jsonl")
    Path("in/b.jsonl").write_bytes(POINTER)
    assert "in/b.jsonl" in refusal(
        "in", "--max-cost", 1, "--model", "test", "--since", "2026-01-01"
    )


def test_files_that_are_known_to_be_no_sessions_do_no_harm():
    for name, data in HARMLESS.items():
        Path("in", name).write_bytes(data)
    assert refusal("in", "--max-cost", 1).startswith("no session found")
    with_a_miss("in/a.jsonl")
    assert failures("in", "--max-cost", 1) == []
