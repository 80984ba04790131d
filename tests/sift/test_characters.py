import sys
import unicodedata

import regex

from siftkit.sift.characters import is_alphanumeric


def test_shortcuts_for_symbols_and_marks_agree_with_the_unicode_property():
    characters = map(chr, range(sys.maxunicode + 1))
    text = "".join(char for char in characters if unicodedata.category(char) in {"So", "Mn"})
    assert list(filter(is_alphanumeric, text)) == regex.findall(r"[\p{Alphabetic}\p{N}]", text)
