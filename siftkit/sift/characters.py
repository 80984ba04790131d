"""Unicode character classes as sift's Rust core sees them."""

import unicodedata

_ASCII_BYTES = bytes(range(128))
_CJK_RANGES = (
    ("\u3040", "\u30ff"),
    ("\u3400", "\u4dbf"),
    ("\u4e00", "\u9fff"),
    ("\uac00", "\ud7af"),
    ("\uf900", "\ufaff"),
)
# Marks and characters newer than Python's tables can be alphabetic without being letters.
_UNDECIDED_CATEGORIES = frozenset({"Mn", "Mc", "Cn"})
_EMOJI_SELECTOR = "\ufe0f"  # A mark that is common in tool output, and is not alphabetic.


def non_ascii_characters(text: str) -> set[str]:
    if text.isascii():
        return set()
    return set(text.encode().translate(None, _ASCII_BYTES).decode())


def is_basic_cjk(char: str) -> bool:
    """Whether it is kana, hangul or a Han character of the Basic Multilingual Plane."""
    return char >= "\u3040" and any(first <= char <= last for first, last in _CJK_RANGES)


def is_cjk(char: str) -> bool:
    return is_basic_cjk(char) or "\U00020000" <= char <= "\U0002fa1f"


def is_alphabetic(char: str) -> bool:
    return char.isalpha() or _has_property(char, r"\p{Alphabetic}")


def is_alphanumeric(char: str) -> bool:
    if char.isalnum():
        return True
    category = unicodedata.category(char)
    if category == "So":  # The only alphabetic symbols are enclosed letters, which have a case.
        return char.isupper() or char.islower()
    return (
        category in _UNDECIDED_CATEGORIES
        and char != _EMOJI_SELECTOR
        and _has_property(char, r"[\p{Alphabetic}\p{N}]")
    )


def _has_property(char: str, pattern: str) -> bool:
    import regex  # Slow to import, and most texts never get here.

    return regex.match(pattern, char) is not None
