"""Settings are written out as the user can paste them: TOML, or JSON folded for a terminal."""

import json
from typing import Any

from siftkit.session.jsontext import Json

_WIDTH = 68  # which leaves room in 80 columns for an indent and for closing brackets
_LONGEST_OPENING = 44


def is_toml(file: str) -> bool:
    """Say whether a settings file is TOML, and not JSON."""
    return file.endswith(".toml")


def pasted(settings: Json, file: str = "") -> str:
    """Write settings in the format of the file that they are for."""
    if is_toml(file):
        return "\n".join(f"{key} = {json.dumps(value)}" for key, value in settings.items())
    return _folded("", settings, "")


def _folded(start: str, value: Any, indent: str) -> str:
    """Write a value after `start`, breaking it between its items where it is too long."""
    flat = start + json.dumps(value)
    if len(flat) <= _WIDTH or not (value and isinstance(value, dict | list)):
        return flat
    if isinstance(value, dict):
        opening, closing = "{}"
        items = [(f"{json.dumps(key)}: ", each) for key, each in value.items()]
    else:
        opening, closing = "[]"
        items = [("", each) for each in value]
    joined = start + opening + items[0][0]
    if len(items) == 1 and len(joined) <= _LONGEST_OPENING:
        return _folded(joined, items[0][1], indent) + closing
    inner, lines, may_share = indent + "  ", list[str](), False
    for key, each in items:
        item, is_plain = key + json.dumps(each), not isinstance(each, dict)
        if is_plain and may_share and len(f"{lines[-1]}, {item}") <= _WIDTH:
            lines[-1] += f", {item}"
        else:
            lines.append(_folded(inner + key, each, inner))
        may_share = is_plain and "\n" not in lines[-1]
    return f"{start}{opening}\n" + ",\n".join(lines) + closing
