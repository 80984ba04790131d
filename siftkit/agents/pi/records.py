"""Pi's records as JSON, in which any field may be missing or of the wrong type."""

from siftkit.session.json_fields import listed, mapping, string
from siftkit.session.jsontext import Json

AGENT = "pi"
FORMAT_VERSION = 3
STAGED_KEY = "siftkit"  # what siftkit stores in a header or an entry stands under this key
# A redacted session has its project's number here, as Pi opens none whose `cwd` does not exist.
REDACTED_PROJECT = "redactedProject"
# Shaped like a real id, because sift writes the id into its results.
ID_WITHOUT_HEADER = "019a4c7e-52d1-7b36-9f08-6e3c1d47a2b5"
# The types of oh-my-pi's entries: a session's name, a request beside the conversation, and /clear.
TITLE, SIDE_REQUEST, CLEARED = "title", "model_usage", "reset_boundary"


def is_header(record: Json) -> bool:
    return record.get("type") == "session" and isinstance(record.get("id"), str)


def message_of(record: Json) -> Json:
    return mapping(record.get("message")) if record.get("type") == "message" else {}


def blocks(content: object) -> list[Json]:
    """List the blocks of a message's content, which may also be a bare string."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [block for block in listed(content) if isinstance(block, dict)]


def text_of(content: object) -> str:
    texts = (string(each.get("text")) for each in blocks(content) if each.get("type") == "text")
    return "\n".join(texts)


def tool_calls(message: Json) -> list[Json]:
    content = listed(message.get("content"))
    return [block for block in content if type(block) is dict and block.get("type") == "toolCall"]


def fresh_id(seed: int, taken: dict[str, int] | set[str]) -> str:
    """Make an id in Pi's form that is the same on every run."""
    while (candidate := f"{0x5F000000 + seed:08x}") in taken:
        seed += 0x100001
    return candidate
