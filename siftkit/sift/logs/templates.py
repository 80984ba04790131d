"""The lossless rewrite of logs: write the words that a run of lines shares only once."""

from collections.abc import Iterator
from itertools import count, groupby
from typing import NamedTuple

from siftkit.sift.logs.commands import protected_lines
from siftkit.sift.strings import join_lines, split_lines, word_splitter

_MIN_LINES = 20
_MIN_RUN = 3
_MIN_SHARED = 2


class _Run(NamedTuple):
    start: int
    stop: int
    shared: list[int]
    """The positions at which all its lines have the same word."""


def factor_templates(text: str) -> str | None:
    lines = split_lines(text)
    if len(lines) < _MIN_LINES:
        return None
    words = list(map(word_splitter(text), lines))
    for number in protected_lines(lines):
        words[number] = []  # Like a blank line, it joins no run.

    output: list[str] = []
    template_ids = count(1)
    copied_to = 0
    for start, stop, shared in _runs(words):
        if stop - start < _MIN_RUN or not _MIN_SHARED <= len(shared) < len(words[start]):
            continue
        output += lines[copied_to:start]
        copied_to = stop
        pattern = ["<*>"] * len(words[start])
        for position in shared:
            pattern[position] = words[start][position]
        varying = sorted(set(range(len(pattern))).difference(shared))
        output.append(
            f"[Template T{next(template_ids)}: {' '.join(pattern)}] ({stop - start} occurrences)"
        )
        output += [" ".join(map(line.__getitem__, varying)) for line in words[start:stop]]
    return join_lines(output + lines[copied_to:], ending_like=text)


def _runs(words: list[list[str]]) -> Iterator[_Run]:
    """The runs, less those among lines too few or too short for a template."""
    end = 0
    for width, group in groupby(map(len, words)):
        start, end = end, end + len(list(group))
        while width > _MIN_SHARED and end - start >= _MIN_RUN:
            run = _run_from(words, start, end)
            yield run
            start = run.stop


def _run_from(words: list[list[str]], start: int, end: int) -> _Run:
    """The longest run from `start`, given that the lines before `end` have as many words."""
    first = words[start]
    width = len(first)
    shared = list(range(width))
    for stop in range(start + 1, end):
        line = words[stop]
        still_shared = [position for position in shared if line[position] == first[position]]
        # Quirk: a position that already varies counts as agreeing.
        agreeing = width - len(shared) + len(still_shared)
        if 5 * agreeing < 2 * width:
            return _Run(start, stop, shared)
        shared = still_shared
    return _Run(start, end, shared)
