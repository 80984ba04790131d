"""The rule for configuration files, and their flavour."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property
from itertools import accumulate, pairwise

from siftkit.sift.content import Kind
from siftkit.sift.detection.pieces import (
    Pieces,
    Rule,
    count_between,
    ends_sentence,
    numbers_where,
    stop_for_share,
)

_HEADING = re.compile(r"""\[[\[\]]*+\s*+[\w."'-][\w ."'-]*+\s*+[\[\]]*+(?<=\])\s*\Z""")
_EQUALS = r"[^\s=]++\s*+=\s*\S"
_EQUALS_ASSIGNMENT = re.compile(_EQUALS)
_ASSIGNMENT = re.compile(rf"(?![\[#;])(?:{_EQUALS}|[^\s:]++\s*+:\s*\S)")
_KEY = re.compile(r"""(?>(?:- )?)\s*+(?:["'][^:]*+|[\w./-]++\s*+):(?!\S)""")
_FENCE = re.compile(r"(?:---|\.\.\.)\s*\Z")
_KEY_ITEM_OR_FENCE = re.compile(rf"-\s|{_KEY.pattern}|{_FENCE.pattern}")
_LONGEST_FRONT_MATTER = 60
_MIN_SHARE = 0.6


class Flavour(Enum):
    YAML = auto()
    TOML = auto()
    INI = auto()


def config_flavour(text: str) -> Flavour | None:
    rule = ConfigRule(Pieces(text), top_only=True)
    return rule.flavour_of(0, rule.reach(0))


class ConfigRule(Rule):
    kind = Kind.CONFIG
    window = 200

    def prepare(self) -> None:
        self._headings = self.lines_where(_HEADING.match) if "[" in self.pieces.text else []
        self._assignments = self.lines_where(_ASSIGNMENT.match) if self._headings else []
        self._yaml_like = self.lines_where(_KEY_ITEM_OR_FENCE.match)
        self._keys = self.narrow(self._yaml_like, _KEY.match)
        self._fences = self.narrow(self._yaml_like, _FENCE.match)
        # Without a body no stretch qualifies, so it is listed only if one might.
        is_possible = len(self._assignments) >= 2 or len(self._keys) >= 3
        # The empty start of a blank line is in any string.
        self._body = (
            numbers_where([line[:1] not in "#;" for line in self.lines]) if is_possible else []
        )

    def triggers(self) -> Iterable[int]:
        return self._body

    def horizon(self, start: int) -> int:
        reach = self.reach(start)
        if not self._body or count_between(self._headings, start, reach):
            return reach
        yaml_like = count_between(self._yaml_like, start, reach)
        return min(stop_for_share(self._body, start, yaml_like, _MIN_SHARE), reach)

    def holds(self, start: int, stop: int) -> bool:
        return self.flavour_of(start, stop) is not None

    def flavour_of(self, start: int, stop: int) -> Flavour | None:
        body = count_between(self._body, start, stop)
        if body < 3:
            return None
        if self._has_sections(start, stop, body):
            flavour = Flavour.INI if count_between(self._ini_signs, start, stop) else Flavour.TOML
        elif self._is_yaml(start, stop, body) and not self._is_front_matter(start, stop):
            flavour = Flavour.YAML
        else:
            return None
        return None if self.lines[self.pieces.first_filled(start)][0] in "{<" else flavour

    def _has_sections(self, start: int, stop: int, body: int) -> bool:
        headings = count_between(self._headings, start, stop)
        if not headings:
            return False
        assignments = count_between(self._assignments, start, stop)
        return assignments >= 2 and (headings + assignments) / body >= _MIN_SHARE

    def _is_yaml(self, start: int, stop: int, body: int) -> bool:
        yaml_like = count_between(self._yaml_like, start, stop)
        if yaml_like / body < _MIN_SHARE:
            return False
        keys = count_between(self._keys, start, stop)
        if keys < 3:
            return False
        fences = count_between(self._fences, start, stop)
        items = yaml_like - keys - fences
        if not fences and items < 3:
            first_entry = self._yaml_like[bisect_left(self._yaml_like, start)]
            if not count_between(self._indent_changes, first_entry + 1, stop):
                return False
        first = bisect_left(self._body, start)
        words = self._words_before[first + body] - self._words_before[first]
        return words / body <= 8 and 2 * count_between(self._sentences, start, stop) < body

    def _is_front_matter(self, start: int, stop: int) -> bool:
        """Whether the YAML is only the head of a document."""
        fence_stop = min(stop, start + _LONGEST_FRONT_MATTER)
        if not count_between(self._fences, start + 1, fence_stop):
            return False
        if self.lines[start].rstrip() != "---":
            return False
        rest = self._fences[bisect_left(self._fences, start + 1)] + 1
        filled = count_between(self.pieces.filled, rest, stop)
        entries = count_between(self._yaml_like, rest, stop)
        entries -= count_between(self._fences, rest, stop)
        return filled > 0 and entries / filled < 0.3

    @cached_property
    def _ini_signs(self) -> list[int]:
        with_colon = self.narrow(self._assignments, lambda line: not _EQUALS_ASSIGNMENT.match(line))
        comments = numbers_where(piece[:1] == ";" for piece in self.pieces.plain[: len(self.lines)])
        return sorted(with_colon + comments)

    @cached_property
    def _indent_changes(self) -> list[int]:
        """The YAML-like pieces with another number of leading spaces than the one before."""
        pieces = map(self.pieces.plain.__getitem__, self._yaml_like)
        indents = [len(piece) - len(piece.lstrip(" ")) for piece in pieces]
        steps = zip(self._yaml_like[1:], pairwise(indents), strict=True)
        return [number for number, (before, after) in steps if before != after]

    @cached_property
    def _words_before(self) -> list[int]:
        """The running count of words in the body."""
        return list(accumulate((len(self.lines[n].split()) for n in self._body), initial=0))

    @cached_property
    def _sentences(self) -> list[int]:
        return self.narrow(self._body, ends_sentence)
