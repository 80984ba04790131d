"""A text cut at each LF, and the shape of the rules that judge any stretch of its pieces.

Splitting a text into sections asks for the kind of ever longer stretches. So a rule tests each
piece once, lists the numbers of those that pass, and answers each question by counting in the list.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, compress, count
from typing import ClassVar

from siftkit.sift.characters import is_alphanumeric, non_ascii_characters
from siftkit.sift.content import Kind
from siftkit.sift.strings import FALSE_WHITESPACE

_ORDINARY_LETTER = "ª"
_ORDINARY_CONTROL = "\x01"


class Pieces:
    """The pieces of a text, in a form for which Python's `\\s`, `\\w` and `strip()` are right."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.plain = _with_stand_ins(text).split("\n")
        self.unindented = list(map(str.lstrip, self.plain))
        self.filled = numbers_where(self.unindented)
        """The numbers of the pieces that are not blank."""
        self.offsets = list(accumulate([len(piece) + 1 for piece in self.plain], initial=0))
        """Where each piece starts in the text, and where one more would."""

    def __len__(self) -> int:
        return len(self.plain)

    def number_at(self, offset: int) -> int:
        """The piece that holds a position of the text, or ends there."""
        return bisect_right(self.offsets, offset) - 1

    def original(self, start: int, stop: int) -> str:
        """A stretch of pieces as it stands in the text."""
        return self.text[self.offsets[start] : self.offsets[stop] - 1]

    def first_filled(self, start: int) -> int:
        """The first piece from `start` on that is not blank. There must be one."""
        return self.filled[bisect_left(self.filled, start)]


class Rule(ABC):
    """The test for one kind of content."""

    kind: ClassVar[Kind]
    window: ClassVar[int]
    """How many pieces it examines."""

    def __init__(self, pieces: Pieces, *, top_only: bool = False) -> None:
        """With `top_only`, it will be asked only about stretches from the first piece."""
        self.pieces = pieces
        self.lines = pieces.unindented[: self.reach(0)] if top_only else pieces.unindented
        self.prepare()

    def reach(self, start: int) -> int:
        """The first piece that has no say in a stretch that begins at `start`."""
        return min(start + self.window, len(self.pieces.plain))

    def horizon(self, start: int) -> int:
        """A piece from which on no stretch that begins at `start` can come to be of this kind."""
        return self.reach(start)

    def lines_where(self, test: Callable[[str], object]) -> list[int]:
        """The numbers of the pieces that pass a test once their indentation is gone."""
        return numbers_where(map(test, self.lines))

    def narrow(self, numbers: Sequence[int], test: Callable[[str], object]) -> list[int]:
        """Like `lines_where`, among `numbers` only."""
        return list(compress(numbers, map(test, map(self.lines.__getitem__, numbers))))

    @abstractmethod
    def prepare(self) -> None:
        """Test the pieces."""

    @abstractmethod
    def triggers(self) -> Iterable[int]:
        """The pieces whose joining a stretch can make the rule hold where it did not."""

    @abstractmethod
    def holds(self, start: int, stop: int) -> bool:
        """Whether the pieces in `range(start, stop)`, all within reach, are of this kind."""


def numbers_where(verdicts: Iterable[object]) -> list[int]:
    return list(compress(count(), verdicts))


def count_between(numbers: Sequence[int], start: int, stop: int) -> int:
    """How many of the sorted `numbers` lie in `range(start, stop)`."""
    return bisect_left(numbers, stop) - bisect_left(numbers, start)


def stop_for_share(numbers: Sequence[int], start: int, hits: int, share: float) -> int:
    """How far a stretch can go with `hits` still making up `share` of the `numbers` in it."""
    first = bisect_left(numbers, start)
    end = min(first + int(hits / share) + 1, len(numbers))  # One to spare, for rounding.
    return numbers[end - 1] + 1 if end > first else start


def ends_sentence(line: str) -> bool:
    return line.rstrip().endswith((".", "!", "?"))


def _with_stand_ins(text: str) -> str:
    """Replace each character that Python and Rust class differently by one on which they agree."""
    stand_ins = {char: _ORDINARY_CONTROL for char in FALSE_WHITESPACE if char in text}
    for char in non_ascii_characters(text):
        if not char.isalnum() and is_alphanumeric(char):
            stand_ins[char] = _ORDINARY_LETTER
    return text.translate(str.maketrans(stand_ins)) if stand_ins else text
