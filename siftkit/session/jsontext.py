"""JSON and string lengths as JavaScript has them."""

import json
import re
import sys
from typing import Any

import orjson

Json = dict[str, Any]

MAX_NESTING = 1024  # orjson's own limit
_SORTED, _INDENTED = orjson.OPT_SORT_KEYS, orjson.OPT_INDENT_2
# JSON lets these stand raw, but a terminal or a CI runner would act on them. They are listed by
# their first byte, because looking for one byte is many times faster than a pattern.
_ACTIVE = {
    b"\x7f": rb"\x7f",
    b"\xc2": rb"\xc2[\x80-\x9f]",
    b"\xe2": rb"\xe2(?:\x80[\xa8-\xae]|\x81[\xa6-\xa9])",
    b"#": rb"#(?=#[a-z]{0,10}\[)",
}


def allow_deepest_nesting() -> None:
    """Let the standard library's recursive JSON code go as deep as orjson does."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 4 * MAX_NESTING))


def dumps(value: object, *, sort_keys: bool = False, indent: bool = False) -> bytes:
    """Write compact JSON. Lone surrogates, which orjson refuses, get the escapes of JavaScript."""
    try:
        return orjson.dumps(value, option=_SORTED * sort_keys | _INDENTED * indent)
    except TypeError:
        allow_deepest_nesting()
        layout: dict[str, Any] = {"indent": 2} if indent else {"separators": (",", ":")}
        text = json.dumps(value, ensure_ascii=False, sort_keys=sort_keys, **layout)
        return text.encode(errors="backslashreplace")


def inert(encoded: bytes) -> bytes:
    """Return the same JSON in a form that is safe to print."""
    for first_byte, pattern in _ACTIVE.items():
        if first_byte in encoded:
            encoded = re.sub(pattern, lambda found: b"\\u%04x" % ord(found[0].decode()), encoded)
    return encoded


def js_json(value: object) -> str:
    """Do as `JSON.stringify`, but sort the keys so that a re-sorted file gives the same counts."""
    encoded = dumps(value, sort_keys=True)
    if b".0," in encoded or b".0}" in encoded or b".0]" in encoded:
        allow_deepest_nesting()
        encoded = dumps(json.loads(encoded, parse_float=_js_number))
    return encoded.decode()


def _js_number(literal: str) -> float:
    return int(literal[:-2]) if literal.endswith(".0") else float(literal)


def js_length(text: str) -> int:
    """Return the length in UTF-16 code units."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def well_formed(text: str) -> str:
    """Replace each lone surrogate, so that the text can be stored and printed."""
    return text if text.isascii() else text.encode(errors="replace").decode()
