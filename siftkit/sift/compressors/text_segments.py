"""Cut plain text into sentences, and sentences into words."""

import re
import string
from collections.abc import Iterable
from functools import cache

from siftkit.sift.characters import is_alphabetic, is_alphanumeric, is_cjk, non_ascii_characters
from siftkit.sift.strings import SPACE, WHITESPACE, trim_each

# One pattern for each mark, because a literal start is found much faster than a set.
_SENTENCE_ENDS = [(re.compile(re.escape(mark) + SPACE), mark + "\n") for mark in ".!?"]
_CJK_SENTENCE_ENDS = "。！？"
_LONGEST_CJK_SEGMENT = 60
_CJK_CHUNK = f".{{1,19}}[^{WHITESPACE}、，；：·…]{{0,20}}.?"

_NON_ASCII_RUN = re.compile(r"[^\x00-\x7f]+")
_WORD_BYTES = (string.ascii_letters + string.digits + "_\n").encode() + bytes(range(128, 256))
_FOLD_ASCII = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256)).lower()

# Both match a whole word with the space before it: a literal start is found fast.
_SALIENT_KEYWORD = re.compile(
    rb" _*+(?:error|exception|fail(?:ed|ure)?|warning|traceback|assert|todo|fixme)_*+(?!\S)"
)
_NON_ASCII_WORD = re.compile(rb" [0-9_a-z]*+[\x80-\xff]\S*")
_ALL_BUT_DIGITS = _WORD_BYTES.translate(None, b"0123456789\n")


def split_segments(text: str) -> list[str]:
    """The trimmed sentences and lines, with long stretches of CJK cut shorter."""
    for sentence_end, replacement in _SENTENCE_ENDS:
        text = sentence_end.sub(replacement, text)
    for mark in _CJK_SENTENCE_ENDS:
        text = text.replace(mark, mark + "\n")
    segments = _trimmed(text.split("\n"))
    cjk = set(filter(is_cjk, non_ascii_characters(text)))
    if not cjk:
        return segments
    chunks: list[str] = []
    for segment in segments:
        is_long = len(segment) > _LONGEST_CJK_SEGMENT and not cjk.isdisjoint(segment)
        chunks += re.findall(_CJK_CHUNK, segment) if is_long else [segment]
    return _trimmed(chunks)


def fold_lines(text: str) -> list[bytes]:
    """Each line as lower-case words in UTF-8, with spaces between. A CJK character is a word."""
    if not text.isascii():
        text = _NON_ASCII_RUN.sub(lambda run: "".join(map(_fold, run[0])), text)
    return text.encode().translate(_FOLD_ASCII).split(b"\n")


def count_salient(folded: list[bytes]) -> list[int]:
    """For each folded line, how many of its words suggest a failure, a figure or an acronym."""
    # The other salient words are made figures. Then only figures outlast the loss of all letters.
    text = _SALIENT_KEYWORD.sub(b" 0", b" " + b"\n ".join(folded))
    if not text.isascii():
        text = _NON_ASCII_WORD.sub(
            lambda word: b" 0" if _is_acronym(word[0].decode()) else word[0], text
        )
    figures = text.translate(None, _ALL_BUT_DIGITS).split(b"\n")
    return list(map(len, map(bytes.split, figures)))


def _trimmed(parts: Iterable[str]) -> list[str]:
    return list(filter(None, trim_each(parts)))


@cache
def _fold(char: str) -> str:
    if "\uff01" <= char <= "\uff5e":  # Full-width ASCII.
        return chr(ord(char) - 0xFEE0)
    if is_cjk(char):
        return f" {char} "
    return char.lower() if is_alphanumeric(char) else " "


def _is_acronym(word: str) -> bool:
    """Quirk: tested after lower-casing, so only capitals without a lower case can pass."""
    if not word.isupper():
        return False
    letters = list(filter(is_alphabetic, word))
    return len(letters) >= 2 and all(map(str.isupper, letters))
