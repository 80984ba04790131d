"""Seeded choices, and text templates filled by them."""

import base64
import random
import re
from collections.abc import Sequence
from functools import cache
from typing import TypeVar

T = TypeVar("T")

# A blank is `$name`. A digit after it asks for another draw, a capital for a capitalised value,
# and `~` ends it where letters follow.
_BLANK = re.compile(r"\$([A-Za-z]+\d?)~?")
_WORD_LISTS = {
    "noun": "parcel shipment invoice carrier depot route pallet tariff manifest refund booking "
    "label order account payment vehicle slot zone quote crate batch claim contract scan",
    "field": "weight volume price count total limit offset margin distance duration deposit "
    "balance priority capacity discount surcharge attempts height width length rank delay fee",
    "verb": "load save merge check price assign cancel sync parse build resolve split confirm "
    "release reserve settle archive ingest update find apply queue export review",
    "state": "pending active held closed expired draft failed queued settled partial stale open",
    "area": "core api jobs store rates events admin reports shared gateway",
    "region": "north south east west central coast highland metro",
    "fault": "timeout conflict overflow mismatch duplicate deadlock rejection",
}
WORDS = {name: words.split() for name, words in _WORD_LISTS.items()}
_NUMBER_RANGES = {"few": (2, 9), "some": (10, 99), "many": (100, 999), "id": (10_000, 99_999)}


@cache
def _pieces(template: str) -> list[str]:
    return _BLANK.split(template)


class Dice:
    """Draws from the raw generator only: Python may change `choice` or `randrange` in a release."""

    def __init__(self, seed: str) -> None:
        generator = random.Random(seed)
        self._fraction = generator.random
        self._bits = generator.getrandbits

    def between(self, low: int, high: int) -> int:
        return low + int(self._fraction() * (high - low + 1))

    def mostly_small(self, low: int, high: int) -> int:
        """A number with the long tail that sizes of files and sessions have."""
        fraction = self._fraction()
        return low + int(fraction * fraction * fraction * (high - low + 1))

    def chance(self, probability: float) -> bool:
        return self._fraction() < probability

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._fraction() * len(options))]

    def noise(self, size: int) -> bytes:
        return self._bits(8 * size).to_bytes(size, "little")

    def hex(self, digits: int) -> str:
        return f"{self._bits(4 * digits):0{digits}x}"

    def base64(self, size: int) -> str:
        return base64.b64encode(self.noise(size)).decode()

    def fill(self, template: str, **values: str) -> str:
        """The template with its blanks filled. Blanks of the same name get the same value."""
        pieces = _pieces(template).copy()
        for position in range(1, len(pieces), 2):
            blank = pieces[position]
            name = blank.lower()
            value = values.get(name)
            if value is None:
                value = values[name] = self._draw(name.rstrip("0123456789"))
            pieces[position] = value if blank == name else value[0].upper() + value[1:]
        return "".join(pieces)

    def fill_any(self, templates: Sequence[str], **values: str) -> str:
        return self.fill(self.pick(templates), **values)

    def _draw(self, kind: str) -> str:
        if kind in WORDS:
            return self.pick(WORDS[kind])
        return str(self.between(*_NUMBER_RANGES[kind]))
