"""Reading fields of entries and messages, any of which may be missing or of the wrong type."""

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


def message_of(entry: Json) -> Json:
    return mapping(entry.get("message")) if entry.get("type") == "message" else {}


def blocks(content: object) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [block for block in listed(content) if isinstance(block, dict)]


def texts(content: object) -> list[str]:
    return [string(block.get("text")) for block in blocks(content) if block.get("type") == "text"]


def text_of(content: object) -> str:
    return "\n".join(texts(content))


def tool_calls(message: Json) -> list[Json]:
    content = listed(message.get("content"))
    return [block for block in content if type(block) is dict and block.get("type") == "toolCall"]


def epoch_seconds(stamp: object) -> float:
    """An entry's ISO time or a message's milliseconds, as seconds; 0 when it is neither."""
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
