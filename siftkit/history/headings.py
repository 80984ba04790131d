"""What people know a session by: its id, its project and its name.

These are the transcript's text, so the cache keeps only where they stand, and they are read from
the file when a report shows them.
"""

from contextlib import suppress
from itertools import islice

from msgspec import Struct

from siftkit.agents.known import AGENTS
from siftkit.errors import InputError
from siftkit.history.reading import agent_of, opened, plain_header, sessions_in
from siftkit.session.containers import Transcript
from siftkit.session.entry import Header
from siftkit.session.find import Source
from siftkit.session.jsontext import well_formed
from siftkit.session.model import Session

_LONGEST_NAME = 200


class Heading(Struct, frozen=True):
    id: str = ""
    project: str = ""
    name: str = ""


class Bookmark(Struct, frozen=True, array_like=True):
    """A bookmark says where to find a session's heading again."""

    name_line: int = 0
    heading: Heading | None = None  # of a stream, which is never cached and cannot be read again


def bookmark(session: Session, source: Source) -> Bookmark:
    return Bookmark(session.header.name_line, heading_of(session) if source.size is None else None)


def heading_of(session: Session) -> Heading:
    return _heading(session.header, session.header.name)


def _heading(header: Header, name: str) -> Heading:
    return Heading(
        well_formed(header.id) if header.has_own_id else "",
        well_formed(header.project),
        well_formed(" ".join(name[:_LONGEST_NAME].split())),
    )


class Headings:
    """This reads each heading from its file when it is first asked for."""

    def __init__(self) -> None:
        self._of_files: dict[Source, list[Heading]] = {}
        self._found: dict[tuple[Source, int], Heading] = {}

    def get(self, source: Source, number: int, mark: Bookmark) -> Heading:
        if (source, number) not in self._found:
            self._found[source, number] = mark.heading or self._read(source, number, mark)
        return self._found[source, number]

    def _read(self, source: Source, number: int, mark: Bookmark) -> Heading:
        with suppress(InputError, IndexError):  # the file has changed since it was read
            if number == 0 and (quick := _without_parsing(source, mark.name_line)):
                return quick
            if source not in self._of_files:
                self._of_files[source] = list(map(heading_of, sessions_in(source)))
            return self._of_files[source][number]
        return Heading()


def header_of(source: Source) -> Header | None:
    """Read the header of the file's first session, as quickly as its agent allows."""
    with suppress(InputError), opened(source) as stream:
        if header := plain_header(source.path):
            return header
        transcript = Transcript(stream, source.label)
        return agent_of(transcript.start).peek.header(transcript)
    return None


def _without_parsing(source: Source, name_line: int) -> Heading | None:
    if (header := header_of(source)) is None:
        return None
    if not name_line:
        return _heading(header, header.name)
    with opened(source) as stream:
        line = next(islice(stream, name_line - 1, None), b"")
    name = AGENTS[header.agent].peek.name_in(line)
    return None if name is None else _heading(header, name)
