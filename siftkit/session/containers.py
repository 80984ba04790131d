"""Finds the JSON objects in a stream of bytes: JSON lines or indented JSON, packed or not."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

import msgspec
import orjson
from msgspec.json import Decoder

from siftkit.errors import InputError, NotASession, UnrelatedFile
from siftkit.session import limits
from siftkit.session.jsontext import Json, allow_deepest_nesting, dumps
from siftkit.session.recover import decode_at, recover

if TYPE_CHECKING:
    from siftkit.session.decompress import Decompressed

Fields = TypeVar("Fields")
# A record is a line's number, the fields that a reader asked for, and the whole object, which
# stays undecoded if its line is sound. In place of the fields, a damaged line has what is wrong.
Record = tuple[int, Fields | str, bytes | Json]

_SNIFF_BYTES = 64 * 1024
_PADDING = b"\xef\xbb\xbf\0 \t\r\n"
# A zstd file may open with a frame that is to be skipped.
_PACKINGS = {"gzip": (b"\x1f\x8b",), "zstd": (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")}
_ARCHIVES = {
    "a zip": (0, b"PK\3\4"),
    "a tar": (257, b"ustar\0"),
    "a GNU tar": (257, b"ustar  \0"),
    "an xz": (0, b"\xfd7zXZ"),
    "a bzip2": (4, b"1AY&SY"),
}


class Transcript:
    """A transcript is one input, opened and unpacked. Agents recognise it by its `start`.

    Unless `keeps_images` is set, a reader drops the data of images, which no figure depends on.
    """

    def __init__(self, stream: io.BufferedIOBase, label: str, keeps_images: bool = True) -> None:
        self.label, self.keeps_images = label, keeps_images
        self.start = stream.read(_SNIFF_BYTES)
        self._unpacked: Decompressed | None = None
        for method, magic in _PACKINGS.items():
            if self.start.startswith(magic):
                from siftkit.session import decompress

                self._unpacked = decompress.Decompressed(_rejoined(self.start, stream), method)
                stream = io.BufferedReader(self._unpacked)
                self.start = stream.read(_SNIFF_BYTES)
                if self._unpacked.cut_short and b"\n" not in self.start:
                    raise InputError(f"the {method} data is cut short")
                break
        self._stream = _rejoined(self.start, stream)

    def records(
        self, decoder: Decoder[Fields], in_page: Callable[[bytes], Iterable[Json]] | None = None
    ) -> Iterator[Record[Fields]]:
        """Yield each object. `in_page` finds those of a page that the agent exported as HTML.

        The decoder's type must accept every JSON object.
        """
        found = self._records(decoder, in_page)
        return _noting_a_cut(found, self._unpacked) if self._unpacked else found

    def _records(
        self, decoder: Decoder[Fields], in_page: Callable[[bytes], Iterable[Json]] | None
    ) -> Iterator[Record[Fields]]:
        start, opening = self.start, self.start.lstrip(_PADDING)
        if start.startswith((b"\xff\xfe", b"\xfe\xff")) or opening.startswith(b'{\0"\0'):
            raise NotASession("it seems to be UTF-16 text; save it as UTF-8")
        for name, (offset, magic) in _ARCHIVES.items():
            if start.startswith(magic, offset):
                raise NotASession(f"it seems to be {name} archive; unpack it first")
        if opening.startswith(b"version https://git-lfs"):
            raise NotASession("it seems to be a Git LFS pointer; run git lfs pull")
        if in_page and opening.startswith(b"<"):
            numbered = enumerate(in_page(_whole(self._stream)), 1)
            return ((number, fields_of(each, decoder), each) for number, each in numbered)
        if not opening.startswith(b'{"') and re.match(rb'\{\s*\n\s*"|\[\s*\{', opening):
            return _from_document(_whole(self._stream), decoder)
        only_padding_so_far = not opening and len(start) == _SNIFF_BYTES
        if opening.startswith(b"{") or b'"type"' in start or only_padding_so_far:
            return _from_lines(self._stream, decoder)
        if not opening:
            raise NotASession("it is empty")
        raise UnrelatedFile(
            "it seems to be " + ("a binary file" if b"\0" in opening else "plain text")
        )


def decode_whole(whole: bytes | Json, line: int) -> Json:
    """Decode all of a record's object."""
    if isinstance(whole, dict):
        return whole
    try:
        decoded: Json = orjson.loads(whole)
    except orjson.JSONDecodeError:  # it holds an infinite number, or is nested too deeply
        decoded = _recover(line, whole)[0][0]
    return decoded


