"""Between the live classes and the stored records of any format."""

from typing import Any

import msgspec
from msgspec import convert, to_builtins
from msgspec.structs import fields, replace

from siftkit.errors import InputError, SettingError
from siftkit.ledger.trace import Trace
from siftkit.pipe import format1, format2
from siftkit.pipe.soundness import check_sound
from siftkit.pipe.staging import Staging
from siftkit.session.entries import name_of
from siftkit.session.jsontext import Json
from siftkit.session.prompt import TOOL_PREFIX
from siftkit.settings import table
from siftkit.settings.model import Settings, Values
from siftkit.settings.pi_setup import model_key
from siftkit.stages.carried import Carried
from siftkit.stages.stage import Notes, options_of, registered, switch_of

FORMAT_VERSION = 2
# msgspec leaves out only the very object that is the default, and a float is seldom that.
_STEP_DEFAULTS = {
    each.name: to_builtins(each.default)
    for each in fields(format2.Step)
    if isinstance(each.default, float | format2.Size)
}
_CHECKS = {1: format1.is_intact, 2: format2.is_intact}
_UPGRADES = {1: format1.upgrade}  # each to the next format
_MALFORMED = (KeyError, ValueError, TypeError, AttributeError, OverflowError, msgspec.MsgspecError)


def stored(trace: Trace, notes: dict[str, Notes], staging: Staging) -> tuple[Json, list[Json]]:
    """The header's record, still without its checksum, and each step's."""
    settings = {name: _stored_value(value) for name, value in staging.settings.items()}
    origin = {"file": staging.file, "stages": staging.stages, "carried": staging.carried}
    live = origin | {"format": FORMAT_VERSION, "settings": settings, "trace": trace, "notes": notes}
    record = convert(live, format2.Header, from_attributes=True)
    header: Json = to_builtins(record, order="deterministic", str_keys=True)
    steps = [
        {name: value for name, value in step.items() if value != _STEP_DEFAULTS.get(name)}
        for step in header["trace"].pop("steps", [])
    ]
    return header, steps


def sealed(header: Json, steps: list[Json]) -> Json:
    return header | {"checksum": format2.checksum(header, steps)}


def _stored_value(value: object) -> object:
    is_names = isinstance(value, tuple) and all(isinstance(each, str) for each in value)
    return table.as_typed(value) if isinstance(value, tuple) and not is_names else value


def restored(header: Json, steps: list[Any]) -> tuple[Trace, dict[str, Notes], Staging]:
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
        for older in range(version, FORMAT_VERSION):
            header, steps = _UPGRADES[older](header, steps)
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
        return _CHECKS[version](header, steps)
    except _MALFORMED:
        return False


def _live(header: Json, steps: list[Any]) -> tuple[Trace, dict[str, Notes], Staging]:
    whole = header | {"trace": header["trace"] | {"steps": steps}}
    record = convert(whole, format2.Header, str_keys=True)
    return (
        convert(record.trace, Trace, from_attributes=True),
        convert(record.notes, dict[str, Notes], from_attributes=True),
        Staging(
            record.file,
            record.stages,
            _live_settings(record.settings),
            convert(record.carried, list[Carried], from_attributes=True),
        ),
    )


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
