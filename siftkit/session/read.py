"""The one reader: a stream of bytes in, sessions out."""

import io
from collections.abc import Iterator
from itertools import islice

from siftkit.errors import InputError, NotASession, SideFile
from siftkit.session.assemble import PREVIOUS, Assembler
from siftkit.session.containers import LEAF_MARK, records
from siftkit.session.dialects import SIDE_FILE_BY_KEY, TITLE
from siftkit.session.entries import mapping, string
from siftkit.session.jsontext import Json
from siftkit.session.model import STAGED_KEY, Problem, Session

# Shaped like a real id, because sift writes the id into its results.
ID_WITHOUT_HEADER = "019a4c7e-52d1-7b36-9f08-6e3c1d47a2b5"
_RECORDS_BEFORE_GIVING_UP = 50
_OPENING_TYPES = ("model_change", "thinking_level_change", "compaction", "agent_start")
_EVENT_PREFIXES = (
    *("agent_", "turn_", "message_", "tool_execution_", "compaction_"),
    *("auto_retry_", "queue_update", "entry_appended"),
)


def read_sessions(
    stream: io.BufferedIOBase, file: str, *, keep_images: bool = False
) -> Iterator[Session]:
    """Every session in the stream, each as soon as it ends."""
    current: Assembler | None = None
    early: list[tuple[int, Json | Problem]] = []  # seen before anything that only Pi writes
    title: Json = {}
    for line, record in records(stream):
        if type(record) is dict:
            kind = record.get("type")
            if "kind" in record:
                _refuse_newer_format(record)
            if kind == "message" and current is not None:
                current.add(line, record)
                continue
            if own_title := _title(record):
                title = own_title
                continue
            if _is_header(record):
                record, title = record | title, {}
        if current is None:
            if isinstance(record, Problem) or not _opens_session(record):
                early.append((line, record))
                if len(early) > _RECORDS_BEFORE_GIVING_UP:
                    break
                continue
            has_header = _is_header(record)
            header = record if has_header else _made_up_header(record) | title
            current = _started(file, line, header, keep_images)
            for early_line, early_record in early:
                _take(current, early_line, early_record)
            if has_header:
                continue
        if isinstance(record, Problem) or not _is_header(record):
            _take(current, line, record)
        elif not _repeats(record, current.session.header):
            yield current.finish()
            current = _started(file, line, record, keep_images)
    if current is None:
        raise _what_it_seems([item for _, item in early if isinstance(item, dict)])
    yield current.finish()


def _started(file: str, line: int, header: Json, keep_images: bool) -> Assembler:
    started = Assembler(file, header, keep_images)
    if "title" in header and STAGED_KEY not in header:  # an entry that only oh-my-pi writes
        started.add(line, {"type": TITLE})
    return started


def first_header(stream: io.BufferedIOBase) -> Json:
    """Without reading on; nothing if the stream does not start with one."""
    title: Json = {}
    for _, record in islice(records(stream), _RECORDS_BEFORE_GIVING_UP):
        if isinstance(record, dict):
            if _opens_session(record):
                return record | title if _is_header(record) else {}
            title = _title(record) or title
    return {}


def _title(record: Json) -> Json:
    """oh-my-pi writes it on a line before the header."""
    is_title = record.get("type") == TITLE and "id" not in record
    return {"title": string(record.get("title"))} if is_title else {}


def _refuse_newer_format(record: Json) -> None:
    """Its lines look like entries, but bill by other rules: read as entries, they sum wrongly."""
    is_header = record["kind"] == "header" and 4 in (record.get("version"), record.get("v"))
    if is_header or (record["kind"] in ("entry", "record") and "seq" in record):
        raise InputError("it is in Pi's harness format (format 4); siftkit reads formats 1 to 3")


def _take(current: Assembler, line: int, record: Json | Problem) -> None:
    if isinstance(record, Problem):
        current.report(record)
        return
    kind = string(record.get("type"))
    if kind == LEAF_MARK:
        current.mark_leaf(record.get("id"))
    elif not kind or kind == "session":  # a header without its id
        current.report(Problem(line, "the object is not a session entry, and was skipped"))
    elif not kind.startswith(_EVENT_PREFIXES) or "parentId" in record:
        current.add(line, record)
    elif entry := _entry_of_event(kind, record):
        entry["parentId"] = PREVIOUS  # a stream does not give the ids of its messages
        _take(current, line, entry)


def _entry_of_event(kind: str, event: Json) -> Json | None:
    """The entry that Pi saves for an event of `pi --mode json`. Most events only repeat one."""
    if kind == "message_end":
        return {"type": "message", "message": event.get("message")}
    if kind == "compaction_end" and mapping(event.get("result")):
        return {**event["result"], "type": "compaction"}
    return mapping(event.get("entry")) if kind == "entry_appended" else None


def _is_header(record: Json) -> bool:
    return record.get("type") == "session" and isinstance(record.get("id"), str)


def _repeats(header: Json, earlier: Json) -> bool:
    """A stage writes one header for each session, even where two sessions share an id."""
    return header["id"] == earlier["id"] and STAGED_KEY not in header | earlier


def _opens_session(record: Json) -> bool:
    if not SIDE_FILE_BY_KEY.keys().isdisjoint(record):
        return False
    if record.get("type") in ("message", "message_end"):
        return "role" in mapping(record.get("message"))
    return _is_header(record) or record.get("type") in _OPENING_TYPES


def _made_up_header(first: Json) -> Json:
    if STAGED_KEY in first:
        raise InputError("this session from siftkit has lost its header; run the stage again")
    return {"type": "session", "id": ID_WITHOUT_HEADER, "timestamp": first.get("timestamp")}


def _what_it_seems(objects: list[Json]) -> NotASession:
    keys = {key for item in objects for key in item}
    for key, side_file in SIDE_FILE_BY_KEY.items():
        if key in keys:
            return SideFile(f"it seems to be {side_file}")
    if keys & {"parentUuid", "sessionId", "leafUuid"}:
        return NotASession("it seems to be a Claude Code transcript")
    if keys & {"payload", "record_type"}:
        return NotASession("it seems to be a Codex transcript")
    return NotASession(
        "it is JSON, but holds no Pi entries" if objects else "no line of it is a JSON object"
    )
