"""Pi's formats v1 to v3, event streams and HTML exports."""

import json

import pytest

from tests.build import Builder
from tests.cli import pipe, rows, run
from tests.input.examples import as_events, as_html, as_lines, objects, outputs, saved, varied
from tests.shared import SHARED, needs_shared


def linear():
    session = Builder()
    session.turn(3)
    kept = session.turn(2)
    session.message("custom", 5, customType="note", content="Mind the gap, please.")
    session.compaction(kept, 100)
    session.turn(2)
    return objects(session)


def as_v2(entries):
    return json.loads(
        json.dumps(entries)
        .replace('"role": "custom"', '"role": "hookMessage"')
        .replace('"version": 3', '"version": 2')
    )


def as_v1(entries):
    header, *rest = as_v2(entries)
    del header["version"]
    ids = [None] + [entry.pop("id") for entry in rest]
    for entry in rest:
        del entry["parentId"]
        if entry["type"] == "compaction":
            entry["firstKeptEntryIndex"] = ids.index(entry.pop("firstKeptEntryId"))
    return [header, *rest]


@pytest.mark.parametrize("older", [as_v1, as_v2])
def test_older_formats_give_the_same_output(older):
    assert outputs(saved(as_lines(older(linear())))) == outputs(saved(as_lines(linear())))


def test_a_stage_writes_v3_from_v1():
    staged = pipe(saved(as_lines(as_v1(linear()))), ["slim"])
    header, *entries = map(json.loads, staged.splitlines())
    ids = [entry["id"] for entry in entries]
    (compaction,) = (entry for entry in entries if entry["type"] == "compaction")
    assert header["version"] == 3
    assert [entry["parentId"] for entry in entries] == [None, *ids[:-1]]
    assert ids.index(compaction["firstKeptEntryId"]) == 8
    assert b"hookMessage" not in staged


def test_a_repeated_reply_without_an_id_is_billed_once():
    entries = as_v1(linear())
    twice = rows("stats", saved(as_lines([*entries, entries[-1]])))
    assert twice == rows("stats", saved(as_lines(entries)))


def test_an_event_stream_has_the_bill_of_its_session():
    entries = objects(varied())
    events = saved(as_lines(as_events(entries)))
    assert {status for status, _, _ in outputs(events).values()} == {0, 1}
    assert rows("stats", "--strict", events) == rows("stats", saved(as_lines(entries)))


def test_an_event_stream_gives_the_savings_of_its_session():
    session = Builder()
    session.system({"docs": "<docs>\nRead the manual.\n</docs>"})
    session.turn(3)
    events = as_lines(as_events(objects(session)))
    assert rows("savings", stdin=events) == rows("savings", stdin=session.data())


@pytest.mark.parametrize("carrier", [as_html, lambda entries: as_lines(as_events(entries))])
def test_a_copy_beside_its_session_is_billed_once(carrier):
    entries = linear()
    both = rows("stats", saved(as_lines(entries)), saved(carrier(entries), "copy"))
    assert sum(row["cost"] for row in both) == rows("stats", "session.jsonl")[0]["cost"]


@needs_shared
def test_an_event_stream_that_pi_wrote():
    folder = SHARED / "sessions/recorded"
    tokens = json.loads((folder / "events.expected.json").read_text())["stats"]["tokens"]
    (row,) = rows("stats", "--strict", folder / "events.jsonl")
    assert (row["output_tokens"], row["cache_read_tokens"]) == (
        tokens["output"],
        tokens["cacheRead"],
    )


def test_an_export_says_which_branch_is_active():
    session = Builder()
    session.user()
    fork, _, leaf = session.reply(), session.user(), session.reply()
    session.go_to(fork)
    session.turn()
    path = saved(as_html(objects(session), leaf), "export.html")
    assert [row["line"] for row in rows("replay", path)] == [3, 5]
    assert [row["line"] for row in rows("replay", stdin=pipe(path, ["slim"]))] == [3, 5]


def test_a_damaged_export():
    result = run("stats", saved(as_html(linear())[:500], "export.html"))
    assert (result.status, result.err) == (
        2,
        "error: export.html: the session inside this HTML export is damaged\n",
    )
