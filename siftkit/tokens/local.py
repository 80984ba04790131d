"""The local count: a linear model over pairs of byte classes, or a tiktoken encoding.

Beside the count, each text gets a few tallies of what tokenizers disagree about. The ledger
learns from a session's own bill how much its provider charges for those.
"""

import string
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from siftkit.errors import SettingError
from siftkit.tokens.weights import PAIR_WEIGHTS

Floats = NDArray[np.float64]

CLASSES = ("lower", "upper", "digit", "space", "tab", "newline", "punctuation", "lead", "tail")
LOWER, UPPER, DIGIT, SPACE, TAB, NEWLINE, PUNCTUATION, LEAD, TAIL = range(len(CLASSES))
PAIRS = len(CLASSES) ** 2

# Pairs (first, second) behind each tally; None is any class.
_TALLIES = (
    (SPACE, SPACE),
    (None, TAB),
    (None, NEWLINE),
    (None, DIGIT),
    (None, PUNCTUATION),
    (None, UPPER),
    (None, TAIL),
)
FEATURES = 1 + len(_TALLIES)
_BATCH_TEXTS = 2048  # their pairs take ten times the room of their features
_BATCH_BYTES = 2**16  # small enough to stay in the processor's cache


def _class_of(byte: int) -> int:
    if byte >= 0x80:
        return LEAD if byte >= 0xC0 else TAIL
    groups = (string.ascii_lowercase, string.ascii_uppercase, string.digits, " ", "\t", "\r\n")
    return next((kind for kind, group in enumerate(groups) if chr(byte) in group), PUNCTUATION)


_CLASS_TABLE = bytes(map(_class_of, range(256)))


def _projection() -> Floats:
    columns = np.zeros((FEATURES, len(CLASSES), len(CLASSES)))
    columns[0] = PAIR_WEIGHTS
    for column, (first, second) in enumerate(_TALLIES, 1):
        columns[column, slice(None) if first is None else first, second] = 1
    return columns.reshape(FEATURES, PAIRS).T


def pair_counts(texts: Sequence[str]) -> NDArray[np.int64]:
    """Count each pair of classes in each text, which is taken to follow a newline."""
    counts = np.zeros((len(texts), PAIRS), np.int64)
    batch: list[bytes] = []
    waiting = 0
    for done, text in enumerate(texts, 1):
        batch.append(text.encode(errors="replace"))
        waiting += len(text) + PAIRS
        if waiting >= _BATCH_BYTES or done == len(texts):
            counts[done - len(batch) : done] = _count_batch(batch)
            batch, waiting = [], 0
    return counts


def _count_batch(batch: list[bytes]) -> NDArray[np.int64]:
    classes = np.frombuffer(b"\n".join([b"", *batch, b""]).translate(_CLASS_TABLE), np.uint8)
    spans = np.array([len(data) + 1 for data in batch])
    pairs = classes[:-1] * np.uint8(len(CLASSES)) + classes[1:]
    slots = np.repeat(np.arange(len(batch)) * PAIRS, spans)
    slots += pairs
    slots[np.cumsum(spans) - 1] = len(batch) * PAIRS  # the pair that ends in a separator
    return np.bincount(slots)[:-1].reshape(len(batch), PAIRS)


def features(texts: Sequence[str], tokenizer: str | None = None) -> Floats:
    """Return one row for each text: its local count, and then the tallies."""
    rows, projection = np.empty((len(texts), FEATURES)), _projection()
    for start in range(0, len(texts), _BATCH_TEXTS):
        some = slice(start, start + _BATCH_TEXTS)
        rows[some] = pair_counts(texts[some]) @ projection
    if tokenizer:
        encode = load_tokenizer(tokenizer)
        rows[:, 0] = [_count_in_pieces(encode, text) for text in texts]
    return rows


def _count_in_pieces(encode: Callable[[str], list[int]], text: str) -> int:
    # tiktoken overflows its stack on one very long run of a single character.
    piece = 50_000
    return sum(len(encode(text[start : start + piece])) for start in range(0, len(text), piece))


def load_tokenizer(name: str) -> Callable[[str], list[int]]:
    """Load one of tiktoken's encodings, which only `--tokenizer` needs."""
    import tiktoken  # it is slow to load, and most runs have no use for it

    known = tiktoken.list_encoding_names()
    if name not in known:
        raise SettingError(f"--tokenizer {name!r} is not one of tiktoken's: {', '.join(known)}")
    try:
        return tiktoken.get_encoding(name).encode_ordinary
    except (OSError, ValueError):
        raise SettingError(
            f"tiktoken could not download the vocabulary of {name}. Connect to the internet once,"
            " or point TIKTOKEN_CACHE_DIR at a folder that holds it, or leave out --tokenizer to"
            " use the built-in count."
        ) from None
