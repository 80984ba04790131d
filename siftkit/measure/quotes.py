"""The pieces of a tool call that the model must have read somewhere."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from siftkit.session.content import Content

_SHORTEST_EDIT_LINE = 8
_SHORTEST_QUOTED_LINE = 40  # a model writes shorter lines the same way without having seen them
_SHORTEST_FILE_NAME, _SHORTEST_IDENTIFIER = 6, 8
_IDENTIFIER = re.compile(rb"[a-z][A-Z]|[^_]_[^_]|[A-Za-z]\d|\d[A-Za-z]")
_FILE_NAME = re.compile(rb"\w\.[a-z]{1,5}\Z")
# A line of a file after what a search or a diff puts before it.
_PREFIXED_LINE = re.compile(rb"\n(?:[+-]|\d+[:\t]|[^\s:]{1,300}[:-]\d+[:-])[ \t]*(.*)")
_SPACE, _DOT = b" ."  # as numbers, which are the quickest to look for


def _splitter(joiners: bytes) -> bytes:
    """Make a table that turns all but the bytes of words into spaces, which beats a pattern."""
    kept = (byte > 127 or chr(byte).isalnum() or byte in joiners for byte in range(256))
    return bytes(byte if keep else 32 for byte, keep in enumerate(kept))


_IDENTIFIERS, _FILE_NAMES = _splitter(b"_"), _splitter(b"_.-")


def encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def words_in(text: bytes) -> list[bytes]:
    return text.translate(_IDENTIFIERS).split()


def lines_in(text: bytes) -> Iterator[bytes]:
    return map(bytes.strip, text.split(b"\n"))


class Quotes(NamedTuple):
    """These are the texts that one reply's calls quote."""

    texts: tuple[bytes, ...]  # lines, identifiers and file names
    # An edit's old text must match the file exactly. Each line is under its call's number.
    old_lines: dict[bytes, int]
    old_ends: tuple[bytes, ...]  # its first and last lines, which may be parts of lines


def quotes_of(reply: Content) -> Quotes:
    """Find the lines, identifiers and file names in a reply's calls."""
    old_lines: dict[bytes, int] = {}
    old_ends: list[bytes] = []
    written, named, plain = list[str](), list[str](), list[str]()
    for number, call in enumerate(reply.calls):
        for replacement in call.edits:
            old = list(lines_in(encoded(replacement.old).strip()))
            old_lines |= {line: number for line in old if len(line) >= _SHORTEST_EDIT_LINE}
            old_ends += (old[0], old[-1])
            named.append(replacement.new)
        written += call.written  # a new file is full of names that any model knows
        plain += call.commands
    commands, text = encoded("\n".join(plain)), encoded("\n".join(named + plain))
    quoted = text + encoded("\n".join(["", *written])) if written else text
    texts = {line for line in lines_in(quoted) if len(line) >= _SHORTEST_QUOTED_LINE}
    words = {word for word in words_in(text) if len(word) >= _SHORTEST_IDENTIFIER}
    dotted = [w for w in commands.replace(b". ", b" ").translate(_FILE_NAMES).split() if _DOT in w]
    texts.update(old_lines, filter(is_identifier, words), filter(_is_file_name, dotted))
    return Quotes(tuple(texts), old_lines, tuple(filter(old_lines.__contains__, old_ends)))


def _is_file_name(word: bytes) -> bool:
    return len(word) >= _SHORTEST_FILE_NAME and _FILE_NAME.search(word) is not None


def is_identifier(word: bytes) -> bool:
    """Say whether a word is a name from code, which a model would not guess."""
    return not (word.isalpha() and word[1:].islower()) and _IDENTIFIER.search(word) is not None


def call_text(reply: Content) -> bytes:
    """Join all the text in a reply's calls."""
    return encoded("\n".join([text for call in reply.calls for text in call.strings]))


class TextSearch:
    """This finds many texts at once: each as a line, and names within lines too."""

    def __init__(self, texts: Iterable[bytes]) -> None:
        self.texts, self._identifiers = set(texts), set[bytes]()
        self._longest_words: dict[bytes, bytes] = {}  # of each file name; it must stand whole
        for text in self.texts:
            if _SPACE in text or _SPACE in text.translate(_FILE_NAMES):
                continue
            if _is_file_name(text):
                self._longest_words[text] = max(words_in(text), key=len)
            elif _SPACE not in text.translate(_IDENTIFIERS) and is_identifier(text):
                self._identifiers.add(text)
        self._words = self._identifiers.union(self._longest_words.values())
        suffixes = {name[name.rindex(b".") + 1 :] for name in self._longest_words}
        self._suffix = re.compile(rb"\.(?:%b)" % b"|".join(sorted(suffixes, reverse=True)))
        self._suffix_lengths = set(map(len, suffixes))
        self._name_lengths = sorted(set(map(len, self._longest_words)))
        self._names_ending: dict[bytes, list[bytes]] = {}

    def held_by(self, text: bytes, is_result: bool) -> set[bytes]:
        """Return the sought texts that stand in this one."""
        held = self.texts.intersection(lines_in(text))
        if is_result:
            held |= self.texts.intersection(map(bytes.strip, _PREFIXED_LINE.findall(b"\n" + text)))
        if self._words and (words := self._words.intersection(words_in(text))):
            held |= words & self._identifiers
            if self._longest_words and self._suffix.search(text):
                held.update([n for n in self._file_names(text) if self._longest_words[n] in words])
        return held & self.texts

    def _file_names(self, text: bytes) -> Iterator[bytes]:
        spaced, longest = text.translate(_FILE_NAMES), self._name_lengths[-1]
        words = set()
        for found in self._suffix.finditer(spaced):
            start = max((dot := found.start()) - longest, 0)
            words.add(spaced[spaced.rfind(b" ", start, dot) + 1 or start : found.end()])
        for word in words:
            if word not in self._names_ending:
                self._names_ending[word] = self._names_at_last_dot(word)
            yield from self._names_ending[word]

    def _names_at_last_dot(self, word: bytes) -> list[bytes]:
        ends = [word.rindex(b".") + 1 + length for length in self._suffix_lengths]
        lengths = self._name_lengths[: bisect_right(self._name_lengths, len(word))]
        parts = {word[end - size : end] for end in ends if end <= len(word) for size in lengths}
        return list(self._longest_words.keys() & parts)
