"""Logs: keep commands, errors, warnings, stack traces and summaries, with a little context."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

from siftkit.sift.content import Abridgement, Hints
from siftkit.sift.logs.commands import protected_lines
from siftkit.sift.logs.traces import LONGEST_WHOLE_TRACE, find_traces, folded_lines
from siftkit.sift.omissions import keep_lines
from siftkit.sift.strings import SPACE

_MIN_LINES = 50
_MAX_ERRORS = 10
_MAX_WARNINGS = 5
_MAX_TRACES = 3
_MAX_ENTRIES = 100
_CONTEXT = 3
_STAND_IN_SCORE = 80

# In order of precedence.
_LEVEL_WORDS = {
    "ERROR": ("critical", "fatal", "error"),
    "FAIL": ("failed", "fail"),
    "WARN": ("warning", "warn"),
    "INFO": ("info",),
    "DEBUG": ("debug",),
    "TRACE": ("trace",),
}
_BASE_SCORES = {"ERROR": 100, "FAIL": 100, "WARN": 50, "INFO": 10, "DEBUG": 5, "TRACE": 2, None: 10}
_LEVEL_OF_WORD = {
    spelling.encode(): level
    for level, words in _LEVEL_WORDS.items()
    for word in words
    for spelling in (word, word.upper(), word.capitalize())
}
_WORDS_ONLY = re.sub(rb"\W", b" ", bytes(range(256)))

_SUMMARY = re.compile(
    r"===|---|[0-9]+ (?:passed|failed|skipped|error|warning)"
    rf"|(?:Tests?|Suites?)[ :]{SPACE}*[0-9]|TOTAL|Total|Summary"
    r"|(?:Build|Compile|Test(?!s?[ :])).*(?:succeeded|failed|complete)"
)
# The last choice only steps over a run of slashes, which would be tried again from each of them.
_VARIABLE_PART = re.compile(
    r"(?P<ADDR>0x[0-9A-Fa-f]+)|(?P<N>[0-9]+)|(?P<PATH>/(?=/*+[A-Za-z0-9_])[A-Za-z0-9_/]*/)|//+"
)
_SIGNATURE_PARTS = {"ADDR": "ADDR", "N": "N", "PATH": "/PATH/"}


def compress(text: str, hints: Hints) -> Abridgement | None:
    lines = text.split("\n")
    if len(lines) < _MIN_LINES:
        return None if hints.stash_file else Abridgement(text)
    levels = list(map(_level, lines))
    entries = _select(lines, levels)
    if hints.stash_file:
        kept = (number for number, stand_in in entries.items() if stand_in is None)
        return Abridgement(keep_lines(text, kept, hints))

    output = [entries[number] or lines[number] for number in sorted(entries)]
    # Quirk: the counts are of all lines, shown or not.
    tally = Counter(levels)
    counts = [f"{tally[name]} {name}" for name in ("ERROR", "FAIL", "WARN", "INFO") if tally[name]]
    if counts and len(entries) < len(lines):
        output.append(f"[{len(lines) - len(entries)} lines omitted: {', '.join(counts)}]")
    return Abridgement("\n".join(output))


def _level(line: str) -> str | None:
    levels = set(map(_LEVEL_OF_WORD.get, line.encode().translate(_WORDS_ONLY).split()))
    return next(filter(levels.__contains__, _LEVEL_WORDS), None)


def _select(lines: list[str], levels: list[str | None]) -> dict[int, str | None]:
    """The line numbers to show, each with the stand-in that takes its place, if one does."""

    def at_level(wanted: str) -> list[int]:
        return [number for number, level in enumerate(levels) if level == wanted]

    protected = protected_lines(lines)
    entries: dict[int, str | None] = dict.fromkeys(protected)
    for numbers in at_level("ERROR"), at_level("FAIL"):
        entries |= dict.fromkeys(numbers[: _MAX_ERRORS - 1] + numbers[-1:])
    entries |= dict.fromkeys(islice(_unlike(lines, at_level("WARN")), _MAX_WARNINGS))

    traces = find_traces(lines)
    folded: set[int] = set()
    for trace in traces[:_MAX_TRACES]:
        if len(trace) > LONGEST_WHOLE_TRACE:
            folded |= folded_lines(lines, trace)
        for number, stand_in in islice(_trace_entries(trace, folded), LONGEST_WHOLE_TRACE):
            entries.setdefault(number, stand_in)

    summaries = {number for number, found in enumerate(map(_SUMMARY.match, lines)) if found}
    entries = dict.fromkeys(summaries) | entries
    near = {number + step for number in entries for step in range(-_CONTEXT, _CONTEXT + 1)}
    entries = dict.fromkeys(near.intersection(range(len(lines))) - folded) | entries

    in_trace = set(chain.from_iterable(traces))

    def rank(number: int) -> tuple[int, int]:
        score = (
            _BASE_SCORES[levels[number]] + 30 * (number in in_trace) + 40 * (number in summaries)
        )
        return -(_STAND_IN_SCORE if entries[number] else min(100, score)), number

    best = heapq.nsmallest(_MAX_ENTRIES, entries.keys() - protected, key=rank)
    return {number: entries[number] for number in chain(protected, best)}


def _trace_entries(trace: range, folded: set[int]) -> Iterator[tuple[int, str | None]]:
    for is_folded, group in groupby(trace, folded.__contains__):
        run = list(group)
        if is_folded:
            yield run[0], f"      [... {len(run)} frames collapsed]"
        else:
            yield from ((number, None) for number in run)


def _unlike(lines: list[str], numbers: Iterable[int]) -> Iterator[int]:
    """The first of each set of lines that differ only in their numbers, addresses and paths."""
    seen = set()
    for number in numbers:
        signature = _signature(lines[number])
        if signature not in seen:
            seen.add(signature)
            yield number


def _signature(line: str) -> str:
    cut = found.start() if (found := re.search("[:=]", line)) else len(line)
    rest = _VARIABLE_PART.sub(
        lambda part: _SIGNATURE_PARTS.get(part.lastgroup or "", part[0]), line[cut:]
    )
    return line[:cut] + rest
