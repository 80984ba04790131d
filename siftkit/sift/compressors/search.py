"""Search results: keep the best few hits of the best few files."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from siftkit.sift.content import Abridgement, Hints
from siftkit.sift.omissions import keep_lines
from siftkit.sift.relevance import cjk_pairs, keyword_pattern, query_words
from siftkit.sift.stash import stash_key
from siftkit.sift.strings import NON_SPACE, SPACE, parse_u64, size, trim_each

_MAX_FILES = 15
_MAX_HITS = 30
_MAX_HITS_PER_FILE = 5

_HEAD_END = re.compile(r"[ \t\f\r]")
_COLON_LOCATOR = re.compile(r":(?<![:-]:)([0-9]++):")
_DASH_LOCATOR = re.compile(r"-(?<![:-]-)([0-9]++)-")
_ANY_LOCATOR = re.compile(r"[:-](?<![:-][:-])([0-9]++)[:-]")
_EXTENSION = r"\.(?=[0-9]{0,7}[A-Za-z])[A-Za-z0-9]{1,8}(?![A-Za-z0-9])"
_NAME_WITH_EXTENSION = re.compile(_EXTENSION)
_PATH_LIKE_WORD = re.compile(rf"{SPACE}*+{NON_SPACE}*?([/\\]|{_EXTENSION})")

_ERROR = keyword_pattern("error exception fatal critical crash panic failed failure")
_WARNING = keyword_pattern("warning warn deprecated caution")


class _Hit(NamedTuple):
    piece: int
    number: int
    body: str
    score: float


def compress(text: str, hints: Hints) -> Abridgement | None:
    lines = text.split("\n")
    files = _hits_by_file(lines, {*query_words(hints.query), *cjk_pairs(hints.query)})
    if not files:
        return None if hints.stash_file else Abridgement(text)
    picks = _select(files)
    if not hints.stash_file:
        return Abridgement(_digest(text, files, picks))
    dropped = {hit.piece for hit in chain(*files.values())}
    dropped -= {hit.piece for hit in chain(*picks.values())}
    kept = (piece for piece in range(len(lines)) if piece not in dropped)
    return Abridgement(keep_lines(text, kept, hints) if dropped else text)


def _hits_by_file(lines: list[str], terms: set[str]) -> dict[str, list[_Hit]]:
    files = defaultdict(list)
    for piece, line in enumerate(trim_each(lines)):
        if found := _locate(line):
            locator, number = found
            body = line[locator.end() :]
            files[line[: locator.start()]].append(_Hit(piece, number, body, _score(body, terms)))
    return files


def _locate(line: str) -> tuple[re.Match[str], int] | None:
    """The separators and line number between a hit's file and its body."""
    head = line[: end.start()] if (end := _HEAD_END.search(line)) else line
    return (
        _with_number(_COLON_LOCATOR.search(head))
        or _with_number(_dash_locator(head, line))
        or _with_number(_ANY_LOCATOR.search(line))
    )


def _with_number(locator: re.Match[str] | None) -> tuple[re.Match[str], int] | None:
    if locator is None or locator.start() == 0 or (number := parse_u64(locator[1])) is None:
        return None
    return locator, number


def _dash_locator(head: str, line: str) -> re.Match[str] | None:
    """File names have dashes too, so prefer a locator after a file name or not before a path."""
    leftmost = _DASH_LOCATOR.search(head)
    if leftmost is None or leftmost.start() == 0:
        return None
    # Both tests go on from where they stopped, which keeps a long head from taking square time.
    name_start = path_sign = 0
    for locator in _DASH_LOCATOR.finditer(head):
        name = head[name_start : locator.start()].replace("\\", "/").rpartition("/")[2]
        if _NAME_WITH_EXTENSION.search(name):
            return locator
        name_start = locator.start()
        if path_sign < locator.end():
            path_like = _PATH_LIKE_WORD.match(line, locator.end())
            if not path_like:
                return locator
            path_sign = path_like.start(1)
    return leftmost


def _sum_float32(numbers: Iterable[float]) -> float:
    """Add as upstream does, in 32 bits. The rounding decides the order of some files."""
    total = array("f", [0.0])
    for number in array("f", numbers):
        total[0] += number
    return total[0]


def _score(body: str, terms: set[str]) -> float:
    lowered = body.lower()
    parts = [0.3 for term in terms if term in lowered]
    if _ERROR.search(lowered):
        parts.append(0.5)
    elif _WARNING.search(lowered):
        parts.append(0.4)
    return min(_sum_float32(parts), 1.0) if parts else 0.0


def _select(files: dict[str, list[_Hit]]) -> dict[str, list[_Hit]]:
    ranking = sorted(
        (-_sum_float32(hit.score for hit in hits), name) for name, hits in files.items()
    )
    picks = {}
    room = _MAX_HITS
    for _, name in ranking[:_MAX_FILES]:
        if room:
            picks[name] = _best_hits(files[name], min(_MAX_HITS_PER_FILE, room))
            room -= len(picks[name])
    return picks


def _best_hits(hits: list[_Hit], quota: int) -> list[_Hit]:
    picked: dict[tuple[int, str], _Hit] = {}
    for hit in (hits[0], hits[-1], *sorted(hits, key=lambda hit: (-hit.score, hit.number))):
        picked.setdefault((hit.number, hit.body), hit)
        if len(picked) == quota:
            break
    return list(picked.values())


def _digest(text: str, files: dict[str, list[_Hit]], picks: dict[str, list[_Hit]]) -> str:
    lines = []
    for name in sorted(picks):
        hits = sorted(picks[name], key=lambda hit: hit.number)
        lines += [f"{name}:{hit.number}:{hit.body}" for hit in hits]
        if others := len(files[name]) - len(hits):
            lines.append(f"[... and {others} more matches in {name}]")
    digest = "\n".join(lines)
    total, picked = sum(map(len, files.values())), sum(map(len, picks.values()))
    if total < 10 or 5 * size(digest) >= 4 * size(text):
        return digest
    # Quirk: this text is a section or is shielded, so nothing is ever stored under its key.
    return (
        f"{digest}\n[{total} matches compressed to {picked}. Retrieve more: hash={stash_key(text)}]"
    )
