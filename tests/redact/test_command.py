"""A redacted session is a recorded one, for all that does not need its text."""

import os
from pathlib import Path

import pytest

import siftkit
from tests.check.sessions import failures
from tests.cli import pipe, rows, run
from tests.generate import session_tree
from tests.input.examples import saved, varied
from tests.simulate import bill
from tests.stages.own_stage import Head

FILE = "redacted.jsonl"


@pytest.fixture
def data():
    saved(pipe(varied().write(), ["redact"]), FILE)
    return Path(FILE).read_bytes()


def test_it_mixes_with_recorded_sessions_and_not_with_simulated_ones(data):
    os.mkdir("in")
    saved(data, "in/a.jsonl")
    session_tree(1).write("in/b.jsonl")
    saved(pipe(session_tree(2).write(), ["slim"]), "in/c.jsonl")
    assert [row["file"] for row in rows("stats", "in")] == ["in/a.jsonl", "in/b.jsonl"]
    assert len(rows("stats", stdin=pipe("in", ["sift"]))) == 2
    assert run("stats", "in/a.jsonl", "in/c.jsonl").status == 2
    assert "simulated" not in run("stats", "-v", FILE).err


def test_it_is_never_overwritten(data):
    result = run("stats", "session.jsonl", "-o", FILE)
    assert (result.status, Path(FILE).read_bytes()) == (2, data)


def test_it_comes_first_and_twice_is_once(data):
    assert pipe(FILE, ["redact"]) == data
    result = run("redact", stdin=pipe(FILE, ["sift"]))
    assert (result.status, result.out, "redact cannot follow sift" in result.err) == (2, "", True)


def test_a_script_finds_the_same_bill_in_it(data):
    assert bill(data) == pytest.approx(bill(Path("session.jsonl").read_bytes()))


@pytest.mark.parametrize(
    "command",
    [
        ["diff"],
        ["diff", "--mask"],
        ["retrieve", "ea8f163db38682925e4491c5"],
        ["savings", "--tokenizer", "o200k_base"],
        ["sift", "--stash", "stash"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("inputs", [[FILE], [FILE, "copy.jsonl"]])
def test_what_needs_the_text_says_so(data, command, inputs):
    saved(data, "copy.jsonl")
    result = run(*command, *inputs)
    assert (result.status, result.out) == (2, "")
    assert "is redacted" in result.err
    assert "needs the text" in result.err


def test_another_stage_needs_the_text(data):
    saved(pipe(FILE, ["slim"]), "staged.jsonl")
    for path in (FILE, "staged.jsonl"):
        with pytest.raises(siftkit.InputError, match=r"redacted, and \S+ needs the text"):
            siftkit.savings(path, stages=[Head()])
        with pytest.raises(siftkit.InputError, match="needs the text"):
            list(siftkit.stage(Head(), path))


def test_the_api(data):
    assert b"".join(siftkit.redact("session.jsonl")) == data


def test_damage_to_the_redacted_file_counts(data):
    assert failures(FILE, "--no-damaged-lines") == []
    saved(data + b">>>>>>> theirs\n", FILE)
    assert len(failures(FILE, "--no-damaged-lines")) == 1


def test_an_edited_bill_is_refused(data):
    result = run("stats", stdin=data.replace(b'"output":1,', b'"output":0,'))
    assert (result.status, "redact the original again" in result.err) == (2, True)
