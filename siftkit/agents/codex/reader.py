"""This reads the threads in a Codex file, and tells their own lines from inherited ones."""

import re
from collections.abc import Iterator

from siftkit.agents.codex.ancestry import bases_of, inherited_lines, time_in
from siftkit.agents.codex.lines import (
    AGENT,
    LINE_DECODER,
    THREAD_START,
    LineFields,
    PayloadFields,
    payload_of,
)
from siftkit.agents.codex.thread import Thread
from siftkit.errors import NotASession
from siftkit.session.containers import Transcript, decode_whole
from siftkit.session.entry import Header
from siftkit.session.json_fields import epoch_seconds
from siftkit.session.jsontext import Json
from siftkit.session.model import Problem, Session

_COPYING_SECONDS = 2  # a fork writes all its copies at once
_SMALL_LINE = 20_000  # bytes; an image in a shorter one is not worth looking for
_IMAGE_DATA = re.compile(rb'("image_url": ?"data:)[^"\\]*')


def read_sessions(transcript: Transcript) -> Iterator[Session]:
    """Yield every thread in the transcript, each as soon as it ends."""
    thread: Thread | None = None
    copies: _Copies | None = None
    damage_before = Session(transcript.label, Header(AGENT, ""))  # before any thread has begun
    first: Json = {}  # the line that began the thread
    previous: bytes | Json = b""
    for line, fields, whole in transcript.records(LINE_DECODER):
        if isinstance(fields, str):
            (thread.session if thread else damage_before).report(Problem(line, fields))
            continue
        if whole == previous:
            continue
        previous = whole
        if len(whole) > _SMALL_LINE and not transcript.keeps_images and fields.type != "event_msg":
            whole = _without_image_data(whole)
        if thread and thread.is_copying:
            thread.is_copying = copies is not None and copies.include(fields)
        if fields.type == THREAD_START and not (thread and thread.is_copying):
            record = decode_whole(whole, line)
            if thread and _is_resumed(first, record):
                continue
            first = record
            if thread:
                yield thread.finish()
            thread, copies = _started(transcript.label, line, first), _Copies(first)
            thread.is_copying = copies.exist
        elif thread:
            thread.add(line, fields, whole)
        elif type(fields.payload) is PayloadFields:
            thread = Thread(transcript.label, line, {"timestamp": fields.timestamp})
            thread.session.header.starts_midway = True
            thread.add(line, fields, whole)
        if damage_before.problems and thread:
            thread.session.problems[:0], damage_before.problems = damage_before.problems, []
    if thread is None:
        raise NotASession("it seems to be from Codex, but no line of it is whole")
    yield thread.finish()


def _without_image_data(line: bytes | Json) -> bytes | Json:
    if isinstance(line, bytes) and b";base64," in line:
        return _IMAGE_DATA.sub(rb"\1", line)
    return line


def _is_resumed(first: Json, again: Json) -> bool:
    """Say whether a thread goes on after its first line is written anew. A copy starts over."""
    meta = payload_of(again)
    is_same_thread = meta.get("id") == payload_of(first).get("id")
    return is_same_thread and again != first and not meta.get("history_base")


def _started(file: str, line: int, first: Json) -> Thread:
    """Start a thread, with the context that it takes from other files if they are at hand."""
    thread, meta = Thread(file, line, first), payload_of(first)
    if meta.get("history_base"):
        bases = bases_of(file, meta)
        thread.session.header.starts_midway, thread.is_copying = not bases, True
        for _, fields, whole in inherited_lines(bases):
            if not isinstance(fields, str):
                thread.add(line, fields, whole)
    return thread


class _Copies:
    """This knows where the lines end that a subagent or an older fork copied from its parent."""

    def __init__(self, first: Json) -> None:
        meta = payload_of(first)
        self._end = meta.get("subagent_history_start_ordinal")
        self._forked_at = time_in(meta.get("id"))
        self._written_at = epoch_seconds(first.get("timestamp"))
        self._has_dated_turns = False
        is_older_fork = bool(meta.get("forked_from_id")) and not meta.get("history_base")
        self.exist = type(self._end) is int or is_older_fork

    def include(self, line: LineFields) -> bool:
        """Say whether the next line is a copy too."""
        if type(self._end) is int and type(line.ordinal) is int:
            return line.ordinal < self._end
        payload = line.payload
        if type(payload) is PayloadFields and payload.type == "task_started":
            began = time_in(payload.turn_id)
            if began is not None and self._forked_at is not None:
                self._has_dated_turns = True
                return began < self._forked_at
        is_at_once = epoch_seconds(line.timestamp) <= self._written_at + _COPYING_SECONDS
        return self._has_dated_turns or is_at_once
