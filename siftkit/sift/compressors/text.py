"""Plain text: keep the sentences that score best, up to a share of the size."""

import math
from collections import Counter
from collections.abc import Iterable

from siftkit.sift.compressors.text_segments import salient_words, split_segments, words_by_line
from siftkit.sift.content import Candidate, Hints
from siftkit.sift.secrets import lines_with_secrets

# The constants of BM25.
_K1 = 1.2
_B = 0.75
_SHORT_SEGMENT_SIZE = 12
_REDUNDANT_SHARE = 0.85

_Words = list[bytes]


def compress(text: str, hints: Hints) -> Candidate | None:
    summary = summarise(text, hints.query, share=0.5, min_segments=6)
    return None if summary is None else Candidate(summary)


def summarise(text: str, query: str, *, share: float, min_segments: int) -> str | None:
    """The best segments, one a line, or None if there are too few or all would stay."""
    segments = split_segments(text)
    if len(segments) < min_segments:
        return None
    joined = "\n".join(segments)
    encoded = joined.encode()
    sizes = list(map(len, encoded.split(b"\n")))
    words = words_by_line(joined)
    query_words = set().union(*words_by_line(query))
    scores = _scores(words, sizes, query_words)

    kept = lines_with_secrets(encoded)
    room = max(1, math.floor(sum(sizes) * share)) - sum(sizes[number] for number in kept)
    said = set().union(*(_phrases(words[number]) for number in kept))
    for number in sorted(range(len(segments)), key=scores.__getitem__, reverse=True):
        if room <= 0:
            break
        if number in kept:
            continue
        phrases = _phrases(words[number])
        if phrases and len(phrases & said) / len(phrases) >= _REDUNDANT_SHARE:
            continue
        kept.add(number)
        said |= phrases
        room -= sizes[number]
    if len(kept) == len(segments):
        return None
    return "\n".join(map(segments.__getitem__, sorted(kept)))


def _scores(words: list[_Words], sizes: list[int], query_words: set[bytes]) -> list[float]:
    """Later segments score higher, as do those that match the query or have salient words."""
    count = len(words)
    scores = [position / count for position in range(1, count + 1)]
    vocabulary = set().union(*words)
    for number, relevance in _relevance(words, query_words & vocabulary):
        scores[number] += 2.0 * relevance
    salient = salient_words(vocabulary)
    for number, segment in enumerate(words):
        if not salient.isdisjoint(segment):
            scores[number] += 1.5 * (sum(map(salient.__contains__, segment)) / (len(segment) + 1))
        if sizes[number] < _SHORT_SEGMENT_SIZE:
            scores[number] *= 0.25
    return scores


def _relevance(words: list[_Words], query_words: set[bytes]) -> Iterable[tuple[int, float]]:
    """BM25, relative to the best, of each segment that has a word of the query."""
    if not query_words:
        return ()
    matches = {
        number: sorted(query_words.intersection(segment))
        for number, segment in enumerate(words)
        if not query_words.isdisjoint(segment)
    }
    count = len(words)
    average_length = max(1, sum(map(len, words)) / count)
    spread = Counter(word for matched in matches.values() for word in matched)
    rarity = {word: math.log((count - n + 0.5) / (n + 0.5) + 1.0) for word, n in spread.items()}
    totals = {}
    for number, matched in matches.items():
        segment = words[number]
        damping = _K1 * (1.0 - _B + _B * len(segment) / average_length)
        total = 0.0
        for word in matched:
            frequency = segment.count(word)
            total += rarity[word] * (frequency * (_K1 + 1.0)) / (frequency + damping)
        totals[number] = total
    best = max(totals.values())
    return ((number, total / best) for number, total in totals.items())


def _phrases(words: _Words) -> set[tuple[bytes, ...]]:
    if len(words) >= 3:
        return set(zip(words, words[1:], words[2:], strict=False))
    return {*zip(words), tuple(words)} if words else set()
