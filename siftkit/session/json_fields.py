"""Reads fields of JSON objects, any of which may be missing or of the wrong type."""

from datetime import UTC, datetime
from typing import Any

from siftkit.session.jsontext import Json
from siftkit.session.names import model_name as model_name
from siftkit.session.names import name_of as name_of

_LAST_MILLISECOND = 253_402_000_000_000  # the year 9999


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def epoch_seconds(stamp: object) -> float:
    """Turn an ISO time or milliseconds into seconds, and anything else into 0."""
    if type(stamp) is int or type(stamp) is float:
        return stamp / 1000 if 0 < stamp < _LAST_MILLISECOND else 0.0
    if type(stamp) is not str:
        return 0.0
    try:
        moment = datetime.fromisoformat(stamp)
    except ValueError:
        return 0.0
    return epoch_seconds(
        1000 * (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    )
