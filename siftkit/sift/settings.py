"""The extension's settings, and their variables read as the extension reads them."""

import math
import re
from dataclasses import dataclass

from siftkit.sift.strings import trim_like_javascript

RETRIEVE_TOOL = "sift_retrieve"
DEFAULT_MIN_LENGTH = 200

# What JavaScript's Number() accepts. float() and int() also take "1_000" and non-ASCII digits.
_DECIMAL = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_PREFIXED = r"0(?:[xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)"


@dataclass(frozen=True)
class SiftSettings:
    """Which results are offered to the core. `RETRIEVE_TOOL` is excluded whatever they say."""

    min_length: float = DEFAULT_MIN_LENGTH
    excluded_tools: frozenset[str] = frozenset()


def parse_enabled(value: str) -> bool:
    """Read `SIFT_ENABLED`."""
    return trim_like_javascript(value).lower() not in {"0", "false", "off", "no"}


def parse_min_length(value: str) -> float:
    """Read `SIFT_MIN_LENGTH`. Anything but a finite number above 0 gives the default."""
    number = _javascript_number(trim_like_javascript(value))
    return number if 0 < number < math.inf else DEFAULT_MIN_LENGTH


def parse_excluded(value: str) -> frozenset[str]:
    """Read `SIFT_EXCLUDED_TOOLS`, a list of tool names with commas between them."""
    return frozenset(filter(None, map(trim_like_javascript, value.split(","))))


def _javascript_number(literal: str) -> float:
    if re.fullmatch(_DECIMAL, literal):
        return float(literal)
    if re.fullmatch(_PREFIXED, literal):
        try:
            return float(int(literal, 0))
        except OverflowError:
            return math.inf
    return math.nan
