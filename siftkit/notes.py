"""Notes and warnings, and the few lines that are shown of them by default."""

import textwrap
from collections.abc import Iterable
from enum import IntEnum
from typing import Self

MOST_LINES = 5


class Rank(IntEnum):
    """Says how much a note bears on the answer."""

    DETAIL = 0  # not at all: only -v and JSON have it
    CONTEXT = 1  # on how to read it
    FIGURES = 2  # it moves a figure
    MISSING = 3  # something is left out of it
    WARNING = 4  # it is probably wrong


class Note(str):
    """Holds a note's whole text, and a `brief` form for when that is too long for a line.

    Notes with the same `brief` are of one kind and share a line: `{n}` in it becomes the sum of
    their counts, and `{s}` an "s" unless that is 1. `paste` ends both forms, and is never folded.
    """

    brief: str
    rank: Rank
    number: int
    paste: str

    def __new__(
        cls, text: str, brief: str = "", rank: Rank = Rank.CONTEXT, count: int = 1, paste: str = ""
    ) -> Self:
        note = super().__new__(cls, text)
        note.brief, note.rank, note.number, note.paste = brief, rank, count, paste
        return note


def digest(labelled: Iterable[tuple[str, str]], width: int, most: int = MOST_LINES) -> list[str]:
    """Condense pairs of a label and a note into at most `most` lines, the weightiest first."""
    kinds: dict[str, list[tuple[str, Note]]] = {}
    for label, text in labelled:
        note = text if isinstance(text, Note) else Note(text)
        if note.rank > Rank.DETAIL:
            kinds.setdefault(note.brief or note, []).append((label, note))
    ranked = sorted(kinds.values(), key=lambda kind: -kind[0][1].rank)
    blocks = [_lines(kind, width) for kind in ranked]
    if (spare := most - sum(map(len, blocks))) >= 0:
        for at, kind in enumerate(ranked):
            if kind[0][0] == "warning" and len(kind) <= most:  # whole, it says where
                whole = [line for each in kind for line in wrapped(": ".join(each), width)]
                if len(whole) - len(blocks[at]) <= spare:
                    spare -= len(whole) - len(blocks[at])
                    blocks[at] = whole
        return [line for block in blocks for line in block]
    lines: list[str] = []
    hidden = 0
    for block in blocks:
        if len(lines) + len(block) < most:
            lines += block
        else:
            hidden += 1
    return [*lines, f"note: {hidden} more; -v shows everything"]


def _lines(kind: list[tuple[str, Note]], width: int) -> list[str]:
    label, first = kind[0]
    text = f"{label}: {first}"
    if first.brief and (kind[1:] or len(text) > width):
        count = sum(note.number for _, note in kind)
        brief = first.brief.replace("{n}", f"{count:,}").replace("{s}", "s" * (count != 1))
        text = f"{label}: {brief}"
    return wrapped(text, width, first.paste)


def wrapped(text: str, width: int, paste: str = "") -> list[str]:
    """Fold a message into lines. What is to be pasted gets a line of its own."""
    lines = textwrap.wrap(
        text.removesuffix(paste),
        width,
        subsequent_indent="  ",
        break_on_hyphens=False,
        break_long_words=False,
    )
    return [*lines, f"  {paste}"] if paste else lines
