"""The stored records are frozen, and no live class can drift from them unseen."""

import json
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import asdict, fields, replace

from siftkit.ledger import changes, trace
from siftkit.pipe import format2
from siftkit.pipe.records import stored
from siftkit.pipe.staging import Staging
from siftkit.session import model, usage
from siftkit.stages import carried, stage
from tests.input.examples import varied
from tests.simulate import simulation

SCHEMA = Path(__file__).parent / "format2/schema.json"
NOT_PIPED = {"Notes": {"findings"}}  # they may quote a tool's errors
RECORDS = {
    name: kind
    for name, kind in vars(format2).items()
    if isinstance(kind, type) and kind.__module__ == format2.__name__ and name[0] != "_"
}


def schema():
    """Each record's stored names in order, with their defaults."""
    return {
        name: [
            [field.encode_name] + [_default(field)] * (not field.required) for field in fields(kind)
        ]
        for name, kind in RECORDS.items()
    }


def _default(field):
    if field.default is not msgspec.NODEFAULT:
        return json.loads(msgspec.json.encode(field.default))
    return None if field.required else field.default_factory()


def test_format_2_is_as_released():
    """A change needs a format 3, with a step from this one."""
    assert schema() == json.loads(SCHEMA.read_text())


@pytest.mark.parametrize("name", sorted(RECORDS.keys() - {"Header"}))
def test_each_live_field_is_stored(name):
    """They meet by name, so one that was added or renamed would be lost on the way."""
    live = next(
        vars(each)[name]
        for each in (trace, changes, usage, model, stage, carried)
        if name in vars(each)
    )
    assert set(live.__struct_fields__) - NOT_PIPED.get(name, set()) == set(
        RECORDS[name].__struct_fields__
    )


def test_a_new_live_field_changes_no_stored_byte():
    class Step(trace.Step):
        novel: str = "new"

    prepared = simulation(varied().data()).prepared
    grown = replace(prepared.trace, steps=[Step(**asdict(step)) for step in prepared.trace.steps])
    before, after = (stored(each, prepared.notes, Staging("s")) for each in (prepared.trace, grown))
    assert json.dumps(before) == json.dumps(after)
