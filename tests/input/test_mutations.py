"""Whatever is done to a session, every command ends with a result or a message."""

import json
import random

import pytest

from tests.cli import run
from tests.input import mutations
from tests.input.examples import STAGES, as_events, as_lines, objects, varied

PLAIN = objects(varied(200))


def start_from(kind):
    if kind == "staged":
        data = as_lines(PLAIN)
        for stage in STAGES:
            data = run(*stage, stdin=data).data
        return [json.loads(line) for line in data.splitlines()]
    return as_events(PLAIN) if kind == "events" else PLAIN


@pytest.mark.parametrize("what", ["values", "bytes"])
@pytest.mark.parametrize("kind", ["plain", "events", "staged"])
def test_random_damage(kind, what):
    entries, statuses = start_from(kind), set()
    for seed, command in enumerate(mutations.COMMANDS * 3):
        dice = random.Random(f"{kind} {what} {seed}")
        if what == "values":
            data = mutations.with_other_values(entries, dice.randrange)
        else:
            data = mutations.with_other_bytes(as_lines(entries), dice.randrange)
        statuses.add(mutations.survives(command, data, dice.choice(mutations.FORMATS)).status)
    assert 0 in statuses  # the damage does not just get every input refused


@pytest.mark.parametrize("wrong", [None, -1, "\ud83d", [[]], {"type": []}], ids=ascii)
def test_a_wrong_type_in_every_field(wrong):
    """Each field in turn, in all the entries that have it."""
    fields = {key for _, key in mutations.places(PLAIN) if isinstance(key, str)}
    for number, field in enumerate(sorted(fields)):
        entries = json.loads(json.dumps(PLAIN))
        for holder, key in mutations.places(entries):
            if key == field:
                holder[key] = wrong
        for command in (("savings",), STAGES[number % len(STAGES)]):
            result = mutations.survives(command, as_lines(entries))
            assert result.status == 0 or field == "type", (field, result.err)
