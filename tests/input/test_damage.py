"""Damage is reported with file and line, and only the damaged part is lost."""

import gzip
import json

import pytest

from tests.cli import rows, run
from tests.input.examples import as_lines, objects, outputs, saved, short

ENTRIES = objects(short())
LINES = as_lines(ENTRIES).splitlines(keepends=True)
CLEAN = b"".join(LINES)
CUT = "the line is cut short or is not JSON, and was skipped"
FUSED = "a torn line is fused to a whole entry, which was recovered"
NO_OBJECT = "the line is not a JSON object, and was skipped"
NO_ENTRY = "the object is not a session entry, and was skipped"
ATTACHED = "the entry was attached to the one before it"


def with_line(number, data):
    return b"".join([*LINES[: number - 1], data, *LINES[number:]])


def with_fields(number, **fields):
    return with_line(number, as_lines([ENTRIES[number - 1] | fields]))


def with_usage(usage):
    return with_fields(9, message=ENTRIES[8]["message"] | {"usage": usage})


LOSSLESS = {
    "cut short": (CLEAN + LINES[4][:70], 10, CUT),
    "cut inside a character": (CLEAN + b'{"type":"message","text":"caf\xc3', 10, CUT),
    "torn, then whole": (with_line(5, LINES[3][:200] + LINES[4]), 5, FUSED),
    "torn at a value, then whole": (with_line(5, b'{"message":' + LINES[4]), 5, FUSED),
    "whole, then torn": (with_line(5, LINES[4][:-1] + LINES[5][:50] + b"\n"), 5, FUSED),
    "NUL before an entry": (with_line(5, b"\0" * 4096 + LINES[4]), 5, "NUL bytes were skipped"),
    "NUL at the end": (CLEAN + b"\0" * 4096, 10, "NUL bytes were skipped"),
    "NUL at the start": (b"\0" * 70_000 + CLEAN, 1, "NUL bytes were skipped"),
    "bad UTF-8": (with_line(2, b'{"x":"\xff",' + LINES[1][1:]), 2, "invalid UTF-8 was replaced"),
    "lone surrogate": (
        with_fields(2, x="\ud83d"),
        2,
        "the text holds a lone surrogate; the entry was kept",
    ),
    "array": (CLEAN + b"[1]\n", 10, NO_OBJECT),
    "null": (CLEAN + b"null\n", 10, NO_OBJECT),
    "number": (CLEAN + b"7\n", 10, NO_OBJECT),
    "no type": (CLEAN + b"{}\n", 10, NO_ENTRY),
    "header without an id": (CLEAN + b'{"type":"session"}\n', 10, NO_ENTRY),
    "event without a type": (CLEAN + b'{"type":"entry_appended","entry":{"a":1}}', 10, NO_ENTRY),
    "no message": (
        CLEAN + b'{"type":"message","message":null}',
        10,
        "the message is missing or has no role, and counts as empty",
    ),
    "misspelt type": (
        CLEAN + b'{"type":"Message","message":{"role":"user"}}',
        10,
        "the entry holds a message, but its type is not 'message'",
    ),
    "missing parent": (with_fields(6, parentId="gone"), 6, f"the parent is missing; {ATTACHED}"),
    "cycle": (
        with_fields(2, parentId=ENTRIES[-1]["id"]),
        2,
        f"the parent comes later or forms a cycle; {ATTACHED}",
    ),
    "its own parent": (
        with_fields(6, parentId=ENTRIES[5]["id"]),
        6,
        f"the parent comes later or forms a cycle; {ATTACHED}",
    ),
    "entry twice": (CLEAN + LINES[8], 10, "duplicate id: the repeated entry was skipped"),
    "id twice": (
        with_fields(9, id=ENTRIES[1]["id"]),
        9,
        "duplicate id: later entries follow this one",
    ),
    "gzip without its end": (
        gzip.compress(CLEAN)[:-8],
        9,
        "the gzip data is cut short; what followed is lost",
    ),
}


def figures(found):
    return {
        command: (status, json.loads(out)["rows"], json.loads(out)["total"])
        for command, (status, out, _) in found.items()
    }


@pytest.mark.parametrize("name", LOSSLESS)
def test_every_command_warns_once_and_keeps_the_rest(name):
    data, line, message = LOSSLESS[name]
    expected, found = outputs(saved(CLEAN)), outputs(saved(data))
    assert figures(found) == figures(expected)
    for _, _, err in found.values():
        assert err.count(f"warning: FILE:{line}: {message}\n") == 1


@pytest.mark.parametrize("command", [["stats"], ["sift"], ["check", "--max-cost", "9"]], ids=str)
@pytest.mark.parametrize("name", LOSSLESS)
def test_strict_makes_it_an_error(name, command):
    data, line, message = LOSSLESS[name]
    result = run(*command, "--strict", saved(data))
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith(f"error: session.jsonl:{line}: ")
    assert result.err.endswith("; leave out --strict to read the rest\n")
    assert message in result.err or "(and 1 more)" in result.err


