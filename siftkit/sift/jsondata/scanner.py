"""Find valid JSON in a text without building its values.

Valid means RFC 8259, less unpaired surrogate escapes and nesting 128 deep. The `json` module
cannot be asked at every bracket: each of its errors takes time in proportion to the whole text.
"""

import re
from array import array
from collections import deque
from typing import NamedTuple

from siftkit.sift.strings import indent_of, size, trim

OPENING_BRACKET = re.compile(r"[\[{]")

_MAX_DEPTH = 127
_GAP = r"[ \t\r\n]*+"
_HEX = "[0-9a-fA-F]"
_ESCAPE = (
    r'\\(?:["\\/bfnrt]'
    rf"|u(?:[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}|(?![dD][89a-fA-F]){_HEX}{{4}}))"
)
_STRING = rf'"(?>(?:[^"\\\x00-\x1f]++|{_ESCAPE})*)"'
_SCALAR = rf"(?:{_STRING}|-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?|true|false|null)"


def _members(key: str, closer: str) -> re.Pattern[str]:
    """Reads on from an opening bracket or a nested value, through the closer or the next opener."""
    # Whether a comma is due shows in the character before: only an opening bracket needs none.
    separator = rf"(?:(?<=[\[{{])|(?<![\[{{]){_GAP},){_GAP}"
    return re.compile(rf"(?>(?:{separator}{key}(?:{_SCALAR}|(?=([\[{{]))))*)(?(1).|{_GAP}{closer})")


_MEMBERS = {"[": _members("", r"\]"), "{": _members(f"{_STRING}{_GAP}:{_GAP}", r"\}")}
_NEXT_OBJECT = re.compile(rf"{_GAP}(?=\{{)")

_UNKNOWN, _INVALID = 0, -1


class ValueScanner:
    """Tells where the values that start at a text's brackets end.

    One scan settles every bracket that it passes, so asking about them all takes linear time.
    """

    def __init__(self, text: str) -> None:
        self._text = text
        self._ends = array("i", [_UNKNOWN]) * len(text)

    def end_of_value(self, bracket: int) -> int | None:
        """The end of the array or object that opens at `bracket`, if it is valid."""
        if self._ends[bracket] == _UNKNOWN:
            self._scan(bracket)
        end = self._ends[bracket]
        return None if end == _INVALID else end

    def _scan(self, bracket: int) -> None:
        text, ends = self._text, self._ends
        # A bracket with too many open inside it drops off the far end, and so stays invalid.
        open_brackets = deque([bracket], maxlen=_MAX_DEPTH)
        ends[bracket] = _INVALID
        position = bracket + 1
        while open_brackets and (step := _MEMBERS[text[open_brackets[-1]]].match(text, position)):
            position = step.end()
            if step.lastindex:
                open_brackets.append(position - 1)
                ends[position - 1] = _INVALID
            else:
                ends[open_brackets.pop()] = position


class Payload(NamedTuple):
    """The JSON that makes up most of a text."""

    before: str
    sources: list[str]
    """The text of its value, or of each object in a run of them."""
    after: str

    @property
    def is_whole_text(self) -> bool:
        return len(self.sources) == 1 and not trim(self.before) and not trim(self.after)


def find_payload(text: str) -> Payload | None:
    """The array, object or run of objects that is the text, or the value that is most of it."""
    # A search for one character is many times faster than `OPENING_BRACKET`.
    start = min((text.index(bracket) for bracket in "[{" if bracket in text), default=None)
    if start is None:
        return None
    scanner = ValueScanner(text)
    end = scanner.end_of_value(start)
    if end is None:
        return None
    trimmed = trim(text)
    if text[start] == "{" and start == len(indent_of(text)):
        stop = start + len(trimmed)
        if objects := _run_of_objects(scanner, text, start, stop):
            return Payload(text[:start], objects, text[stop:])
    if is_bulk(size(text[start:end]), size(trimmed)) and not is_string(trimmed):
        return Payload(text[:start], [text[start:end]], text[end:])
    return None


def is_bulk(value_size: int, text_size: int) -> bool:
    """Whether a value is enough of a text for the text to count as JSON."""
    return value_size >= text_size * 3 // 5


def is_string(text: str) -> bool:
    return text.startswith('"') and re.fullmatch(_STRING, text) is not None


def is_array_or_object(text: str) -> bool:
    value = text.strip(" \t\r\n")
    return value.startswith(("[", "{")) and ValueScanner(value).end_of_value(0) == len(value)


def _run_of_objects(scanner: ValueScanner, text: str, start: int, stop: int) -> list[str] | None:
    objects = []
    while start < stop:
        gap = _NEXT_OBJECT.match(text, start)
        if not gap or (end := scanner.end_of_value(gap.end())) is None:
            return None
        objects.append(text[gap.end() : end])
        start = end
    return objects
