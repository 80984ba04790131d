"""The pieces of a tool call that the model must have read somewhere."""

import re
from collections.abc import Iterator

import orjson
from msgspec import Struct

from siftkit.session.entries import listed, mapping, string
from siftkit.session.jsontext import Json

SHORTEST_EDIT_LINE = 8
_SHORTEST_QUOTED_LINE = 40  # a model writes shorter lines the same way without having seen them
_SHORTEST_FILE_NAME, _SHORTEST_IDENTIFIER = 6, 8
_IDENTIFIER = re.compile(r"[a-z][A-Z]|[^\W_]_[^\W_]|[A-Za-z]\d|\d[A-Za-z]")
_FILE_NAME = re.compile(r"\w\.[a-z]{1,5}\Z")
_DEEPEST_ARGUMENT = 4


class Quotes(Struct):
    old_lines: list[str] = []  # an edit's old text, which must match the file exactly
    old_ends: list[str] = []  # its first and last lines, which may be parts of lines
    lines: set[str] = set()
    words: set[str] = set()


def _splitter(joiners: bytes) -> bytes:
    """A table that turns all but the bytes of words into spaces: far quicker than a pattern."""
    kept = (byte > 127 or chr(byte).isalnum() or byte in joiners for byte in range(256))
    return bytes(byte if keep else 32 for byte, keep in enumerate(kept))


_IDENTIFIERS, _FILE_NAMES = _splitter(b"_"), _splitter(b"_.-")


def _split(text: str, table: bytes) -> set[str]:
    return set(text.encode(errors="replace").translate(table).decode().split())


def words_in(text: str) -> set[str]:
    """All that might be file names or identifiers."""
    return _split(text, _IDENTIFIERS) | _split(text.replace(". ", " "), _FILE_NAMES)


def is_distinctive(word: str) -> bool:
    """Unlike a plain word, this would not be guessed."""
    if "." in word and _FILE_NAME.search(word):
        return len(word) >= _SHORTEST_FILE_NAME
    return len(word) >= _SHORTEST_IDENTIFIER and bool(_IDENTIFIER.search(word))


def quotes_in(call: Json) -> Quotes:
    arguments, quotes = mapping(call.get("arguments")), Quotes()
    for replacement in _replacements(arguments):
        old = [line.strip() for line in string(replacement.get("oldText")).strip().split("\n")]
        quotes.old_lines += [line for line in old if len(line) >= SHORTEST_EDIT_LINE]
        quotes.old_ends += [line for line in {old[0], old[-1]} if len(line) >= SHORTEST_EDIT_LINE]
        new = string(replacement.get("newText"))
        quotes.lines |= _long_lines(new)
        quotes.words |= _split(new, _IDENTIFIERS)
    for name, value in arguments.items():
        if name not in ("edits", "oldText", "newText"):
            for text in strings_in(value):
                quotes.lines |= _long_lines(text)
                if name != "content":  # a new file is full of names that any model knows
                    quotes.words |= words_in(text)
    return quotes


def _replacements(arguments: Json) -> list[Json]:
    """Pi takes a list of edits, one edit, either as JSON text, or the older single pair."""
    edits = arguments.get("edits")
    if isinstance(edits, str):
        try:
            edits = orjson.loads(edits)
        except orjson.JSONDecodeError:
            edits = None
    return [each for each in map(mapping, [arguments, edits, *listed(edits)]) if "oldText" in each]


def _long_lines(text: str) -> set[str]:
    return {line for line in map(str.strip, text.split("\n")) if len(line) >= _SHORTEST_QUOTED_LINE}


def strings_in(value: object, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list) and depth < _DEEPEST_ARGUMENT:
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item, depth + 1)
