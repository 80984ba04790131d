"""Parsers for setting values, whether typed as text or given in TOML or Python.

Each raises ValueError with the end of a sentence that starts with the setting's name.
"""

import math
from collections.abc import Callable

from siftkit.ledger.prices import RATE_NAMES
from siftkit.ledger.trace import Tier
from siftkit.session.jsontext import well_formed

Parser = Callable[[object], object]
LARGEST = 1e12
PRICE_EXAMPLE = "input=3,output=15,cache_read=0.3,cache_write=3.75"


def _as_float(value: object) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _span(least: float, most: float, given: float) -> str:
    has_top = most < LARGEST or given > most
    return f"from {least:g} to {most:g}" if has_top else f"of {least:g} or more"


def number(least: float = 0, most: float = LARGEST) -> Callable[[object], float]:
    def parse(value: object) -> float:
        if not least <= (parsed := _as_float(value)) <= most:
            raise ValueError(f"must be a number {_span(least, most, parsed)}, not {value!r}")
        return parsed

    return parse


def whole(least: int = 0) -> Callable[[object], int]:
    def parse(value: object) -> int:
        parsed = _as_float(value)
        if not (least <= parsed <= LARGEST and parsed.is_integer()):
            span = _span(least, LARGEST, parsed)
            raise ValueError(f"must be a whole number {span}, not {value!r}")
        return int(parsed)

    return parse


def one_of(*choices: str) -> Parser:
    def parse(value: object) -> object:
        if value not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}, not {value!r}")
        return value

    return parse


def switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"must be true or false, not {value!r}")
    return value


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"must be a name, not {value!r}")
    return well_formed(value)


def names(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple | frozenset) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValueError(f"must be names, in a list or separated by commas, not {value!r}")
    return tuple(
        sorted(
            {well_formed(name.strip()) for item in items for name in str(item).split(",")} - {""}
        )
    )


def pairs(value: object) -> dict[str, object]:
    """`name=value` items, or a table."""
    if isinstance(value, dict):
        return {str(name): item for name, item in value.items()}
    split = [item.rpartition("=") for item in names(value)]
    if not all(name for name, _, _ in split):
        raise ValueError(f"must be written as NAME=NUMBER, not {value!r}")
    found: dict[str, object] = {}
    for name, _, item in split:
        if found.setdefault(name.strip(), item) != item:
            raise ValueError(f"has two values for {name.strip()}")
    return found


def price(value: object) -> Tier:
    written_as_pairs = isinstance(value, dict) or "=" in str(value)
    given = pairs(value) if written_as_pairs else {}
    rates = {name.replace("-", "_"): rate for name, rate in given.items()}
    if set(rates) != set(RATE_NAMES):
        missing = ", ".join(name for name in RATE_NAMES if name not in rates)
        fault = f"lacks {missing}" if missing else "has an unknown rate"
        raise ValueError(f"{fault}; give all four, in dollars per million tokens: {PRICE_EXAMPLE}")
    parsed = []
    for name in RATE_NAMES:
        try:
            parsed.append(number(most=1e9)(rates[name]))
        except ValueError as error:
            raise ValueError(f"rate {name} {error}") from None
    return Tier(parsed[0], parsed[1], parsed[2], parsed[3])
