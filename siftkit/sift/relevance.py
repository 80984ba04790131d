"""What the search and diff compressors look for in a lower-cased text."""

import re
from itertools import pairwise

from siftkit.sift.characters import is_basic_cjk
from siftkit.sift.strings import split_words


def keyword_pattern(keywords: str) -> re.Pattern[str]:
    """Finds any of these space-separated words, or its plural. An underscore ends a word."""
    # Each boundary test follows its keyword, so that the engine can skip to likely first letters.
    choices = "|".join(f"{word}(?<![A-Za-z0-9]{word})" for word in keywords.split())
    return re.compile(f"(?:{choices})s?(?![A-Za-z0-9])")


def query_words(query: str) -> list[str]:
    """The lower-cased words of three characters or more, repeats included."""
    return [word for word in split_words(query.lower()) if len(word) >= 3]


def cjk_pairs(query: str) -> set[str]:
    """Each two adjacent CJK characters, which stand in for words where there are no spaces."""
    if query.isascii():
        return set()
    return {a + b for a, b in pairwise(query) if is_basic_cjk(a) and is_basic_cjk(b)}
