"""A fork, a revert or a subagent starts from another thread's context. This finds out which."""

import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from glob import escape, glob
from itertools import takewhile

from siftkit.agents.codex.lines import AGENT, LINE_DECODER, THREAD_START, LineFields, payload_of
from siftkit.errors import InputError
from siftkit.session.containers import Record, Transcript, decode_whole
from siftkit.session.entry import Header
from siftkit.session.json_fields import epoch_seconds, mapping, string
from siftkit.session.jsontext import Json

ARCHIVE_FOLDER, SESSION_FOLDER = "archived_sessions", "sessions"
_FILE_PREFIX = "rollout-"
_MOST_BASES = 100
_UUID_7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")


def header_of(record: Json) -> Header:
    """Make the header from a thread's first line."""
    meta = payload_of(record)
    own_id = string(meta.get("id"))
    spawn = mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))
    spawned_by = string(meta.get("parent_thread_id") or spawn.get("parent_thread_id"))
    parent = spawned_by or string(meta.get("forked_from_id"))
    return Header(
        AGENT,
        own_id or AGENT,
        epoch_seconds(meta.get("timestamp")) or epoch_seconds(record.get("timestamp")),
        string(meta.get("cwd")),
        has_own_id=bool(own_id),
        has_parent=bool(parent),
        parent_path=parent,
        link_name=own_id,
        is_subagent=bool(spawned_by),
    )


def time_in(identifier: object) -> int | None:
    """Give the milliseconds at which an id was made, if it is a UUID of version 7."""
    text = string(identifier)
    return int(text[:8] + text[9:13], 16) if _UUID_7.fullmatch(text) else None


def first_line(transcript: Transcript) -> Json:
    """Return the thread's first line without reading on, or nothing if it starts otherwise."""
    for number, fields, whole in transcript.records(LINE_DECODER):
        is_start = not isinstance(fields, str) and fields.type == THREAD_START
        return decode_whole(whole, number) if is_start else {}
    return {}


def bases_of(path: str, meta: Json | None = None) -> list[tuple[str, int]]:
    """List the files whose beginnings make up a thread's context, the oldest first.

    Each comes with the ordinal at which its part ends. The list is empty if any is missing.
    """
    if not os.path.basename(path).startswith(_FILE_PREFIX):
        return []
    found: list[tuple[str, int]] = []
    try:
        while base := mapping((meta or _meta_in(path)).get("history_base")):
            end, meta = base.get("end_ordinal_exclusive"), None
            path = _file_of(string(base.get("thread_id")), near=path)
            if not path or type(end) is not int or len(found) == _MOST_BASES:
                return []
            found.append((path, end))
    except (OSError, InputError):  # that file is reported when it is read for itself
        return []
    return found[::-1]


def inherited_lines(bases: list[tuple[str, int]]) -> Iterator[Record[LineFields]]:
    """Yield the lines that a thread takes from these files."""
    for path, end in bases:
        with open(path, "rb") as stream:
            lines = Transcript(stream, path).records(LINE_DECODER)
            yield from takewhile(lambda line, end=end: _is_before(line[1], end), lines)  # type: ignore[misc]


def _is_before(fields: LineFields | str, end: int) -> bool:
    return isinstance(fields, str) or type(fields.ordinal) is not int or fields.ordinal < end


def _meta_in(path: str) -> Json:
    with open(path, "rb") as stream:
        return payload_of(first_line(Transcript(stream, path)))


def _file_of(thread_id: str, near: str) -> str:
    """Find a thread's file beside another, in the folder of its day, or in the archive."""
    if (made := time_in(thread_id)) is None or not (seconds := epoch_seconds(made)):
        return ""
    folder = os.path.dirname(os.path.abspath(near))
    is_archived = os.path.basename(folder) == ARCHIVE_FOLDER
    top = os.path.normpath(
        os.path.join(folder, *(("..", SESSION_FOLDER) if is_archived else ("..",) * 3))
    )
    # The folders are named for the local day, in a time zone that is not recorded.
    days = [datetime.fromtimestamp(seconds, UTC) + timedelta(days=shift) for shift in (0, -1, 1)]
    by_day = [os.path.join(top, *f"{day:%Y %m %d}".split()) for day in days]
    for place in (folder, *by_day, os.path.join(os.path.dirname(top), ARCHIVE_FOLDER)):
        files = glob(os.path.join(escape(place), f"{_FILE_PREFIX}*{thread_id}.jsonl*"))
        if files := list(filter(os.path.isfile, files)):
            return min(files)  # a plain file comes before its packed copy
    return ""
