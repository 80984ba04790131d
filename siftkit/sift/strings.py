"""Sizes, whitespace and lines as sift's Rust core sees them.

Python's `strip()`, `split()` and `\\s` also take U+001C to U+001F, which Rust does not.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat

WHITESPACE = (
    " \n\t\r\v\f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
FALSE_WHITESPACE = "\x1c\x1d\x1e\x1f"
_JAVASCRIPT_WHITESPACE = WHITESPACE.replace("\x85", "\ufeff")

# For use in patterns.
SPACE = r"[^\S\x1c-\x1f]"
NON_SPACE = r"[\S\x1c-\x1f]"


def size(text: str) -> int:
    """The length in UTF-8 bytes."""
    return len(text) if text.isascii() else len(text.encode())


def estimate_tokens(text: str) -> int:
    """sift's own estimate, 0.3 tokens a byte. It decides outcomes and is no basis for a bill."""
    return (3 * size(text) + 9) // 10


def well_formed(text: str) -> str:
    """Replace lone surrogates by U+FFFD, as happens on the way from JavaScript to Rust."""
    try:
        size(text)  # Fails on a surrogate.
    except UnicodeEncodeError:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text


def ascii_lower(text: str) -> str:
    return text.encode().lower().decode()


def trim(text: str) -> str:
    return text.strip(WHITESPACE)


def trim_each(texts: Iterable[str]) -> Iterator[str]:
    return map(str.strip, texts, repeat(WHITESPACE))


def trim_like_javascript(text: str) -> str:
    return text.strip(_JAVASCRIPT_WHITESPACE)


def indent_of(line: str) -> str:
    """The leading whitespace, which is all of a blank line."""
    return line[: len(line) - len(line.lstrip(WHITESPACE))]


def split_words(text: str) -> list[str]:
    """The maximal runs of non-whitespace."""
    return word_splitter(text)(text)


def word_splitter(text: str) -> Callable[[str], list[str]]:
    """The fastest function that does `split_words` for any part of this text."""
    if "\x1c" in text or "\x1d" in text or "\x1e" in text or "\x1f" in text:
        return re.compile(f"{NON_SPACE}+").findall
    return str.split


def split_rows(text: str) -> list[str]:
    """Cut at LF. A final LF starts no new row, and a CR stays."""
    rows = text.split("\n")
    if not rows[-1]:
        rows.pop()
    return rows


def split_lines(text: str) -> list[str]:
    """Like `split_rows`, but CRLF is a line ending too."""
    return split_rows(text.replace("\r\n", "\n"))


def join_lines(lines: Iterable[str], ending_like: str) -> str:
    """Join with LF, and end in one if `ending_like` does."""
    return "\n".join(lines) + ("\n" if ending_like.endswith("\n") else "")


def parse_u64(digits: str) -> int | None:
    """The value of a run of ASCII digits, or None if it needs more than 64 bits."""
    significant = digits.lstrip("0") or "0"
    if len(significant) > 20:
        return None
    value = int(significant)
    return value if value < 2**64 else None
