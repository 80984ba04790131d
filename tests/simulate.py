"""Reaching the ledger directly."""

import io
import json

from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.history.reading import read_sessions
from siftkit.scenario.choices import Scenario
from siftkit.scenario.prepare import prepare, with_notes, with_uses
from siftkit.scenario.simulation import Simulation
from siftkit.stages.stage import registered


def scenario(**values):
    return Scenario.of(values)


def simulation(data, **values):
    """It can price any of the built-in stages, and those among the values."""
    session, prepared = prepare(next(read_sessions(io.BytesIO(data), "test")), Catalogue(), None)
    prepared = with_uses(session, prepared)
    for each in (scenario(**dict.fromkeys(registered(), True)), scenario(**values)):
        prepared = with_notes(session, prepared, each.stages)
    return Simulation(prepared, scenario(**values))


def entries(data):
    return [json.loads(line) for line in data.split(b"\n") if line]


def usages(data):
    """Every usage in a session, as Pi finds them."""
    holders = (entry.get("message", entry) for entry in entries(data))
    return [holder["usage"] for holder in holders if holder.get("usage")]


def replies(data):
    messages = (entry.get("message", {}) for entry in entries(data))
    return [message["usage"] for message in messages if message.get("role") == "assistant"]


def prompt(usage):
    return usage["input"] + usage["cacheRead"] + usage["cacheWrite"]


def bill(data):
    return sum(usage["cost"]["total"] for usage in usages(data))
