"""Turns a trace and its notes into the JSON under the `siftkit` keys, and back.

The current format is the live classes as they are. An earlier one is upgraded as plain data.
"""

import re
from typing import Any

import msgspec
from blake3 import blake3
from msgspec import Struct, convert, to_builtins
from msgspec.structs import asdict, fields, replace

from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.ledger.catalogue import model_key
from siftkit.engine.ledger.trace import Size, Step, Trace
from siftkit.errors import InputError, SettingError
from siftkit.pipe import format1
from siftkit.pipe.soundness import check_sound
from siftkit.pipe.staging import Staging
from siftkit.session.json_fields import name_of
from siftkit.session.jsontext import Json, dumps
from siftkit.session.prompt import TOOL_PREFIX
from siftkit.settings import table
from siftkit.settings.model import Settings, Values
from siftkit.stages.carried import CarriedStage
from siftkit.stages.stage import Notes, options_of, registered, switch_of

FORMAT_VERSION = 3
_NO_SIZE = asdict(Size())  # a step's size is spelt out, so that it folds into a list and back
# msgspec leaves out only the very object that is the default, and a float is seldom that.
_STEP_DEFAULTS = {"size": _NO_SIZE} | {
    each.name: each.default for each in fields(Step) if isinstance(each.default, float)
}
_MALFORMED = (KeyError, ValueError, TypeError, AttributeError, OverflowError, msgspec.MsgspecError)


class StagedHeader(Struct, omit_defaults=True):
    """All that is stored of a session. In the file, the trace's steps stand with their entries."""

    format: int
    file: str
    stages: list[str]
    settings: dict[str, Any]
    trace: Trace
    notes: dict[str, Notes] = {}
    carried: list[CarriedStage] = []


def stored(trace: Trace, notes: dict[str, Notes], staging: Staging) -> tuple[Json, list[Json]]:
    """Returns the header's record, still without its checksum, and the record of each step."""
    settings = {name: _stored_value(value) for name, value in staging.settings.items()}
    live = StagedHeader(
        FORMAT_VERSION,
        staging.file,
        staging.stages,
        settings,
        trace,
        _without_limitations(notes),
        staging.carried,
    )
    # The way there and back makes every number the type that its field declares.
    record = convert(to_builtins(live), StagedHeader)
    header: Json = to_builtins(record, order="deterministic", str_keys=True)
    steps = header["trace"].pop("steps")
    for step in steps:
        step["size"] = _NO_SIZE | step.get("size", {})
    return header, [
        {name: value for name, value in step.items() if value != _STEP_DEFAULTS.get(name)}
        for step in steps
    ]


def sealed(header: Json, steps: list[Json]) -> Json:
    """Returns the header's record with its checksum."""
    return header | {"checksum": checksum(header, steps)}


def checksum(header: Json, steps: list[Any]) -> str:
    """Hashes the stored JSON, whatever the order of its keys and the spelling of whole numbers."""
    data = dumps([{key: header[key] for key in header if key != "checksum"}, steps], sort_keys=True)
    whole = re.sub(rb"\.0(?=[,\]}])", b"", data)
    return blake3(re.sub(rb"-0(?=[,\]}])", b"0", whole)).hexdigest(16)


def _without_limitations(notes: dict[str, Notes]) -> dict[str, Notes]:
    """Limitations may quote a tool's errors, so they never travel in a file."""
    return {key: replace(each, limitations=None) for key, each in notes.items()}


def _stored_value(value: object) -> object:
    is_names = isinstance(value, tuple) and all(isinstance(each, str) for each in value)
    return table.as_typed(value) if isinstance(value, tuple) and not is_names else value


def restored(header: Json, steps: list[Any]) -> tuple[Trace, dict[str, Notes], Staging]:
    """Reads the records of any format, and refuses those that are damaged or impossible."""
    version = header.get("format")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"it was staged in format {version}, by a newer siftkit; upgrade to read it"
        )
    kind = "redacted" if header.get("stages") == [] else "simulated"
    remedy = (
        "redact the original again"
        if kind == "redacted"
        else "run the stages again on the original"
    )
    if type(version) is not int or not _is_intact(version, header, steps):
        raise InputError(
            f"this {kind} session was cut short, filtered or continued after its last stage;"
            f" {remedy}"
        )
    try:
        if version == 1:
            header, steps = format1.upgrade(header, steps)
        if version <= 2:  # format 3 only added fields, but this evidence cannot be found afterwards
            header = header | {"trace": header["trace"] | {"lacks_hidden_shares": True}}
        trace, notes, staging = _live(header, steps)
        check_sound(trace, notes, staging)
    except (*_MALFORMED, SettingError) as error:
        raise InputError(
            f"this {kind} session holds records that siftkit cannot have written ({error});"
            f" {remedy}"
        ) from None
    return _with_safe_names(trace) if version == 1 else trace, notes, staging


def _is_intact(version: int, header: Json, steps: list[Any]) -> bool:
    try:
        if version == 1:
            return format1.is_intact(header, steps)
        return version > 1 and checksum(header, steps) == header["checksum"]
    except _MALFORMED:
        return False


def _live(header: Json, steps: list[Any]) -> tuple[Trace, dict[str, Notes], Staging]:
    whole = header | {"trace": header["trace"] | {"steps": steps}}
    record = convert(whole, StagedHeader, str_keys=True)
    staging = Staging(record.file, record.stages, _live_settings(record.settings), record.carried)
    return record.trace, _without_limitations(record.notes), staging


def _live_settings(raw: dict[str, Any]) -> Values:
    known = [table.POLICY, table.RETENTION, *table.LEDGER, *table.POLICY_SETTINGS]
    for name, stage in registered().items():
        known += (switch_of(stage), *options_of(stage))
        if raw.get(name) and any(each.name not in raw for each in options_of(stage)):
            raise SettingError(f"the settings of {name} are incomplete")
    optional = {each.name for each in known if getattr(Settings(), each.name, each.default) is None}
    # A number was checked when it was given, and stands even if it would be refused today.
    values = {
        name: value
        for name, value in raw.items()
        if (value is None and name in optional)
        or (name.startswith("dp_") and type(value) in (int, float))
    }
    of_agent = {name: raw[name] for name in table.FROM_AGENTS_ONLY if name in raw}
    values |= {name: getattr(convert(of_agent, Parameters), name) for name in of_agent}
    if "pi_reserves" in raw:
        pairs = (each.rpartition("=") for each in raw["pi_reserves"])
        values["pi_reserves"] = tuple((model, int(size)) for model, _, size in pairs)
    return values | table.parse_values({name: raw[name] for name in raw.keys() - values}, known)


def _with_safe_names(trace: Trace) -> Trace:
    """Format 1 kept whatever a transcript gave as a name."""
    for step in trace.steps:
        step.tool, step.model = (
            step.tool and name_of(step.tool),
            step.model and model_key(step.model),
        )
        if step.parts:
            step.parts = {
                TOOL_PREFIX * name.startswith(TOOL_PREFIX)
                + name_of(name.removeprefix(TOOL_PREFIX)): part
                for name, part in step.parts.items()
            }
    return replace(trace, models={model_key(name): model for name, model in trace.models.items()})
