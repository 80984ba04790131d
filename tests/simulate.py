"""Reaching the ledger directly."""

import io
import json

from siftkit.ledger.catalogue import Catalogue
from siftkit.session.read import read_sessions
from siftkit.settings.model import Settings
from siftkit.stages.compress import Compression
from siftkit.stages.prepare import traced
from siftkit.stages.simulation import Simulation


def simulation(data, sift=False, **settings):
    session, trace, _ = traced(next(read_sessions(io.BytesIO(data), "test")), Catalogue(), None)
    if sift:
        Compression(session, trace)
    return Simulation(trace, Settings(**settings))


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
