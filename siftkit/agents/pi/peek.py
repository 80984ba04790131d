"""The quick looks at a file of Pi's."""

from mmap import mmap

from siftkit.agents.pi.entries import typed_header
from siftkit.agents.pi.reader import first_header
from siftkit.agents.pi.records import is_header
from siftkit.session.containers import Transcript
from siftkit.session.entry import Header
from siftkit.session.json_fields import string
from siftkit.session.peek import Peek, iso_times_in, object_in

_PLAIN_HEADER = b'{"type":"session",'


class PiPeek(Peek):
    def header(self, transcript: Transcript) -> Header | None:
        record = first_header(transcript)
        return typed_header(record) if record else None

    def header_in(self, first_line: bytes) -> Header | None:
        record = object_in(first_line) if first_line.startswith(_PLAIN_HEADER) else {}
        return typed_header(record) if is_header(record) else None

    def times(self, data: bytes) -> list[float]:
        return iso_times_in(data)

    def holds_one_session(self, data: mmap) -> bool:
        return data.find(_PLAIN_HEADER, 1) < 0

    def name_in(self, line: bytes) -> str | None:
        record = object_in(line)
        return string(record.get("name")) if record.get("type") == "session_info" else None
