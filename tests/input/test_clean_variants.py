"""Files that differ from the clean one in form only give the same output from every command."""

import gzip
import json
import re

import pytest

from tests.cli import rows, run
from tests.input.examples import as_html, as_lines, objects, outputs, saved, short, varied

ENTRIES = objects(varied())
CLEAN = as_lines(ENTRIES, separators=(",", ":"))
LINES = CLEAN.splitlines(keepends=True)
BOM = b"\xef\xbb\xbf"
UNKNOWN = {"type": "hologram", "id": "ffffff01", "parentId": ENTRIES[-1]["id"]}
ALIEN = {"type": "message", "id": "ffffff02", "parentId": "ffffff01", "message": {"role": "alien"}}


def with_messages(change):
    return as_lines(
        entry | {"message": change(entry["message"])} if "message" in entry else entry
        for entry in ENTRIES
    )


def string_content(message):
    is_text = message["role"] in ("user", "toolResult")
    return message | {"content": message["content"][0]["text"]} if is_text else message


SAME_LINES = {
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "byte-order mark": BOM + CLEAN,
    "a byte-order mark on each line": b"".join(BOM + line for line in LINES),
    "no final newline": CLEAN[:-1],
    "blank lines at the end": CLEAN + b"\n\r\n \t  \n",
    "spaces and sorted keys": as_lines(ENTRIES, sort_keys=True),
    "raw non-ASCII": as_lines(ENTRIES, ensure_ascii=False),
    "whole numbers as floats": re.sub(
        rb'("(?:input|output|timeout)":\d+)([,}])', rb"\1.0\2", CLEAN
    ),
    "gzip": gzip.compress(CLEAN),
    "gzip in two members": gzip.compress(CLEAN[:999]) + gzip.compress(CLEAN[999:]),
    "header again at the end": CLEAN + LINES[0],
    "unknown entry and role": CLEAN + as_lines([UNKNOWN, ALIEN]),
    "unknown fields": with_messages(lambda message: message | {"mood": {"deep": [1]}}),
    "string content": with_messages(string_content),
    "null content": with_messages(lambda each: each | {"content": each.get("content") or None}),
    "html export": as_html(ENTRIES),
}
OTHER_LINES = {
    "blank lines": b"\n\n" + CLEAN.replace(b"\n", b"\n\n"),
    "many blank lines first": b"\n" * 70_000 + CLEAN,
    "header twice": LINES[0] + CLEAN,
    "header again, later": b"".join(
        [*LINES[:9], as_lines([ENTRIES[0] | {"timestamp": "2027-01-01T00:00:00Z"}]), *LINES[9:]]
    ),
    "indented": as_lines(ENTRIES, indent=2),
    "indented with tabs, crlf": as_lines(ENTRIES, indent="\t").replace(b"\n", b"\r\n"),
    "one array": json.dumps(ENTRIES, indent=4).encode(),
    "cr alone": CLEAN.replace(b"\n", b"\r"),
}


@pytest.fixture
def clean(found={}):  # noqa: B006 - worked out once, but inside a test's isolation
    found.update(found or outputs(saved(CLEAN, "clean.jsonl")))
    return found


def without_lines(found):
    """Line numbers move, and so does the order of failures within one line."""
    place = r'"\w*line": \d+|FILE:\d+|lines? \d+'
    return {
        command: (status, sorted(re.sub(place, "", out + err).splitlines()))
        for command, (status, out, err) in found.items()
    }


def test_the_clean_file_is_read_without_a_warning(clean):
    assert {command[0] for command, (status, _, _) in clean.items() if status} == {"check"}
    assert not [err for _, _, err in clean.values() if "warning:" in err or "error:" in err]


@pytest.mark.parametrize("name", SAME_LINES)
def test_same_output(name, clean):
    assert outputs(saved(SAME_LINES[name])) == clean


@pytest.mark.parametrize("name", OTHER_LINES)
def test_same_output_but_for_line_numbers(name, clean):
    assert without_lines(outputs(saved(OTHER_LINES[name]))) == without_lines(clean)


@pytest.mark.parametrize("name", ["notes.txt", "no extension", "plain.gz", "séance.JSONL"])
def test_any_file_name(name, clean):
    assert outputs(saved(CLEAN, name)) == clean


def test_line_numbers_count_blank_lines():
    path = saved(b"\n\n" + short().data())
    assert [row["line"] for row in rows("replay", path)] == [7, 11]


@pytest.mark.parametrize("packed", [CLEAN, gzip.compress(CLEAN)], ids=["plain", "gzip"])
def test_standard_input(packed):
    assert rows("savings", stdin=packed) == rows("savings", saved(CLEAN))


def test_files_joined_without_a_final_newline():
    first, second = short("a").data(), short("b", start=1_800_000_000).data()
    joined = run("stats", "--strict", stdin=first[:-1] + second)
    assert joined == run("stats", stdin=first + second)
    assert joined.status == 0


@pytest.mark.parametrize("text", ["<|endoftext|>", "a\u2028b\x85c\x0cd", "<<stash:nothing>>"])
def test_special_text_is_just_text(text):
    entries = objects(short())
    entries[3]["message"]["content"][0]["text"] += text
    path = saved(as_lines(entries, ensure_ascii=False))
    assert {(status, "warning" in err) for status, _, err in outputs(path).values()} <= {
        (0, False),
        (1, False),
    }
    assert rows("stats", "--strict", path) == rows("stats", short().write())
