"""These functions parse the values of settings, whether typed or given in TOML or Python.

Each takes what people type and what siftkit prints, and raises ValueError with the end of a
sentence that starts with the setting's name.
"""

import math
import re
from collections.abc import Callable

from siftkit.engine.ledger.bill import GivenPrice
from siftkit.engine.ledger.prices import RATE_NAMES
from siftkit.engine.ledger.trace import Tier
from siftkit.session.jsontext import well_formed

Parser = Callable[[object], object]
LARGEST = 1e12
PRICE_EXAMPLE = "input=3,output=15,cache_read=0.3,cache_write=3.75"

_POWERS = {"k": 3, "m": 6, "b": 9}
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"
_GROUPED_AT_END = r"=\s*\$?\d{1,3}(?:,\d{3})*$"


def _as_float(value: object, unit: str = "") -> float:
    """Parse a number, or return NaN. Text may have the unit, separators, and k, M or B."""
    if isinstance(value, str):
        digits = value.strip().lower()
        if unit == "$":
            digits = re.sub(r"^([+-]?)\$", r"\1", digits)
        elif unit:
            digits = digits.removesuffix(unit).rstrip()
        power = _POWERS.get(digits[-1:])
        if power:
            digits = digits[:-1].rstrip()
        if re.fullmatch(_GROUPED, digits):  # not 0,5 or 1,50, whose comma may be a decimal point
            digits = digits.replace(",", "")
        value = f"{digits}e{power}" if power else digits  # multiplying would make 1.1k inexact
    try:
        return math.nan if isinstance(value, bool) else float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _has_percent_sign(value: object) -> bool:
    return isinstance(value, str) and value.rstrip().endswith("%")


def _span(least: float, most: float, given: float) -> str:
    has_top = most < LARGEST or given > most
    return f"from {least:g} to {most:g}" if has_top else f"of {least:g} or more"


def number(least: float = 0, most: float = LARGEST, unit: str = "") -> Callable[[object], float]:
    def parse(value: object) -> float:
        if not least <= (parsed := _as_float(value, unit)) <= most:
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


def dollars(value: object) -> float:
    return number(unit="$")(value)


def share(value: object) -> float:
    """Parse a number from 0 to 1, or a percentage with its sign."""
    parsed = _as_float(value, "%") / (100 if _has_percent_sign(value) else 1)
    if 0 <= parsed <= 1:
        return parsed
    meant_percent = 1 < parsed <= 100 and not _has_percent_sign(value)
    fix = f"; write {parsed / 100:g} or {parsed:g}%" if meant_percent else ""
    raise ValueError(f"must be a share from 0 to 1, not {value!r}{fix}")


def percent(value: object, least: float = 0, most: float = LARGEST) -> float:
    return number(least, most, "%")(value)


def high_percent(value: object, most: float = 100) -> float:
    """Parse a percentage that nobody sets below 1, so that such a number is a mistake."""
    parsed = percent(value, most=most)
    if 0 < parsed < 1 and not _has_percent_sign(value):
        raise ValueError(
            f"is a percentage, and {value} looks like a share; write {100 * parsed:g},"
            f" or {parsed:g}% if you mean that"
        )
    return parsed


def one_of(*choices: str) -> Parser:
    def parse(value: object) -> object:
        for choice in choices:
            if isinstance(value, str) and value.strip().lower() == choice.lower():
                return choice
        raise ValueError(f"must be one of {', '.join(choices)}, not {value!r}")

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
    found = {well_formed(name.strip()) for item in items for name in _split(str(item))}
    return tuple(sorted(found - {""}))


def _split(listed: str) -> list[str]:
    """Split at commas, but not at those inside the number of `docs=1,200`."""
    items: list[str] = []
    for piece in listed.split(","):
        if (
            items
            and re.fullmatch(r"\d{3}(\.\d+)?\s*", piece)
            and re.search(_GROUPED_AT_END, items[-1])
        ):
            items[-1] += "," + piece
        else:
            items.append(piece)
    return items


def pairs(value: object) -> dict[str, object]:
    """Parse `name=value` items, or a table."""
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


def price(value: object, model: str = "") -> GivenPrice:
    """Read up to four rates, named as siftkit or as Pi names them."""
    written_as_pairs = isinstance(value, dict) or "=" in str(value)
    rates: dict[str, object] = {}
    for written, rate in (pairs(value) if written_as_pairs else {}).items():
        name = re.sub(r"^cache[-_ ]?", "cache_", written.lower())
        if rates.setdefault(name, rate) != rate:
            raise ValueError(f"has two values for {name}")
    if not rates or not set(rates) <= set(RATE_NAMES):
        fault = "has an unknown rate" if rates else "names no rate"
        raise ValueError(f"{fault}; write dollars per million tokens, as in {PRICE_EXAMPLE}")
    parsed = {}
    for name, rate in rates.items():
        try:
            parsed[name] = number(most=1e9, unit="$")(rate)
        except ValueError as error:
            raise ValueError(f"rate {name} {error}") from None
    # A scenario may use a rate that the recording never did, and that must not be free.
    stand_in = parsed.get("input", max(parsed.values()))
    plain, output, read, write = (parsed.get(name, stand_in) for name in RATE_NAMES)
    missing = tuple(name for name in RATE_NAMES if name not in parsed)
    return GivenPrice(Tier(plain, output, read, write), model, missing)
