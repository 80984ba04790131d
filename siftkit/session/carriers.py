"""The JSON objects in a stream of bytes: JSON lines, gzip, indented JSON or an HTML export."""

import io
import re
from collections.abc import Iterator
from itertools import chain

import orjson

from siftkit.errors import InputError, NotASession
from siftkit.session import limits
from siftkit.session.entries import listed, mapping
from siftkit.session.jsontext import Json
from siftkit.session.model import Problem

# A line number, and the object or the problem found there.
Record = tuple[int, Json | Problem]

LEAF_MARK = "siftkit:leaf"
_SNIFF_BYTES = 64 * 1024
_PADDING = b"\xef\xbb\xbf\0 \t\r\n"


def records(stream: io.BufferedIOBase) -> Iterator[Record]:
    start = stream.read(_SNIFF_BYTES)
    if start.startswith(b"\x1f\x8b"):
        from siftkit.session.gzipped import decompressed

        stream = decompressed(_rejoined(start, stream))
        start = stream.read(_SNIFF_BYTES)
    stream = _rejoined(start, stream)
    opening = start.lstrip(_PADDING)
    if start.startswith((b"\xff\xfe", b"\xfe\xff")) or opening[1:4:2] == b"\0\0":
        raise NotASession("it seems to be UTF-16 text; save it as UTF-8")
    if opening.startswith(b"<"):
        return _from_html(_whole(stream))
    if opening.startswith((b"{", b"[")) and re.match(rb'\{\s*\n\s*"|\[\s*\{', opening):
        return _from_document(_whole(stream))
    if not opening.startswith(b"{") and b'"type"' not in start:
        raise NotASession(_describe(opening))
    return _from_lines(stream)


def _describe(opening: bytes) -> str:
    if not opening:
        return "it is empty"
    if opening.startswith(b"PK"):
        return "it seems to be a zip archive; unpack it first"
    return "it seems to be a binary file" if b"\0" in opening else "it seems to be plain text"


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
        try:
            line = readline(longest + 1)
        except EOFError:
            yield number, Problem(number, "the gzip data is cut short; the rest is lost")
            return
        if len(line) < 3:
            if not line:
                return
            if line.isspace():
                continue
        elif len(line) > longest:
            raise InputError(f"line {number} is over the limit of {longest // limits.MIB} MiB")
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

    text = data.decode("utf-8-sig", "replace")
    gap, next_entry = re.compile(r"[\s,\[\]]*"), re.compile(r"\n(?: {2})?\{|\Z")
    number, counted_to, position = 1, 0, 0
    while (position := gap.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        number += text.count("\n", counted_to, position)
        counted_to = position
        try:
            value, position = decode_at(text, position)
        except ValueError:
            value, position = None, next_entry.search(text, position + 1).start()  # type: ignore[union-attr]
        if isinstance(value, dict):
            yield number, value
        else:
            yield number, Problem(number, "the entry is cut short or is not JSON, and was skipped")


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
