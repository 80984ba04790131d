"""Folders, files that are no sessions, and simulated sessions among recorded ones."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.build import START
from tests.cli import pipe, rows, run, spawn
from tests.input.examples import saved, short

SESSION = short().data()


def zipped():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("session.jsonl", SESSION)
    return data.getvalue()


def tarred():
    member = tarfile.TarInfo("session.jsonl")
    member.size = len(SESSION)
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(SESSION))
    return data.getvalue()


UTF16 = "it seems to be UTF-16 text; save it as UTF-8"
OTHERS = {
    "empty": (b"", "it is empty"),
    "blank": (b"\n \n", "it is empty"),
    "text": (b"# Notes\n", "it seems to be plain text"),
    "binary": (b"\x89PNG\r\n\x1a\n\0\0\0", "it seems to be a binary file"),
    "json": (b'{\n  "name": "x"\n}\n', "it is JSON, but does not begin as any agent's sessions do"),
    "broken": (b'{"type": "ses', "no line of it is a JSON object"),
    "html": (b"<html></html>", "it seems to be an HTML or XML page, but not one that Pi exported"),
    "utf-16": (SESSION.decode().encode("utf-16"), UTF16),
    "utf-16-le": (SESSION.decode().encode("utf-16-le"), UTF16),
    "utf-16-be": (SESSION.decode().encode("utf-16-be"), UTF16),
    "zip": (zipped(), "it seems to be a zip archive; unpack it first"),
    "tar": (tarred(), "it seems to be a tar archive; unpack it first"),
    "xz": (lzma.compress(SESSION), "it seems to be an xz archive; unpack it first"),
    "bzip2": (bz2.compress(SESSION), "it seems to be a bzip2 archive; unpack it first"),
}
DAMAGED_GZIP = gzip.compress(SESSION)[:10] + b"\xff" * 50


@pytest.fixture
def folder():
    os.makedirs("all/deep")
    short("b", start=START + 1000).write("all/deep/b.jsonl")
    short("a").write("all/a.jsonl")
    return "all"


def files(result):
    return [line.partition(",")[0] for line in result.out.splitlines()[1:]]


def stats(*arguments):
    return run("stats", "--format", "csv", *arguments)


BOTH = ["all/a.jsonl", "all/deep/b.jsonl"]


@pytest.mark.parametrize("command", ["stats", "sift"])
@pytest.mark.parametrize("name", OTHERS)
def test_a_named_file_is_refused_with_what_it_seems_to_be(name, command):
    data, seems = OTHERS[name]
    result = run(command, saved(data, name))
    assert (result.status, result.out) == (2, "")
    assert result.err == f"error: {name}: not a session: {seems}\n"


@pytest.mark.parametrize("command", ["stats", "savings", "slim"])
def test_in_a_folder_they_are_skipped_and_counted(folder, command):
    clean = run(command, folder)
    for name, (data, _) in OTHERS.items():
        saved(data, f"all/{name}")
    result = run(command, "--strict", folder)
    assert (result.status, result.out) == (0, clean.out)
    assert result.err == f"warning: skipped 12 files that are not sessions\n{clean.err}"


def test_a_readme_beside_sessions_is_no_cause_for_a_warning(folder):
    clean = stats(folder).err
    saved(b"# Notes\n", "all/README.md")
    assert stats(folder).err == clean
    assert "skipped 1 file: it seems to be plain text" in stats("-v", folder).err
    saved(b"# Notes\n", "all/c.jsonl")
    assert stats(folder).err == f"warning: skipped 1 file that is not a session\n{clean}"


def test_one_bad_file_does_not_end_a_run(folder):
    saved(DAMAGED_GZIP, "all/0.gz")
    result = stats(folder)
    assert (result.status, files(result)) == (0, BOTH)
    assert result.err.startswith("warning: all/0.gz: the gzip data is damaged")
    assert len(rows("stats", stdin=pipe(folder, ["slim"]))) == 2
    assert stats("--strict", folder).status == 2


def test_a_bad_file_that_was_named_still_gives_the_rest_but_status_2(folder):
    result = stats(saved(b"notes", "notes.txt"), folder)
    assert (result.status, files(result)) == (2, BOTH)
    assert "notes.txt: not a session: it seems to be plain text; left out" in result.err


def test_nothing_to_read():
    os.mkdir("empty")
    assert [(each.status, each.err) for each in (stats("empty"), stats("gone"))] == [
        (2, "error: no session found in empty; name a session file or a folder of them\n"),
        (2, "error: gone: no such file or folder\n"),
    ]


def test_each_file_is_read_once_whatever_the_links(folder):
    os.symlink("..", "all/deep/loop")
    os.symlink("a.jsonl", "all/link.jsonl")
    os.symlink("gone", "all/dangling")
    os.mkfifo("all/pipe")  # reading it would wait for ever
    assert files(stats(folder, folder, "all/a.jsonl")) == BOTH


def test_a_file_name_that_is_not_utf8():
    name = os.fsdecode(b"caf\xe9.jsonl")
    assert rows("stats", saved(SESSION, name))[0]["file"] == "caf\ufffd.jsonl"
    assert rows("stats", stdin=pipe(name, ["slim"]))[0]["file"] == "caf\ufffd.jsonl"


def test_a_simulated_session_in_a_folder_is_left_out(folder):
    saved(pipe("all/a.jsonl", ["sift"]), "all/sifted.jsonl")
    result = stats(folder)
    assert (result.status, files(result)) == (0, BOTH)
    assert "all/sifted.jsonl: simulated by siftkit, so left out" in result.err


@pytest.mark.parametrize("command", ["stats", "slim"])
def test_a_named_simulated_session_is_not_mixed_in(folder, command):
    result = run(command, folder, saved(pipe("all/a.jsonl", ["sift"]), "sifted.jsonl"))
    assert result.status == 2
    assert result.err.startswith("error: sifted.jsonl")


@pytest.mark.parametrize("command", [["stats"], ["check", "--max-cost", "9"]], ids=str)
def test_a_simulated_session_alone_is_labelled(command):
    result = run(*command, stdin=pipe(saved(SESSION), ["sift"]))
    assert result.status == 0
    assert "simulated" in result.err


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: lines[:-1],
        lambda lines: lines[:3] + lines[4:],
        lambda lines: lines[1:],
        lambda lines: [*lines, b'{"type":"label","id":"new","parentId":null}\n'],
        lambda lines: [lines[0].replace(b'"sift_min_length"', b'"mask_keep"'), *lines[1:]],
    ],
    ids=["cut", "filtered", "headless", "continued", "other settings"],
)
def test_an_altered_simulated_session_is_refused(change):
    lines = pipe(saved(SESSION), ["sift"]).splitlines(keepends=True)
    result = run("sift", stdin=b"".join(change(lines)))
    assert (result.status, result.out) == (2, "")
    assert "again" in result.err


def test_a_pipe_is_read_when_nothing_is_named():
    assert spawn("stats", "--format", "jsonl", stdin=SESSION).rows[0]["file"] == "<stdin>"


def test_a_pipe_with_a_name_is_read_once():
    result = spawn("savings", "--format", "jsonl", "/dev/stdin", stdin=SESSION)
    assert result.rows == rows("savings", saved(SESSION))


def test_closed_standard_input():
    result = spawn("stats", "-", preexec_fn=lambda: os.close(0))
    assert (result.status, result.err[:32]) == (2, "error: standard input is closed;")


def test_no_command_changes_a_session(folder):
    before = Path("all/a.jsonl").read_bytes()
    assert [run(command, folder).status for command in ("savings", "sift", "compact")] == [0] * 3
    assert Path("all/a.jsonl").read_bytes() == before
