"""Plain text: keep the sentences that score best, up to a share of the size."""

import math
from collections import Counter
from itertools import chain

from siftkit.sift.compressors.text_segments import count_salient, fold_lines, split_segments
from siftkit.sift.content import Abridgement, Hints
from siftkit.sift.memo import remembered
from siftkit.sift.secrets import lines_with_secrets

# The constants of BM25.
_K1 = 1.2
_B = 0.75
_SHORT_SEGMENT_SIZE = 12
_REDUNDANT_SHARE = 0.85


def compress(text: str, hints: Hints) -> Abridgement | None:
    summary = summarise(text, hints.query, share=0.5, min_segments=6)
    return None if summary is None else Abridgement(summary)


@remembered  # It names no stash file, so its answers hold in other sessions too.
def summarise(text: str, query: str, *, share: float, min_segments: int) -> str | None:
    """The best segments, one a line, or None if there are too few or all would stay."""
    segments = split_segments(text)
    if len(segments) < min_segments:
        return None
    joined = "\n".join(segments)
    encoded = joined.encode()
    sizes = list(map(len, encoded.split(b"\n")))
    folded = fold_lines(joined)
    scores = _scores(folded, sizes, set(b" ".join(fold_lines(query)).split()))

    kept = lines_with_secrets(encoded)
    room = max(1, math.floor(sum(sizes) * share)) - sum(sizes[number] for number in kept)
    said = set().union(*(_phrases(folded[number]) for number in kept))
    for number in sorted(range(len(segments)), key=scores.__getitem__, reverse=True):
        if room <= 0:
            break
        if number in kept:
            continue
        phrases = _phrases(folded[number])
        if phrases and len(phrases & said) / len(phrases) >= _REDUNDANT_SHARE:
            continue
        kept.add(number)
        said |= phrases
        room -= sizes[number]
    if len(kept) == len(segments):
        return None
    return "\n".join(map(segments.__getitem__, sorted(kept)))


def _scores(folded: list[bytes], sizes: list[int], query_words: set[bytes]) -> list[float]:
    """Later segments score higher, as do those that match the query or have salient words."""
    lengths, matches = [], {}
    # The words of one segment at a time: all at once would take many times the text's memory.
    for number, words in enumerate(map(bytes.split, folded)):
        lengths.append(len(words))
        if not query_words.isdisjoint(words):
            matched = sorted(query_words.intersection(words))
            matches[number] = {word: words.count(word) for word in matched}
    relevance = _relevance(matches, lengths)
    count = len(folded)
    return [
        ((number + 1) / count + 2.0 * relevance[number] + 1.5 * (salient / (lengths[number] + 1)))
        * (0.25 if sizes[number] < _SHORT_SEGMENT_SIZE else 1.0)
        for number, salient in enumerate(count_salient(folded))
    ]


def _relevance(matches: dict[int, dict[bytes, int]], lengths: list[int]) -> list[float]:
    """Each segment's BM25 relative to the best, given how often it has each word of the query."""
    count = len(lengths)
    totals = [0.0] * count
    if not matches:
        return totals
    average_length = max(1, sum(lengths) / count)
    spread = Counter(chain.from_iterable(matches.values()))
    rarity = {word: math.log((count - n + 0.5) / (n + 0.5) + 1.0) for word, n in spread.items()}
    for number, frequencies in matches.items():
        damping = _K1 * (1.0 - _B + _B * lengths[number] / average_length)
        for word, frequency in frequencies.items():
            totals[number] += rarity[word] * (frequency * (_K1 + 1.0)) / (frequency + damping)
    best = max(totals)
    return [total / best for total in totals]


def _phrases(folded: bytes) -> set[tuple[bytes, ...]]:
    words = folded.split()
    if len(words) >= 3:
        return set(zip(words, words[1:], words[2:], strict=False))
    return {*zip(words), tuple(words)} if words else set()
