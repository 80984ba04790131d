"""Reads Pi's sessions from a session file, an HTML export or the events of `pi --mode json`."""

import base64
import re
from collections.abc import Iterator
from itertools import islice

from msgspec.json import Decoder

from siftkit.agents.pi.assemble import Assembler
from siftkit.agents.pi.entries import LineFields
from siftkit.agents.pi.records import ID_WITHOUT_HEADER, STAGED_KEY, TITLE, is_header
from siftkit.errors import InputError, NotASession, SideFile
from siftkit.session.containers import Transcript, decode_whole, fields_of
from siftkit.session.json_fields import listed, mapping, string
from siftkit.session.jsontext import Json
from siftkit.session.model import Problem, Session
from siftkit.session.recover import decode_at

_DECODER = Decoder(LineFields)
_LEAF_MARK = "siftkit:leaf"  # the type of the record that stands for an export's `leafId`
_SIDE_FILE_BY_KEY = {
    "traceSchema": "an OpenClaw trajectory, the trace that lies beside a session",
    "recordType": "a subagent's copy of messages that its parent session holds",
}
_RECORDS_BEFORE_GIVING_UP = 50
_OPENING_TYPES = ("model_change", "thinking_level_change", "compaction", "agent_start")
_EVENT_PREFIXES = (
    *("agent_", "turn_", "message_", "tool_execution_", "compaction_"),
    *("auto_retry_", "queue_update", "entry_appended"),
)


def starts_like_pi(start: bytes) -> bool:
    """Say whether these bytes open with Pi's header."""
    return re.match(rb'\W{0,20}"type":\s*"session"', start) is not None


def read_sessions(transcript: Transcript) -> Iterator[Session]:
    """Yield every session in the transcript, each as soon as it ends."""
    current: Assembler | None = None
    header: Json = {}
    early: list[tuple[int, Json | str]] = []  # seen before anything that only Pi writes
    title: Json = {}
    for line, fields, whole in transcript.records(_DECODER, _records_in_export):
        record: Json | str
        if isinstance(fields, str):
            record = fields
        else:
            if fields.kind is not None:
                _refuse_newer_format(decode_whole(whole, line))
            if fields.type == "message" and current is not None:
                current.add(line, fields, whole)
                continue
            record = decode_whole(whole, line)
            if own_title := _title(record):
                title = own_title
                continue
            if is_header(record):
                record, title = record | title, {}
        if current is None:
            if isinstance(record, str) or not _opens_session(record):
                early.append((line, record))
                if len(early) > _RECORDS_BEFORE_GIVING_UP:
                    break
                continue
            header = record if is_header(record) else _made_up_header(record) | title
            current = _started(transcript, line, header)
            for early_line, early_record in early:
                _take(current, early_line, early_record)
            if header is record:
                continue
        if isinstance(record, str) or not is_header(record):
            _take(current, line, record)
        elif not _repeats(record, header):
            yield current.finish()
            current, header = _started(transcript, line, record), record
    if current is None:
        raise _what_it_seems([item for _, item in early if isinstance(item, dict)])
    yield current.finish()


def first_header(transcript: Transcript) -> Json:
    """Return the header without reading on, or nothing if the transcript starts without one."""
    title: Json = {}
    found = transcript.records(_DECODER, _records_in_export)
    for line, fields, whole in islice(found, _RECORDS_BEFORE_GIVING_UP):
        if not isinstance(fields, str):
            record = decode_whole(whole, line)
            if _opens_session(record):
                return record | title if is_header(record) else {}
            title = _title(record) or title
    return {}


def _records_in_export(page: bytes) -> Iterator[Json]:
    """List the records of Pi's HTML export as the lines of the session file had them."""
    found = re.search(rb'<script id="session-data"[^>]{0,200}>([^<]*)', page)
    if not found:
        raise NotASession("it seems to be an HTML or XML page, but not one that Pi exported")
    try:
        data = mapping(decode_at(base64.b64decode(found[1]).decode(errors="replace"), 0)[0])
    except ValueError:
        raise InputError("the session inside this HTML export is damaged") from None
    leaf = {"type": _LEAF_MARK, "id": data.get("leafId")}
    return map(mapping, [data.get("header"), *listed(data.get("entries")), leaf])


def _started(transcript: Transcript, line: int, header: Json) -> Assembler:
    started = Assembler(transcript.label, header, transcript.keeps_images)
    if "title" in header and STAGED_KEY not in header:  # an entry that only oh-my-pi writes
        _take(started, line, {"type": TITLE})
    return started


def _title(record: Json) -> Json:
    """oh-my-pi writes it on a line before the header."""
    is_title = record.get("type") == TITLE and "id" not in record
    return {"title": string(record.get("title"))} if is_title else {}


def _refuse_newer_format(record: Json) -> None:
    """Its lines look like entries, but bill by other rules: read as entries, they sum wrongly."""
    opens = record["kind"] == "header" and 4 in (record.get("version"), record.get("v"))
    if opens or (record["kind"] in ("entry", "record") and "seq" in record):
        raise InputError("it is in Pi's harness format (format 4); siftkit reads formats 1 to 3")


def _take(current: Assembler, line: int, record: Json | str) -> None:
    if isinstance(record, str):
        current.session.report(Problem(line, record))
        return
    kind = string(record.get("type"))
    if kind == _LEAF_MARK:
        current.mark_leaf(record.get("id"))
    elif not kind or kind == "session":  # a header without its id
        _take(current, line, "the object is not a session entry, and was skipped")
    elif not kind.startswith(_EVENT_PREFIXES) or "parentId" in record:
        current.add(line, fields_of(record, _DECODER), record)
    elif entry := _entry_of_event(kind, record):
        entries = current.session.entries  # a stream does not give the ids of its messages
        _take(current, line, entry | {"parentId": entries[-1].id if entries else None})


def _entry_of_event(kind: str, event: Json) -> Json | None:
    """Return the entry that Pi saves for an event. Most events only repeat one."""
    if kind == "message_end":
        return {"type": "message", "message": event.get("message")}
    if kind == "compaction_end" and mapping(event.get("result")):
        return {**event["result"], "type": "compaction"}
    return mapping(event.get("entry")) if kind == "entry_appended" else None


def _repeats(header: Json, earlier: Json) -> bool:
    """A stage writes one header for each session, even where two sessions share an id."""
    return header["id"] == earlier["id"] and STAGED_KEY not in header | earlier


def _opens_session(record: Json) -> bool:
    if not _SIDE_FILE_BY_KEY.keys().isdisjoint(record):
        return False
    if record.get("type") in ("message", "message_end"):
        return "role" in mapping(record.get("message"))
    return is_header(record) or record.get("type") in _OPENING_TYPES


def _made_up_header(first: Json) -> Json:
    if STAGED_KEY in first:
        raise InputError("this session from siftkit has lost its header; run the stage again")
    return {"type": "session", "id": ID_WITHOUT_HEADER, "timestamp": first.get("timestamp")}


def _what_it_seems(objects: list[Json]) -> NotASession:
    keys = {key for item in objects for key in item}
    for key, side_file in _SIDE_FILE_BY_KEY.items():
        if key in keys:
            return SideFile(f"it seems to be {side_file}")
    return NotASession(
        "it is JSON, but does not begin as any agent's sessions do"
        if objects
        else "no line of it is a JSON object"
    )
