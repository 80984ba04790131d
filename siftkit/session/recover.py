"""Saving what can be saved from a line that orjson refuses."""

import json
import re

from siftkit.errors import InputError
from siftkit.session.jsontext import MAX_NESTING, Json, allow_deepest_nesting
from siftkit.session.limits import MAX_LINE_BYTES

_OBJECT_START = re.compile(r'\{\s*"')
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_MAX_FALSE_STARTS = 200


def _finite_or_none(literal: str) -> float | None:
    number = float(literal)
    return number if abs(number) < float("inf") else None


def _int_or_float(literal: str) -> float | None:
    return int(literal) if len(literal) < 19 else _finite_or_none(literal)


_DECODER = json.JSONDecoder(
    parse_float=_finite_or_none, parse_int=_int_or_float, parse_constant=_finite_or_none
)


def decode_at(text: str, start: int) -> tuple[object, int]:
    """Return the JSON value that starts there, and where it ends. Lone surrogates are kept."""
    allow_deepest_nesting()
    try:
        value, end = _DECODER.raw_decode(text, start)
        too_deep = _nesting(value) > MAX_NESTING
    except RecursionError:
        too_deep = True
    if too_deep:
        raise InputError(f"JSON is nested deeper than the limit of {MAX_NESTING} levels")
    return value, end


def _nesting(value: object) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [
            child for item in level for child in (item.values() if isinstance(item, dict) else item)
        ]
    return depth


def recover(line: bytes) -> tuple[list[Json], list[str]]:
    """Return the whole entries in a line, and what was wrong with it."""
    faults = []
    if b"\0" in line:
        faults.append("NUL bytes were skipped")
        line = line.replace(b"\0", b"")
    text = line.decode("utf-8-sig", "replace").strip()
    if text.count("\ufffd") > line.count("\ufffd".encode()):
        faults.append("invalid UTF-8 was replaced")
    if not text:
        return [], faults
    try:
        value, end = decode_at(text, 0)
    except json.JSONDecodeError:
        value, end = None, 0
    if end < len(text):
        entries, torn = _entries_within(text)
        if not entries:
            faults.append("the line is cut short or is not JSON, and was skipped")
        elif torn:
            faults.append("a torn line is fused to a whole entry, which was recovered")
        return entries, faults
    if not isinstance(value, dict):
        return [], [*faults, "the line is not a JSON object, and was skipped"]
    if _SURROGATE_ESCAPE.search(text) and _has_lone_surrogate(value):
        faults.append("the text holds a lone surrogate; the entry was kept")
    return [value], faults


def _has_lone_surrogate(value: Json) -> bool:
    return re.search("[\ud800-\udfff]", json.dumps(value, ensure_ascii=False)) is not None


def _entries_within(text: str) -> tuple[list[Json], bool]:
    """Return the whole entries at either end of a line, and whether anything else is in it.

    An object in the middle of the torn part is no entry, however much it looks like one: a
    subagent's result may hold a whole transcript.
    """
    leading: list[Json] = []
    trailing: list[Json] = []
    position = end = false_starts = 0
    torn = False
    # Each false start may scan the whole line, so a huge line gets few.
    patience = min(_MAX_FALSE_STARTS, 4 * MAX_LINE_BYTES // len(text))
    while false_starts < patience and (start := _OBJECT_START.search(text, position)):
        try:
            value, position = decode_at(text, start.start())
        except json.JSONDecodeError:
            position = start.start() + 1
            false_starts += 1
            continue
        # Content blocks have a type too, but no time; messages have a time, but no type.
        if isinstance(value, dict) and "type" in value and value.keys() & {"timestamp", "message"}:
            if text[end : start.start()].strip("\ufeff \t\r"):
                torn, trailing = True, []
            (trailing if torn else leading).append(value)
            end = position
    return (leading, True) if end < len(text) else (leading + trailing, torn)
