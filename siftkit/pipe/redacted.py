"""A redacted session: the stored records, less every string that is not on a list.

Its entries are then built from those records, so no field of the original is copied.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any
from uuid import UUID

from msgspec.structs import replace

from siftkit.agents.pi.records import FORMAT_VERSION, REDACTED_PROJECT, STAGED_KEY
from siftkit.agents.pi.writer import iso_time, pi_record
from siftkit.engine.ledger.trace import Trace
from siftkit.measure.session_links import has_impersonal_link, link_to
from siftkit.pipe.folding import folded
from siftkit.pipe.read import ADDED
from siftkit.pipe.records import sealed, stored
from siftkit.pipe.skeleton import Skeleton, entry_id
from siftkit.pipe.staging import Staging
from siftkit.pipe.write import LEAF_TYPE
from siftkit.session.jsontext import Json
from siftkit.session.model import Session
from siftkit.session.names import NOT_A_NAME
from siftkit.stages.stage import Notes

# The fields of the stored records whose strings may stay. One that is added later stays out.
OWN_WORDS = frozenset(
    {"agent", "kind", "stop", "thinking_level", "label", "route", "message", "tokenizer", "traits"}
)
NAMES = frozenset({"model", "asked_for", "tool"})
MARKS = frozenset({"identity", "stamp", "link", "parent_link"})  # to bill each request once
_MAY_STAY = OWN_WORDS | NAMES | MARKS

_UUID = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"


def redacted_entries(
    session: Session, trace: Trace, notes: dict[str, Notes], stand_ins: Mapping[str, str]
) -> Iterator[Json]:
    """Yields the redacted entries. `stand_ins` has other links to the sessions of the same run."""
    if not trace.is_redacted:
        _unlink_paths(session, trace, stand_ins)
    _number_odd_parts(trace)
    header, steps = stored(_as_redacted(trace), notes, Staging(""))
    steps = _what_may_stay(steps)
    header |= {name: _what_may_stay(header[name]) for name in ("trace", "notes") if name in header}
    header = sealed(header, steps)
    own_id = session.header.id
    yield {
        "type": "session",
        "version": FORMAT_VERSION,
        "id": own_id if re.fullmatch(_UUID, own_id) else str(UUID(header["checksum"], version=4)),
        "timestamp": iso_time(trace.started),
        "cwd": "",
        STAGED_KEY: header,
    }
    skeleton = Skeleton(trace, session.header)
    for position, (record, original) in enumerate(zip(steps, session.entries, strict=True)):
        entry = skeleton.entry(position, pi_record(original), record.get("usage"))
        yield entry | {STAGED_KEY: folded(record, entry, position)}
    if trace.leaf != len(steps) - 1:  # an export's leaf; to Pi the leaf is the last entry
        links = {"id": entry_id(len(steps)), "parentId": entry_id(trace.leaf)}
        fields = {"timestamp": iso_time(trace.steps[-1].time), "customType": LEAF_TYPE}
        yield {"type": "custom", **links, **fields, STAGED_KEY: {ADDED: "leaf"}}


def file_name(header: Json, original: Session) -> str:
    """Name a redacted session's file as Pi would, by its redacted header.

    An id that was made up is left out, for it changes as a file grows.
    """
    name = re.sub("[:.]", "-", header["timestamp"])
    return f"{name}_{header['id']}" if header["id"] == original.header.id else name


def with_project(header: Json, number: int) -> Json:
    """Give a redacted header the number that stands for its project."""
    return header | {REDACTED_PROJECT: f"/project-{number:03}"}


def is_only_redacted(session: Session) -> bool:
    """Say whether a session holds only what `redact` wrote, and so was not continued in Pi."""
    is_redacted = session.has_trace and not session.staged
    return is_redacted and all(STAGED_KEY in pi_record(entry) for entry in session.entries)


def _what_may_stay(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            name: _what_may_stay(each)
            for name, each in value.items()
            if name in _MAY_STAY or not isinstance(each, str)
        }
    if isinstance(value, list | tuple):
        return [_what_may_stay(each) for each in value if not isinstance(each, str)]
    return int(value) if isinstance(value, float) and value.is_integer() else value  # shorter


def _as_redacted(trace: Trace) -> Trace:
    """Drops prices and windows, which the reader's catalogue gives, and places in the lost text."""
    models = {
        name: replace(model, tiers=(), assumed_rates=(), window=None, is_listed=False)
        for name, model in trace.models.items()
    }
    pieces = [replace(piece, reply=0, start=0, length=0) for piece in trace.pieces or ()]
    return replace(trace, models=models, pieces=pieces, is_redacted=True)


def _unlink_paths(session: Session, trace: Trace, stand_ins: Mapping[str, str]) -> None:
    """The hash of a path with words in it would confirm a guess at them."""

    def safe_link(path: str) -> str:
        link = link_to(path)
        return link if has_impersonal_link(path) else stand_ins.get(link, "")

    goes_by_id = trace.link == link_to(session.header.id)
    trace.link = safe_link(session.header.id if goes_by_id else os.path.abspath(session.file))
    trace.parent_link = safe_link(session.header.parent_path)
    links = {"": ""}
    for step, entry in zip(trace.steps, session.entries, strict=True):
        if not step.subagents:
            continue
        for _, path in entry.children:  # a number still shows that two results name one child
            links.setdefault(link_to(path), safe_link(path) or str(len(links)))
        step.subagents = tuple(
            replace(each, link=links.get(each.link, "")) for each in step.subagents
        )


def _number_odd_parts(trace: Trace) -> None:
    """A part of the prompt without a fit name goes by a hash of what it had; now by a number."""
    odd = sorted({name for step in trace.steps for name in step.parts or () if NOT_A_NAME in name})
    names = {
        name: f"{name.partition(NOT_A_NAME)[0]}{NOT_A_NAME}-{number:04}"
        for number, name in enumerate(odd, 1)
    }
    for step in trace.steps:
        if step.parts:
            step.parts = {names.get(name, name): part for name, part in step.parts.items()}
