"""Split a text into sections, each as long as it can grow without changing its kind."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from siftkit.sift.content import Kind
from siftkit.sift.detection import RULES, KindDetector
from siftkit.sift.detection.pieces import Rule, numbers_where
from siftkit.sift.jsondata.scanner import OPENING_BRACKET, ValueScanner, is_bulk, is_string
from siftkit.sift.strings import WHITESPACE, indent_of, size, trim


class TextSection(NamedTuple):
    kind: Kind
    text: str
    first_piece: int


def split_sections(text: str) -> list[TextSection]:
    return sections_of(KindDetector(text))


def sections_of(detector: KindDetector) -> list[TextSection]:
    splitter = _Splitter(detector)
    sections = []
    start = 0
    while start < len(splitter.pieces):
        section, start = splitter.section_at(start)
        sections.append(section)
    return sections


class _Splitter:
    def __init__(self, detector: KindDetector) -> None:
        self.pieces = pieces = detector.pieces
        self._json = _WrappedJsonRule(pieces)
        self._rules = [self._json, *map(detector.whole_rule, RULES)]
        # For each piece, the ranks of the rules that it can make hold.
        self._triggered: list[tuple[int, ...]] = [()] * len(pieces)
        for rank, rule in enumerate(self._rules):
            for number in rule.triggers():
                self._triggered[number] += (rank,)

    def section_at(self, start: int) -> tuple[TextSection, int]:
        """The section that opens at a piece, and the piece that opens the next."""
        pieces, rules = self.pieces, self._rules
        if pieces.unindented[start].startswith(("[", "{")) and (span := self._json.value_in(start)):
            # Quirk: whatever follows the value in its last piece belongs to no section.
            section = TextSection(Kind.JSON, pieces.text[span.start : span.stop], start)
            return section, pieces.number_at(span.stop) + 1
        for rank in self._triggered[start]:
            if rules[rank].holds(start, start + 1):
                kind = rules[rank].kind
                break
        else:
            rank, kind = len(rules), Kind.TEXT
        stop = self._end_of_section(start, rank)
        return TextSection(kind, pieces.original(start, stop), start), stop

    def _end_of_section(self, start: int, own_rank: int) -> int:
        rules, lines, triggered = self._rules, self.pieces.unindented, self._triggered
        horizons = [rule.horizon(start) for rule in rules[:own_rank]]
        own_reach = rules[own_rank].reach(start) if own_rank < len(rules) else start
        for number in range(start + 1, len(lines)):
            line = lines[number]
            if not line:
                continue
            if line[0] in "[{":
                return number
            if number < own_reach and not rules[own_rank].holds(start, number + 1):
                return number
            for rank in triggered[number]:
                if rank >= own_rank:
                    break
                if number < horizons[rank] and rules[rank].holds(start, number + 1):
                    return number
        return len(lines)


class _WrappedJsonRule(Rule):
    """`find_payload` for a growing section.

    Only a wrapped payload can arise: a value at the very start would be a section of its own.
    """

    kind = Kind.JSON

    def reach(self, start: int) -> int:
        return len(self.lines)

    def prepare(self) -> None:
        self._scanner = ValueScanner(self.pieces.text)
        self._with_bracket = numbers_where(["[" in line or "{" in line for line in self.lines])
        self._measured = (-1, 0, 0)

    def triggers(self) -> Iterable[int]:
        filled = self.pieces.filled
        triggers = set()
        for number in self._with_bracket:
            if span := self.value_in(number):
                triggers.add(self.pieces.number_at(span.stop))
                # A piece that is one JSON string hides its value only while it stands alone.
                following = bisect_right(filled, number)
                triggers.update(filled[following : following + 1])
        return triggers

    def value_in(self, number: int) -> range | None:
        """Where in the text the value lies that starts at the first bracket of a piece."""
        bracket = OPENING_BRACKET.search(self.pieces.text, self.pieces.offsets[number])
        end = bracket and self._scanner.end_of_value(bracket.start())
        return range(bracket.start(), end) if bracket and end else None

    def holds(self, start: int, stop: int) -> bool:
        pieces = self.pieces
        if self._measured[0] != start:
            index = bisect_left(self._with_bracket, start)
            if index == len(self._with_bracket) or self._with_bracket[index] >= stop:
                return False
            self._measured = (start, *self._measure(start, self._with_bracket[index]))
        _, value_stop, value_size = self._measured
        if not value_size or value_stop >= pieces.offsets[stop]:
            return False
        last_piece = pieces.original(stop - 1, stop)
        first = pieces.first_filled(start)
        if first == stop - 1 and is_string(trim(last_piece)):
            return False
        end = self._byte_offsets[stop - 1] + size(last_piece.rstrip(WHITESPACE))
        return is_bulk(value_size, end - self._byte_offsets[first] - self._indent_sizes[first])

    def _measure(self, start: int, number: int) -> tuple[int, int]:
        span = self.value_in(number)
        return (span.stop, size(self.pieces.text[span.start : span.stop])) if span else (0, 0)

    @cached_property
    def _byte_offsets(self) -> list[int]:
        encoded = self.pieces.text.encode().split(b"\n")
        return list(accumulate([len(piece) + 1 for piece in encoded], initial=0))

    @cached_property
    def _indent_sizes(self) -> list[int]:
        return [size(indent_of(piece)) for piece in self.pieces.plain]
