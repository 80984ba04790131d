"""The live classes are the stored format, so none of them can change unseen."""

import json
from pathlib import Path

import pytest

from siftkit.pipe.records import restored, sealed, stored
from siftkit.pipe.staging import Staging
from tests.input.examples import varied
from tests.pipe.schema import RECORDED, default_of, records, schema, stored_fields
from tests.simulate import simulation

FORMAT_2 = json.loads((Path(__file__).parent / "format2/schema.json").read_text())


def test_the_format_is_as_recorded():
    """`python -m tests.pipe.schema` records a change, until a release freezes the format."""
    assert schema().splitlines() == RECORDED.read_text().splitlines()


RENAMED = {"Carried": "CarriedStage", "Header": "StagedHeader"}  # a class's name is not stored


@pytest.mark.parametrize("name", sorted(FORMAT_2))
def test_each_field_of_format_2_still_means_the_same(name):
    """Format 2 is read by the live classes, so another name or default needs an upgrade."""
    record = records()[RENAMED.get(name, name)]
    live = {field.encode_name: field for field in stored_fields(record)}
    old = [field for field, *_ in FORMAT_2[name]]
    assert set(old) <= live.keys()
    assert not any(live[field].required for field in live.keys() - old)
    if record.array_like:
        assert list(live)[: len(old)] == old
    for field, *default in FORMAT_2[name]:
        if default and field != "steps":  # the reader always supplies those
            assert _set_values(default_of(live[field])) == _set_values(default[0]), field


def _set_values(value):
    """One release spells out a record's zeros, and another leaves them out."""
    return {k: v for k, v in value.items() if v} if isinstance(value, dict) else value


def test_what_is_stored_comes_back_whole():
    prepared = simulation(varied().data()).measured
    staging = Staging("s.jsonl", ["slim"])
    header, steps = json.loads(json.dumps(stored(prepared.trace, prepared.notes, staging)))
    assert restored(sealed(header, steps), steps) == (prepared.trace, prepared.notes, staging)
