"""Read and write JSON values whose numbers keep their spelling."""

import json
import math
from typing import Any, TypeAlias

import orjson

from siftkit.sift.jsondata.scanner import Payload

# A number is held as its literal, in bytes so that it is never taken for a string.
Number: TypeAlias = bytes
Value: TypeAlias = Any
Row: TypeAlias = dict[str, Value]


def _read_integer(literal: str) -> Number:
    return b"0" if literal == "-0" else literal.encode()


def _read_decimal(literal: str) -> Number:
    mantissa, _, exponent = literal.lower().partition("e")
    if not exponent:
        return literal.encode()
    return f"{mantissa}e{'' if exponent[0] in '+-' else '+'}{exponent}".encode()


_DECODER = json.JSONDecoder(parse_int=_read_integer, parse_float=_read_decimal)


def read_payload(payload: Payload) -> Value:
    """Its value. A run of objects reads as an array."""
    values = list(map(_DECODER.decode, payload.sources))
    return values if len(values) > 1 else values[0]


def compact(value: Value) -> str:
    return orjson.dumps(value, orjson.Fragment).decode()


def identity(value: Value) -> str:
    """The same for two values that differ only in the order of their keys."""
    # Decoded because orjson's bytes keep their whole buffer, a kilobyte at the least.
    return orjson.dumps(value, orjson.Fragment, orjson.OPT_SORT_KEYS).decode()


def label(value: Value) -> str:
    """A string's own text, else the compact form. So `1` and `"1"` share a label."""
    if isinstance(value, str):
        return value
    return value.decode() if isinstance(value, Number) else compact(value)


def magnitude(value: Value) -> float | None:
    """The value as a float, if it is a number that fits one."""
    if not isinstance(value, Number):
        return None
    number = float(value)
    return number if math.isfinite(number) else None
