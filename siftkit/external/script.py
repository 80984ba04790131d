"""The active branch of a session, as the host plays it. An *index* is a place on that branch."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from siftkit.agents.pi.records import blocks, message_of, text_of, tool_calls
from siftkit.agents.pi.writer import pi_records, pi_usage
from siftkit.session.content import CountableText
from siftkit.session.json_fields import string
from siftkit.session.jsontext import Json
from siftkit.session.model import Session, path_to
from siftkit.session.usage import parse_usage
from siftkit.tokens.pi import estimate

DEFAULT_WINDOW = 200_000
# The host has no use for real images, so each is this PNG of one pixel.
_IMAGE = {
    "type": "image",
    "mimeType": "image/png",
    "data": "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==",  # noqa: E501
}


def script_of(
    session: Session, tokens: Sequence[float] | None, windows: Mapping[int, int]
) -> list[Json]:
    """List the active branch as Pi's entries, each with the time and size that the host needs."""
    branch = path_to(session.parents, session.leaf)
    indexes = {session.entries[position].id: index for index, position in enumerate(branch)}
    script: list[Json] = []
    records, time, reply = pi_records(session), 0, None
    for index, position in enumerate(branch):
        typed, entry = session.entries[position], dict(records[position])
        message = message_of(entry)
        # Requests carry no ids, so each message is known by a time of its own.
        time = max(round(1000 * typed.time), time + 1)
        size = tokens[position] if tokens else estimate(CountableText(typed.content).chars)
        entry |= {"position": position, "time": time, "timestamp": _iso(time), "tokens": size}
        kind, role = entry.get("type"), message.get("role")
        if kind == "message":
            entry["message"] = _as_pi_stores(message) | {"timestamp": time}
        if role == "assistant":
            reply = index
            entry |= {"results": [], "window": windows.get(position, DEFAULT_WINDOW)}
            entry["message"]["usage"] = pi_usage(parse_usage(message.get("usage"))[0])
        elif role == "toolResult" and reply is not None:
            entry["reply"] = reply
            script[reply]["results"].append(index)
        elif kind == "compaction":
            entry["cut"] = min(indexes.get(string(entry.get("firstKeptEntryId")), index), index)
            entry["summary"] = string(entry.get("summary"))
        elif kind == "context_edit":
            entry["target"] = indexes.get(string(entry.get("targetId")))
        script.append(entry)
    return script


def tools_called(script: list[Json]) -> list[str]:
    replies = (entry["message"] for entry in script if "results" in entry)
    return sorted({string(call.get("name")) for reply in replies for call in tool_calls(reply)})


def _iso(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="milliseconds")


def _as_pi_stores(message: Json) -> Json:
    role = message.get("role")
    if role not in ("user", "assistant", "toolResult"):
        return message
    content = [
        _IMAGE if each.get("type") == "image" else each for each in blocks(message.get("content"))
    ]
    if role == "user":  # a prompt is one text, then its images
        images = [block for block in content if block is _IMAGE]
        return message | {"content": [{"type": "text", "text": text_of(content)}, *images]}
    if role == "assistant":
        names = {key: string(message.get(key)) or "unknown" for key in ("provider", "model", "api")}
        return message | names | {"content": content}
    return message | {"content": content, "isError": bool(message.get("isError"))}
