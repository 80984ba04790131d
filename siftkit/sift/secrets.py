"""The guard that keeps anything that looks like a credential in the model's sight."""

import math
import string
from collections import Counter
from collections.abc import Iterator

from siftkit.sift.content import Abridgement

_MIN_LENGTH = 20
_MIN_EVENNESS = 0.85

# With all token characters made alike, the search for a long run is a fast search for a literal.
_TOKEN_BYTES = (string.ascii_letters + string.digits + "_-").encode()
_SHAPES = bytes(ord("x") if byte in _TOKEN_BYTES else ord(" ") for byte in range(256))
_LONG_RUN = b"x" * _MIN_LENGTH


def lost_secrets(original: str, abridgement: Abridgement) -> list[bytes]:
    """The secret tokens that occur less often in the abridgement, side entries included."""
    runs = Counter(run for _, run in _long_runs(original.encode()))
    if not runs:
        return []
    kept = "\n".join([abridgement.text, *(content for _, content in abridgement.side_entries)])
    runs -= Counter(run for _, run in _long_runs(kept.encode()))
    return list(filter(_is_even, runs))


def lines_with_secrets(text: bytes) -> set[int]:
    """The 0-based numbers of the lines that hold a secret token."""
    found: set[int] = set()
    line = counted_to = 0
    for start, run in _long_runs(text):
        line += text.count(b"\n", counted_to, start)
        counted_to = start
        if line not in found and _is_even(run):
            found.add(line)
    return found


def _long_runs(text: bytes) -> Iterator[tuple[int, bytes]]:
    shapes = text.translate(_SHAPES) + b" "
    end = 0
    while (start := shapes.find(_LONG_RUN, end)) >= 0:
        end = shapes.index(b" ", start)
        yield start, text[start:end]


def _is_even(run: bytes) -> bool:
    """Whether the entropy is near the most that this many different characters can have."""
    alphabet = sorted(set(run))
    if len(alphabet) == 1:
        return False
    entropy = 0.0
    for count in map(run.count, alphabet):
        share = count / len(run)
        entropy -= share * math.log2(share)
    return entropy / math.log2(len(alphabet)) >= _MIN_EVENNESS
