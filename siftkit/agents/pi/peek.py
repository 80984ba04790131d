"""The quick looks at a file of Pi's."""

import re
from mmap import mmap

import orjson

from siftkit.agents.pi.entries import typed_header
from siftkit.agents.pi.reader import first_header
from siftkit.agents.pi.records import is_header
from siftkit.session.containers import Transcript
from siftkit.session.entry import Header
from siftkit.session.json_fields import epoch_seconds, mapping, string
from siftkit.session.jsontext import Json
from siftkit.session.peek import Peek

_PLAIN_HEADER = b'{"type":"session",'
_TIMESTAMP = re.compile(rb'"timestamp": ?"([^"]{10,40})"')


class PiPeek(Peek):
    def header(self, transcript: Transcript) -> Header | None:
        record = first_header(transcript)
        return typed_header(record) if record else None

    def header_in(self, first_line: bytes) -> Header | None:
        record = _object(first_line) if first_line.startswith(_PLAIN_HEADER) else {}
        return typed_header(record) if is_header(record) else None

    def times(self, data: bytes) -> list[float]:
        stamps = (stamp.decode(errors="replace") for stamp in _TIMESTAMP.findall(data))
        return list(filter(None, map(epoch_seconds, stamps)))

    def holds_one_session(self, data: mmap) -> bool:
        return data.find(_PLAIN_HEADER, 1) < 0

    def name_in(self, line: bytes) -> str | None:
        record = _object(line)
        return string(record.get("name")) if record.get("type") == "session_info" else None


def _object(line: bytes) -> Json:
    try:
        return mapping(orjson.loads(line))
    except orjson.JSONDecodeError:
        return {}
