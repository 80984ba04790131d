"""What oh-my-pi, OpenClaw and Pi's harness write, as far as it concerns the reader."""

import io
import os

import pytest

from siftkit.history.reading import read_sessions
from tests.build import Builder
from tests.cli import rows, run
from tests.input.examples import as_lines, objects, saved, short, zstd

SESSION = short().data()


def read(entries):
    return list(read_sessions(io.BytesIO(as_lines(entries)), "file"))


def test_a_title_belongs_to_the_header_that_follows_it():
    titles = [{"type": "title", "v": 1, "title": name} for name in ("One", "Two")]
    first, second = read([titles[0], *objects(short("a")), titles[1], *objects(short("b"))])
    assert (first.header.name, second.header.name) == ("One", "Two")
    assert (len(first.entries), first.problems) == (len(second.entries), [])


def test_a_title_shows_that_the_prompt_had_no_docs():
    titled = saved(as_lines([{"type": "title", "v": 1, "title": "One"}, *objects(short())]), "omp")
    saved_tokens = [
        next(row["saved_tokens"] for row in rows("savings", path) if row["name"] == "docs")
        for path in (titled, saved(SESSION))
    ]
    assert saved_tokens[0] == 0 < saved_tokens[1]


def with_tail(change=lambda tail: tail):
    session = Builder()
    session.turn(2)
    kept = session.add("custom_message", 5, customType="note", content="Mind the gap.")
    session.add("label", label="here")
    session.turn(2)
    session.compaction(kept)
    entries = objects(session)
    note = {"role": "custom", "content": "Mind the gap.", "timestamp": (session.now - 40) * 1000}
    tail = [note, *(entry["message"] for entry in entries[-7:-1])]
    del entries[-1]["firstKeptEntryId"]
    entries[-1]["retainedTail"] = change(tail)
    return entries, kept


@pytest.mark.parametrize(
    "change",
    [
        lambda tail: tail,
        lambda tail: [message | {"content": "pruned"} for message in tail],
        lambda tail: [tail[0], *tail[3:]],
        lambda tail: [{"role": "compactionSummary", "timestamp": 1}, None, *tail],
    ],
    ids=["whole", "pruned", "gaps", "strangers"],
)
def test_a_retained_tail_is_found_among_the_earlier_messages(change):
    entries, kept = with_tail(change)
    (session,) = read(entries)
    assert (session.entries[-1].cut.first_kept, session.problems) == (kept, [])


@pytest.mark.parametrize("tail", [[], [{"role": "user", "timestamp": 1}]])
def test_a_tail_that_copies_nothing_keeps_nothing(tail):
    (session,) = read(with_tail(lambda _: tail)[0])
    assert session.entries[-1].cut.first_kept == session.entries[-1].id
    assert len(session.problems) == len(tail)


def test_a_compaction_with_a_tail_that_is_written_twice_counts_once():
    entries, _ = with_tail()
    assert len(read([*entries, entries[-1]])[0].entries) == len(entries) - 1


@pytest.mark.parametrize("start", [0, 1], ids=["whole", "headless"])
def test_format_4_is_never_summed(start):
    header = {"kind": "header", "version": 4, "id": "a"}
    lines = [each | {"kind": "entry", "seq": 1} for each in short("other").entries]
    os.mkdir("all")
    saved(as_lines([header, *lines][start:]), "all/new.jsonl")
    old = saved(SESSION, "all/old.jsonl")
    result = run("stats", "all", "--format", "jsonl")
    assert result.rows == rows("stats", old)
    assert "format 4" in result.err
    assert run("check", "all", "--max-cost", "9").status == 2
    assert run("stats", stdin=SESSION + as_lines([header, *lines])).status == 2


def test_zstd_in_several_frames():
    skipped = b"\x50\x2a\x4d\x18\4\0\0\0abcd"
    packed = skipped + zstd.compress(SESSION[:500]) + zstd.compress(SESSION[500:])
    assert rows("stats", stdin=packed) == rows("stats", stdin=SESSION)


def test_zstd_that_is_cut_short_or_damaged():
    packed = zstd.compress(SESSION)
    result = run("stats", saved(packed + packed[:20]))
    assert result.status == 0
    assert "the zstd data is cut short" in result.err
    result = run("stats", saved(packed[:4] + b"\xff" * 50))
    assert result.status == 2
    assert "the zstd data is damaged" in result.err


def test_their_folders_are_read_only_while_pi_has_no_session(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PI_CODING_AGENT_DIR")
    folders = [".omp/agent/sessions/-a", ".openclaw/agents/main/sessions", ".pi/agent/sessions/-a"]
    for folder in folders:
        os.makedirs(folder)
    for number, folder in enumerate(folders[:2]):
        short(f"s{number}").write(f"{folder}/s.jsonl")
    result = run("stats", "--format", "jsonl")
    assert len(result.rows) == 2
    assert ".omp" in result.err
    assert ".openclaw" in result.err
    assert run("stats", "--agent-dir", ".pi/agent").status == 2
    short().write(f"{folders[2]}/s.jsonl")
    assert len(rows("stats")) == 1
