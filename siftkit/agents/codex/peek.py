"""These are the quick looks at a file of Codex's."""

from mmap import mmap

from siftkit.agents.codex.ancestry import bases_of, first_line, header_of
from siftkit.agents.codex.lines import THREAD_START
from siftkit.session.containers import Transcript
from siftkit.session.entry import Header
from siftkit.session.peek import Peek, iso_times_in, object_in

_PLAIN_START = b'"type":"%b"' % THREAD_START.encode()


class CodexPeek(Peek):
    def header(self, transcript: Transcript) -> Header | None:
        record = first_line(transcript)
        return header_of(record) if record else None

    def header_in(self, first_line: bytes) -> Header | None:
        record = object_in(first_line) if _PLAIN_START in first_line else {}
        return header_of(record) if record.get("type") == THREAD_START else None

    def times(self, data: bytes) -> list[float]:
        return iso_times_in(data)

    def holds_one_session(self, data: mmap) -> bool:
        return data.find(_PLAIN_START, data.find(b"\n") + 1) < 0

    def files_read_with(self, path: str) -> list[str]:
        return [base for base, _ in bases_of(path)]
