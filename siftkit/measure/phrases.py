"""Measuring how much of a text a shortened form of it hides."""

import re
from itertools import pairwise

import numpy as np

from siftkit.measure.quotes import encoded
from siftkit.session.content import IMAGE_CHARS

_ANSI_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_JSON_ESCAPE = re.compile(r'\\(u[0-9a-fA-F]{4}|["\\/bfnrt])')
_ESCAPED_LETTERS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_SPACE = ord(" ")
_MOST_SEARCHES = 30
_PHRASE_ENDS = b'\r\n",:'
# Words stay, each end of a phrase becomes a line end, and all else becomes a space.
_WORDS_AND_ENDS = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte in b"_" else b" \n"[byte in _PHRASE_ENDS]
    for byte in range(256)
)


def hidden_share(original: str, shortened: str, images: int = 0, images_left: int = 0) -> float:
    """Return the share of the original's distinct phrases, by length, that the new text lacks.

    A phrase is still there if its words stand one after another, so a change of layout or the
    folding of repeated lines hides nothing, and padding earns nothing.
    """
    phrases, shown = _phrases(_simplified(original)), _simplified(shortened)
    hidden = sum(map(len, _missing(phrases, shown)))
    hidden += IMAGE_CHARS * max(images - images_left, 0)
    return round(hidden / (sum(map(len, phrases)) + IMAGE_CHARS * images or 1), 4)


def _simplified(text: str) -> bytes:
    if "\\" in text:
        text = _JSON_ESCAPE.sub(_unescaped, text)
    if "\x1b" in text:
        text = _ANSI_CODE.sub("", text)
    if not text.isascii():  # escapes give a character beyond 16 bits as two halves
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return encoded(text).translate(_WORDS_AND_ENDS)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if code[0] == "u" else _ESCAPED_LETTERS.get(code, code)


def _phrases(simplified: bytes) -> set[bytes]:
    """Return the distinct phrases, with one space between their words."""
    codes = np.frombuffer(simplified + b"\n", np.uint8)
    is_kept = codes != _SPACE
    is_kept[1:] |= codes[:-1] > _SPACE  # a space stays only after a word
    return set(codes[is_kept].tobytes().replace(b" \n", b"\n").split(b"\n")) - {b""}


def _missing(phrases: set[bytes], simplified: bytes) -> set[bytes]:
    """Return the phrases whose words do not stand one after another in the text."""
    words = simplified.split()
    vocabulary, in_order = set(words), b" %b " % b" ".join(words)
    missing = phrases - _phrases(simplified)
    possible = [phrase for phrase in missing if vocabulary.issuperset(phrase.split())]
    if len(possible) > _MOST_SEARCHES:  # a search for each phrase would take quadratic time
        missing -= vocabulary
        pairs = set(pairwise(words))
        possible = [
            each for each in possible if b" " in each and pairs.issuperset(pairwise(each.split()))
        ]
    return missing.difference(each for each in possible if b" %b " % each in in_order)
