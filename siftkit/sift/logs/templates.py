"""The lossless rewrite of logs: write the words that a run of lines shares only once."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from siftkit.sift.logs.commands import protected_lines
from siftkit.sift.strings import join_lines, split_lines, split_words

_MIN_LINES = 20


class _Run(NamedTuple):
    start: int
    stop: int
    shared: list[int]
    """The positions at which all its lines have the same word."""


def factor_templates(text: str) -> str | None:
    lines = split_lines(text)
    if len(lines) < _MIN_LINES:
        return None
    words = list(map(split_words, lines))
    for number in protected_lines(lines):
        words[number] = []  # Like a blank line, it joins no run.

    output: list[str] = []
    template_ids = count(1)
    for start, stop, shared in _runs(words):
        if stop - start < 3 or not 2 <= len(shared) < len(words[start]):
            output += lines[start:stop]
            continue
        pattern = ["<*>"] * len(words[start])
        for position in shared:
            pattern[position] = words[start][position]
        varying = sorted(set(range(len(pattern))).difference(shared))
        output.append(
            f"[Template T{next(template_ids)}: {' '.join(pattern)}] ({stop - start} occurrences)"
        )
        output += [" ".join(map(line.__getitem__, varying)) for line in words[start:stop]]
    return join_lines(output, ending_like=text)


def _runs(words: list[list[str]]) -> Iterator[_Run]:
    start = 0
    while start < len(words):
        first = words[start]
        width = len(first)
        shared = list(range(width))
        stop = start + 1
        while width and stop < len(words) and len(line := words[stop]) == width:
            still_shared = [position for position in shared if line[position] == first[position]]
            # Quirk: a position that already varies counts as agreeing.
            agreeing = width - len(shared) + len(still_shared)
            if 5 * agreeing < 2 * width:
                break
            shared = still_shared
            stop += 1
        yield _Run(start, stop, shared)
        start = stop