def fields_of(whole: Json, decoder: Decoder[Fields]) -> Fields:
    """Take a reader's fields from an object that is already decoded."""
    try:
        return decoder.decode(dumps(whole))
    except (msgspec.DecodeError, RecursionError):  # msgspec refuses lone surrogates
        allow_deepest_nesting()
        text = json.dumps(whole, ensure_ascii=False)
        return decoder.decode(re.sub("[\ud800-\udfff]", "\ufffd", text))


def _noting_a_cut(
    found: Iterator[Record[Fields]], unpacked: "Decompressed"
) -> Iterator[Record[Fields]]:
    last = 0
    for record in found:
        last = record[0]
        yield record
    if unpacked.cut_short:
        yield last, f"the {unpacked.method} data is cut short; what followed is lost", b""


class _Rejoined(io.RawIOBase):
    """This stream has the bytes that were taken from its start put back."""

    def __init__(self, start: bytes, rest: io.BufferedIOBase) -> None:
        self._start = io.BytesIO(start)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        return self._start.readinto(buffer) or self._rest.readinto1(buffer)


def _rejoined(start: bytes, rest: io.BufferedIOBase) -> io.BufferedIOBase:
    return io.BufferedReader(_Rejoined(start, rest), limits.MIB // 4)


def _from_lines(stream: io.BufferedIOBase, decoder: Decoder[Fields]) -> Iterator[Record[Fields]]:
    readline, decode, longest = stream.readline, decoder.decode, limits.MAX_LINE_BYTES
    for number in range(1, limits.MAX_LINES + 2):
        line = readline(longest + 1)
        if len(line) > longest:
            raise InputError(f"line {number} is over the limit of {longest // limits.MIB} MiB")
        if not line:
            return
        if line.isspace():
            continue
        try:
            fields = decode(line)
            if not line.isascii():  # msgspec does not check the text that it skips
                line.decode()
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            yield from _recovered(number, line, decoder)
        else:
            yield number, fields, line
    raise InputError(f"it has more than the limit of {limits.MAX_LINES:,} lines")


def _recover(number: int, line: bytes) -> tuple[list[Json], list[str]]:
    try:
        return recover(line)
    except InputError as error:
        raise InputError(f"line {number}: {error}") from None


def _recovered(number: int, line: bytes, decoder: Decoder[Fields]) -> Iterator[Record[Fields]]:
    objects, faults = _recover(number, line)
    yield from ((number, fields_of(each, decoder), each) for each in objects)
    yield from ((number, fault, b"") for fault in faults)


def _whole(stream: io.BufferedIOBase) -> bytes:
    data = stream.read(limits.MAX_LINE_BYTES + 1)
    if len(data) > limits.MAX_LINE_BYTES:
        megabytes = limits.MAX_LINE_BYTES // limits.MIB
        raise InputError(f"a file that is not JSON lines is over the limit of {megabytes} MiB")
    return data


def _from_document(data: bytes, decoder: Decoder[Fields]) -> Iterator[Record[Fields]]:
    """Read objects that span lines, as `jq .` writes them, alone or in one array."""
    text = data.decode("utf-8-sig", "surrogateescape")
    first = re.search(r"(?m)^[ \t]*\{", text)
    # After damage, reading goes on at the next brace that is indented like the first.
    next_entry, next_value = "\n" + (first[0] if first else "{"), re.compile(r"[^\s,\[\]]")
    number, start, end = 1, 0, 0
    while found := next_value.search(text, end):
        number += text.count("\n", start, found.start())
        start = found.start()
        try:
            end = decode_at(text, start)[1]
        except ValueError:
            if start > limits.MIB:  # each error would count the lines before it again
                text, start = text[start:], 0
            end = text.find(next_entry, start) + 1 or len(text)
            yield number, "the entry is cut short or is not JSON, and was skipped", b""
        else:
            yield from _recovered(number, text[start:end].encode(errors="surrogateescape"), decoder)
