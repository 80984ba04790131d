"""The pipe format: a valid Pi session that carries its trace under `siftkit` keys."""

from typing import Any

import msgspec
from blake3 import blake3
from msgspec import Struct
from msgspec.structs import replace

from siftkit.errors import InputError, SettingError
from siftkit.ledger.trace import Step, Trace
from siftkit.session.entries import mapping
from siftkit.session.jsontext import Json
from siftkit.session.model import STAGED_KEY, Session
from siftkit.settings.model import Settings, Values
from siftkit.settings.table import SIFT, SLIM, parse_values

FORMAT_VERSION = 1
ADDED = "added"  # marks an entry that a stage made
REPLACED_COMPACTION = "siftkit-replaced-compaction"
_LINKS = ("id", "parentId", "timestamp", STAGED_KEY)


class Staging(Struct):
    """The header's record: where the session came from and what was done to it."""

    file: str
    stages: list[str]
    settings: Values


class _Header(Struct):
    format: int
    file: str
    stages: list[str]
    settings: dict[str, Any]
    trace: Trace  # without its steps, which lie with their entries
    checksum: str


def header_record(staging: Staging, trace: Trace) -> Json:
    header = _Header(
        FORMAT_VERSION,
        staging.file,
        staging.stages,
        staging.settings,
        replace(trace, steps=[]),
        _checksum(trace),
    )
    record: Json = msgspec.to_builtins(header, order="deterministic")
    return record


def _checksum(trace: Trace) -> str:
    # Through JSON and back, so that 5 and 5.0 are one number however they came.
    typed = msgspec.json.decode(msgspec.json.encode(trace), type=Trace)
    return blake3(msgspec.msgpack.encode(typed, order="deterministic")).hexdigest(16)


def as_replaced(compaction: Json) -> Json:
    """A recorded compaction that a policy replaced, in a form that Pi passes over."""
    data = {key: value for key, value in compaction.items() if key not in _LINKS}
    links = {key: compaction[key] for key in _LINKS if key in compaction}
    return {"type": "custom", "customType": REPLACED_COMPACTION, "data": data, **links}


def _restored(entry: Json) -> Json:
    if entry.get("customType") != REPLACED_COMPACTION:
        return entry
    return (
        {"type": "compaction"}
        | mapping(entry.get("data"))
        | {key: entry[key] for key in _LINKS if key in entry}
    )


def unstage(session: Session) -> tuple[Session, Trace, Staging]:
    """The original's entries, with the texts as the stages left them; and its trace."""
    record = mapping(session.header[STAGED_KEY])
    if isinstance(version := record.get("format"), int) and version > FORMAT_VERSION:
        raise InputError(
            f"it was staged in format {version}, by a newer siftkit; upgrade to read it"
        )
    entries = [
        _restored(entry) for entry in session.entries if ADDED not in mapping(entry.get(STAGED_KEY))
    ]
    try:
        header = msgspec.convert(record, _Header)
        trace = replace(
            header.trace,
            steps=msgspec.convert([entry.get(STAGED_KEY) for entry in entries], list[Step]),
        )
        intact = _checksum(trace) == header.checksum
        settings = _typed_settings(header.settings)
    except (ValueError, TypeError, OverflowError, msgspec.MsgspecError, SettingError):
        intact = False
    if not intact:
        raise InputError(
            "this simulated session was cut short, filtered or continued after its last stage;"
            " run the stages again on the original"
        )
    original = Session(session.file, session.header, entries, leaf=trace.leaf)
    for position, (entry, step) in enumerate(zip(entries, trace.steps, strict=True)):
        entry["parentId"] = entries[step.parent]["id"] if step.parent >= 0 else None
        original.lines.append(step.line)
        original.parents.append(step.parent)
        original.positions[entry["id"]] = position
    return original, trace, Staging(header.file, header.stages, settings)


def _typed_settings(raw: dict[str, Any]) -> Values:
    for stage, own in (("sift", SIFT), ("slim", SLIM)):
        if raw.get(stage) and any(each.name not in raw for each in own):
            raise SettingError(f"the settings of {stage} are incomplete")
    optional = {name for name in raw if getattr(Settings(), name, 0) is None}
    unset = {name: None for name in optional if raw[name] is None}
    return unset | parse_values({name: value for name, value in raw.items() if name not in unset})
