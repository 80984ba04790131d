"""Keeps a redacted session small: a step's record leaves out what its entry already says."""

from siftkit.engine.ledger.trace import Size
from siftkit.session.json_fields import mapping
from siftkit.session.jsontext import Json

_KIND_OF_ROLE = {"user": "user", "assistant": "reply", "toolResult": "result"}


def folded(step: Json, entry: Json, position: int) -> Json:
    """Returns the fields in which a step differs from its entry, with null for one that it lacks.

    The size becomes a list, since every entry has one.
    """
    said = _said_by(entry, position)
    rest = {name: step.get(name) for name in step | said if step.get(name) != said.get(name)}
    if size := rest.get("size"):
        rest["size"] = [size[name] for name in Size.__struct_fields__]
    return rest


def unfolded(step: Json, entry: Json, position: int) -> Json:
    """Returns the whole record of a step that `folded` shortened."""
    every = _said_by(entry, position) | step
    if isinstance(size := every.get("size"), list):
        every["size"] = dict(zip(Size.__struct_fields__, size, strict=False))
    return {name: value for name, value in every.items() if value is not None}


def _said_by(entry: Json, position: int) -> Json:
    holder = mapping(entry.get("message", entry))
    kind = _KIND_OF_ROLE.get(str(holder.get("role")))
    said = {
        "kind": kind,
        "measured": kind and True,
        "line": position + 2,
        "parent": position - 1 if position else None,
        "usage": holder.get("usage"),
        "tool": holder.get("toolName"),
        "stop": holder.get("stopReason"),
    }
    if "model" in holder:
        said["model"] = f"{holder.get('provider')}/{holder['model']}"
    if type(sent := holder.get("timestamp")) is int:
        said |= {"time": sent / 1000, "stamp": str(sent) if "usage" in holder else None}
    return said
