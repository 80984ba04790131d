"""These functions change one key of a JSON text, and leave every other character as it was."""

import json
import re
from typing import NamedTuple

KeyPath = tuple[str, ...]

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[ \t\r\n]*")


class _Member(NamedTuple):
    name: str
    start: int
    value_start: int
    end: int


def with_value(text: str, path: KeyPath, value: object) -> str:
    """Return the text with this key set. Missing objects on the way to it are made."""
    opening = _after_space(text, 0)
    for depth, name in enumerate(path):
        members, closing = _members(text, opening)
        if (member := _named(members, name)) is None:
            for inner in reversed(path[depth + 1 :]):
                value = {inner: value}
            return _appended(text, opening, members, closing, {name: value})
        opening, end = member.value_start, member.end
    return text[:opening] + json.dumps(value, ensure_ascii=False) + text[end:]


def without_key(text: str, path: KeyPath) -> str:
    """Return the text without this key, which must be there."""
    inner = _after_space(text, 0)
    for name in path:
        opening = inner
        members, closing = _members(text, opening)
        member = _named(members, name)
        assert member is not None
        inner, at = member.value_start, members.index(member)
    if at:
        return text[: members[at - 1].end] + text[members[at].end :]
    if members[1:]:
        return text[: members[0].start] + text[members[1].start :]
    return text[: opening + 1] + text[closing:]


def _after_space(text: str, at: int) -> int:
    found = _SPACE.match(text, at)
    return found.end() if found else at


def _members(text: str, opening: int) -> tuple[list[_Member], int]:
    """List the members of the object that opens there, and say where it closes."""
    members, at = [], _after_space(text, opening + 1)
    while text[at] != "}":
        name, name_end = _DECODER.raw_decode(text, at)
        value_start = _after_space(text, _after_space(text, name_end) + 1)
        end = _DECODER.raw_decode(text, value_start)[1]
        members.append(_Member(name, at, value_start, end))
        at = _after_space(text, end)
        at = _after_space(text, at + 1) if text[at] == "," else at
    return members, at


def _named(members: list[_Member], name: str) -> _Member | None:
    """Find a member. Where a name is repeated, the last one counts."""
    return next((each for each in reversed(members) if each.name == name), None)


def _appended(
    text: str, opening: int, members: list[_Member], closing: int, new: dict[str, object]
) -> str:
    """Add a member at the end of an object, laid out like the rest of the file."""
    indented = re.search(r"\n([ \t]+)\S", text)
    if members and "\n" not in text[opening : members[0].start]:
        spelt = json.dumps(new, ensure_ascii=False)[1:-1]
        return f"{text[: members[-1].end]}, {spelt}{text[members[-1].end :]}"
    line = text[text.rfind("\n", 0, opening) + 1 : opening]
    line_start = ("\r\n" if "\r\n" in text else "\n") + line[: _after_space(line, 0)]
    laid_out = json.dumps(new, ensure_ascii=False, indent=indented[1] if indented else 2)
    spelt = laid_out[1:-2].replace("\n", line_start)
    if not members:
        return text[: opening + 1] + spelt + line_start + text[closing:]
    return f"{text[: members[-1].end]},{spelt}{text[members[-1].end :]}"
