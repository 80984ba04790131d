"""The pieces of a tool call that the model must have read somewhere."""

import re
from collections.abc import Iterable, Iterator

import orjson

from siftkit.session.entries import listed, mapping, string, tool_calls
from siftkit.session.jsontext import Json

_SHORTEST_EDIT_LINE = 8
_SHORTEST_QUOTED_LINE = 40  # a model writes shorter lines the same way without having seen them
_SHORTEST_FILE_NAME, _SHORTEST_IDENTIFIER = 6, 8
_IDENTIFIER = re.compile(rb"[a-z][A-Z]|[^_]_[^_]|[A-Za-z]\d|\d[A-Za-z]")
_FILE_NAME = re.compile(rb"\w\.[a-z]{1,5}\Z")
_DEEPEST_ARGUMENT = 4


def _splitter(joiners: bytes) -> bytes:
    """A table that turns all but the bytes of words into spaces: far quicker than a pattern."""
    kept = (byte > 127 or chr(byte).isalnum() or byte in joiners for byte in range(256))
    return bytes(byte if keep else 32 for byte, keep in enumerate(kept))


_IDENTIFIERS, _FILE_NAMES = _splitter(b"_"), _splitter(b"_.-")


def encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def words_in(text: bytes) -> list[bytes]:
    return text.translate(_IDENTIFIERS).split()


def lines_in(text: bytes) -> Iterator[bytes]:
    return map(bytes.strip, text.split(b"\n"))


class Quotes:
    """What one reply's calls quote."""

    __slots__ = ("file_names", "lines", "old_ends", "old_lines", "words")

    def __init__(self, reply: Json) -> None:
        # An edit's old text must match the file exactly. Each line is under its call's number.
        self.old_lines: dict[bytes, int] = {}
        self.old_ends: list[bytes] = []  # its first and last lines, which may be parts of lines
        written, named, plain = [], [], []
        for number, call in enumerate(tool_calls(reply)):
            arguments = mapping(call.get("arguments"))
            for replacement in _replacements(arguments):
                old = list(lines_in(encoded(string(replacement["oldText"])).strip()))
                self.old_lines |= {line: number for line in old if len(line) >= _SHORTEST_EDIT_LINE}
                self.old_ends += (old[0], old[-1])
                named.append(string(replacement.get("newText")))
            for name, value in arguments.items():
                if name == "content":  # a new file is full of names that any model knows
                    written += strings_in(value)
                elif name not in ("edits", "oldText", "newText"):
                    plain += strings_in(value)
        commands, text = encoded("\n".join(plain)), encoded("\n".join(named + plain))
        quoted = text + encoded("\n".join(["", *written])) if written else text
        self.lines = {line for line in lines_in(quoted) if len(line) >= _SHORTEST_QUOTED_LINE}
        self.words = {word for word in words_in(text) if len(word) >= _SHORTEST_IDENTIFIER}
        self.file_names = {
            word
            for word in commands.replace(b". ", b" ").translate(_FILE_NAMES).split()
            if len(word) >= _SHORTEST_FILE_NAME and b"." in word and _FILE_NAME.search(word)
        }

    def everything(self) -> set[bytes]:
        return self.lines.union(self.words, self.file_names, self.old_lines)


def is_identifier(word: bytes) -> bool:
    """Unlike a plain word, this would not be guessed."""
    return not (word.isalpha() and word[1:].islower()) and _IDENTIFIER.search(word) is not None


def call_text(reply: Json) -> bytes:
    """All the text in a reply's calls, in an order that reformatting the file does not change."""
    texts: list[str] = []
    for call in tool_calls(reply):
        arguments = mapping(call.get("arguments"))
        if isinstance(arguments.get("edits"), str):
            arguments = arguments | {"edits": _edits(arguments)}
        texts += strings_in(arguments)
    return encoded("\n".join(texts))


def _edits(arguments: Json) -> object:
    edits = arguments.get("edits")
    if isinstance(edits, str):
        try:
            return orjson.loads(edits)
        except orjson.JSONDecodeError:
            return None
    return edits


def _replacements(arguments: Json) -> list[Json]:
    """Pi takes a list of edits, one edit, either as JSON text, or the older single pair."""
    if "edits" not in arguments and "oldText" not in arguments:
        return []
    edits = _edits(arguments)
    return [each for each in map(mapping, [arguments, edits, *listed(edits)]) if "oldText" in each]


def strings_in(value: object, depth: int = 0) -> list[str]:
    if isinstance(value, str):
        return [value]
    if not isinstance(value, dict | list) or depth >= _DEEPEST_ARGUMENT:
        return []
    texts = []
    for item in map(value.get, sorted(value)) if isinstance(value, dict) else value:
        if isinstance(item, str):
            texts.append(item)
        else:
            texts += strings_in(item, depth + 1)
    return texts


class FileNames:
    """Finds many at once. A name is looked for only in texts that hold its longest word."""

    def __init__(self, names: Iterable[bytes]) -> None:
        self.by_word: dict[bytes, set[bytes]] = {}
        self._suffixes = {name: name[name.rindex(b".") :] for name in names}
        self._by_suffix: dict[bytes, set[bytes]] = {}
        for name, suffix in self._suffixes.items():
            self.by_word.setdefault(_longest_word(name), set()).add(name)
            self._by_suffix.setdefault(suffix, set()).add(name)

    def forget(self, names: Iterable[bytes]) -> None:
        for name in self._suffixes.keys() & names:
            self.by_word[_longest_word(name)].remove(name)

    def held_by(self, text: bytes, words: set[bytes]) -> Iterator[bytes]:
        names = set[bytes]().union(*map(self.by_word.__getitem__, self.by_word.keys() & words))
        if len(names) > 1:
            for suffix in set(map(self._suffixes.__getitem__, names)):
                if suffix not in text:
                    names = names - self._by_suffix[suffix]
        return filter(text.__contains__, names)


def _longest_word(name: bytes) -> bytes:
    return max(words_in(name), key=len)