def test_a_cached_run_warns_again():
    path = saved(LOSSLESS["cut short"][0])
    first = run("stats", path)
    assert run("stats", path) == first
    assert first.err == f"warning: session.jsonl:10: {CUT}\n"
    assert run("stats", "--strict", path).status == 2


def test_a_lost_line_does_not_take_the_earlier_history_with_it():
    path = saved(with_line(6, b"garbage\n"))
    assert [row["line"] for row in rows("replay", path)] == [5, 9]
    assert run("stats", "-v", path).err == (
        f"warning: session.jsonl:6: {CUT}\n"
        f"warning: session.jsonl:7: the parent is missing; {ATTACHED}\n"
    )


def test_entries_quoted_in_a_torn_line_are_not_billed():
    inner = ENTRIES[4] | {"id": "subagent"}
    torn = as_lines([{"type": "message", "details": {"entries": [inner], "more": "text"}}])[:-8]
    assert rows("stats", saved(CLEAN + torn)) == rows("stats", saved(CLEAN))


@pytest.mark.parametrize("bad", [-5, None, "many", 1.5, 1e30, float("nan"), [], True], ids=repr)
def test_a_bad_count_is_zero_and_the_others_are_kept(bad):
    usage = ENTRIES[8]["message"]["usage"]
    (clean,) = rows("stats", saved(CLEAN))
    result = run("stats", "--format", "jsonl", "-v", saved(with_usage(usage | {"output": bad})))
    assert result.rows == [clean | {"output_tokens": clean["output_tokens"] - usage["output"]}]
    assert result.err.startswith(
        "warning: session.jsonl:9: usage has a negative, missing or impossible output; counted as"
    )


def test_missing_usage():
    result = run("stats", "--format", "jsonl", saved(with_usage(None)))
    assert result.rows[0]["cost"] == rows("stats", saved(b"".join(LINES[:8])))[0]["cost"]
    assert "session.jsonl:9: usage is missing; the request counts as 0 tokens\n" in result.err
    assert run("stats", "--strict", saved(with_usage(None))).status == 2


def test_a_call_without_a_result():
    path = saved(b"".join(LINES[:7]))
    for status, _, err in outputs(path).values():
        assert status < 2
        assert "warning: FILE:7: a tool call has no result\n" in err
    assert run("stats", "--strict", path).status == 2


def beside_the_header(found):
    said_by_it = {"id", "short_id", "project", "started", "line", "first_kept_line"}
    return [{key: row[key] for key in row.keys() - said_by_it} for row in found]


def test_a_damaged_header():
    result = run("stats", "--format", "jsonl", saved(with_line(1, LINES[0][:30] + b"\n")))
    assert result.err.startswith(f"warning: session.jsonl:1: {CUT}\n")
    assert beside_the_header(result.rows) == beside_the_header(rows("stats", saved(CLEAN)))


@pytest.mark.parametrize("command", ["stats", "savings", "replay"])
def test_a_missing_header(command):
    found = rows(command, saved(b"".join(LINES[1:])))
    assert beside_the_header(found) == beside_the_header(rows(command, saved(CLEAN)))


@pytest.mark.parametrize(("indent", "size"), [(2, 0), (4, 2**21)])
def test_damage_in_an_indented_array(indent, size):
    header = ENTRIES[0] | {"filler": "x" * size}
    text = json.dumps([header, *ENTRIES[1:3], {"type": "BROKEN"}, *ENTRIES[3:]], indent=indent)
    line = text[: text.index("BROKEN")].count("\n")
    result = run("stats", "--format", "jsonl", "-v", saved(text.replace('"BROKEN"', "?").encode()))
    assert result.err.startswith(f"warning: session.jsonl:{line}: the entry is cut short")
    assert result.rows == rows("stats", saved(CLEAN))


def test_bad_utf8_in_indented_json():
    data = as_lines(ENTRIES, indent=2).replace(b"/project", b"/pro\xffject")
    assert run("stats", saved(data)).err == "warning: session.jsonl:1: invalid UTF-8 was replaced\n"


def test_gzip_cut_in_the_middle_keeps_what_came_before():
    packed = gzip.compress(CLEAN, compresslevel=0)
    result = run("stats", "--format", "jsonl", saved(packed[: packed.index(LINES[5]) + 20]))
    assert result.rows == rows("stats", saved(b"".join(LINES[:5])))
    assert "session.jsonl:6: the gzip data is cut short" in result.err


def test_warnings_are_capped():
    err = run("stats", "-v", saved(CLEAN + b"junk\n" * 30)).err.splitlines()
    assert (len(err), err[-1]) == (21, "warning: session.jsonl: 10 more problems like these")
