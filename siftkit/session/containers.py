"""The JSON objects in a stream of bytes: JSON lines, indented JSON, an export; packed or not."""

import io
import re
from collections.abc import Iterator
from itertools import chain

import orjson

from siftkit.errors import InputError, NotASession, Unrelated
from siftkit.session import limits
from siftkit.session.entries import listed, mapping
from siftkit.session.jsontext import Json
from siftkit.session.model import Problem

# A line number, and the object or the problem found there.
Record = tuple[int, Json | Problem]

LEAF_MARK = "siftkit:leaf"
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


def records(stream: io.BufferedIOBase) -> Iterator[Record]:
    start = stream.read(_SNIFF_BYTES)
    for method, magic in _PACKINGS.items():
        if start.startswith(magic):
            return _from_packed(method, _rejoined(start, stream))
    return _from_plain(start, stream)


def _from_packed(method: str, packed: io.BufferedIOBase) -> Iterator[Record]:
    from siftkit.session.packed import Decompressed

    unpacked = Decompressed(packed, method)
    stream, last = io.BufferedReader(unpacked), 0
    start = stream.read(_SNIFF_BYTES)
    if unpacked.cut_short and b"\n" not in start:
        raise InputError(f"the {method} data is cut short")
    for last, record in _from_plain(start, stream):
        yield last, record
    if unpacked.cut_short:
        yield last, Problem(last, f"the {method} data is cut short; what followed is lost")


def _from_plain(start: bytes, rest: io.BufferedIOBase) -> Iterator[Record]:
    stream, opening = _rejoined(start, rest), start.lstrip(_PADDING)
    if start.startswith((b"\xff\xfe", b"\xfe\xff")) or opening.startswith(b'{\0"\0'):
        raise NotASession("it seems to be UTF-16 text; save it as UTF-8")
    for name, (offset, magic) in _ARCHIVES.items():
        if start.startswith(magic, offset):
            raise NotASession(f"it seems to be {name} archive; unpack it first")
    if opening.startswith(b"version https://git-lfs"):
        raise NotASession("it seems to be a Git LFS pointer; run git lfs pull")
    if opening.startswith(b"<"):
        return _from_html(_whole(stream))
    if not opening.startswith(b'{"') and re.match(rb'\{\s*\n\s*"|\[\s*\{', opening):
        return _from_document(_whole(stream))
    only_padding_so_far = not opening and len(start) == _SNIFF_BYTES
    if opening.startswith(b"{") or b'"type"' in start or only_padding_so_far:
        return _from_lines(stream)
    if not opening:
        raise NotASession("it is empty")
    raise Unrelated("it seems to be " + ("a binary file" if b"\0" in opening else "plain text"))


class _Rejoined(io.RawIOBase):
    """A stream with the bytes that were taken from its start put back."""

    def __init__(self, start: bytes, rest: io.BufferedIOBase) -> None:
        self._start = io.BytesIO(start)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        return self._start.readinto(buffer) or self._rest.readinto1(buffer)


def _rejoined(start: bytes, rest: io.BufferedIOBase) -> io.BufferedIOBase:
    return io.BufferedReader(_Rejoined(start, rest), limits.MIB // 4)


def _from_lines(stream: io.BufferedIOBase) -> Iterator[Record]:
    readline, longest = stream.readline, limits.MAX_LINE_BYTES
    for number in range(1, limits.MAX_LINES + 2):
        line = readline(longest + 1)
        if len(line) > longest:
            raise InputError(f"line {number} is over the limit of {longest // limits.MIB} MiB")
        if not line:
            return
        if line.isspace():
            continue
        try:
            value = orjson.loads(line)
        except orjson.JSONDecodeError:
            value = None
        if type(value) is dict:
            yield number, value
        else:
            yield from _recovered(number, line)
    raise InputError(f"it has more than the limit of {limits.MAX_LINES:,} lines")


def _recovered(number: int, line: bytes) -> Iterator[Record]:
    from siftkit.session.recover import recover

    try:
        entries, faults = recover(line)
    except InputError as error:
        raise InputError(f"line {number}: {error}") from None
    found: list[Json | Problem] = [*entries, *(Problem(number, fault) for fault in faults)]
    return ((number, item) for item in found)


def _whole(stream: io.BufferedIOBase) -> bytes:
    data = stream.read(limits.MAX_LINE_BYTES + 1)
    if len(data) > limits.MAX_LINE_BYTES:
        megabytes = limits.MAX_LINE_BYTES // limits.MIB
        raise InputError(f"a file that is not JSON lines is over the limit of {megabytes} MiB")
    return data


def _from_document(data: bytes) -> Iterator[Record]:
    """Objects that span lines, as `jq .` writes them, alone or in one array."""
    from siftkit.session.recover import decode_at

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
            yield number, Problem(number, "the entry is cut short or is not JSON, and was skipped")
        else:
            yield from _recovered(number, text[start:end].encode(errors="surrogateescape"))


def _from_html(page: bytes) -> Iterator[Record]:
    """Pi's HTML export. Entries are numbered as the lines of the session file were."""
    import base64

    from siftkit.session.recover import decode_at

    found = re.search(rb'<script id="session-data"[^>]{0,200}>([^<]*)', page)
    if not found:
        raise NotASession("it seems to be an HTML or XML page, but not one that Pi exported")
    try:
        data = mapping(decode_at(base64.b64decode(found[1]).decode(errors="replace"), 0)[0])
    except ValueError:
        raise InputError("the session inside this HTML export is damaged") from None
    leaf = {"type": LEAF_MARK, "id": data.get("leafId")}
    return enumerate(
        map(mapping, chain([data.get("header")], listed(data.get("entries")), [leaf])), 1
    )
