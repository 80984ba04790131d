"""JSON and string lengths as JavaScript has them."""

import json
import sys
from typing import Any

import orjson

Json = dict[str, Any]

MAX_NESTING = 1024  # orjson's own limit


def allow_deepest_nesting() -> None:
    """Let the standard library's recursive JSON code go as deep as orjson does."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 4 * MAX_NESTING))


def dumps(value: object, *, sort_keys: bool = False) -> bytes:
    """Compact JSON. Lone surrogates, which orjson refuses, are escaped as Pi escapes them."""
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS if sort_keys else 0)
    except TypeError:
        allow_deepest_nesting()
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys)
        return text.encode(errors="backslashreplace")


def js_json(value: object) -> str:
    """`JSON.stringify`, with sorted keys so that a re-sorted file gives the same counts."""
    encoded = dumps(value, sort_keys=True)
    if b".0," in encoded or b".0}" in encoded or b".0]" in encoded:
        allow_deepest_nesting()
        encoded = dumps(json.loads(encoded, parse_float=_js_number))
    return encoded.decode()


def _js_number(literal: str) -> float:
    return int(literal[:-2]) if literal.endswith(".0") else float(literal)


def js_length(text: str) -> int:
    """The length in UTF-16 code units."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def well_formed(text: str) -> str:
    """The text with each lone surrogate replaced, so that it can be stored and printed."""
    return text if text.isascii() else text.encode(errors="replace").decode()
