"""What people know a session by: its id, its project and its name in Pi.

These are the transcript's text, so the cache keeps only where they stand, and they are read from
the file when a report shows them.
"""

from contextlib import suppress
from itertools import islice

import orjson
from msgspec import Struct

from siftkit.errors import InputError
from siftkit.history.projects import project_in
from siftkit.history.reading import opened, sessions_in
from siftkit.session.entries import mapping, string
from siftkit.session.find import Source
from siftkit.session.jsontext import Json, well_formed
from siftkit.session.model import Session
from siftkit.session.read import ID_WITHOUT_HEADER, first_header

_LONGEST_NAME = 200
_LONGEST_HEADER = 4096  # that is read the quick way


class Heading(Struct, frozen=True):
    id: str = ""
    project: str = ""
    name: str = ""


class Bookmark(Struct, frozen=True, array_like=True):
    name_line: int = 0
    heading: Heading | None = None  # of a stream, which is never cached and cannot be read again


def bookmark(session: Session, source: Source) -> Bookmark:
    if source.size is None:
        return Bookmark(0, heading_of(session))
    position = _naming(session)
    return Bookmark(0 if position is None else session.lines[position])


def heading_of(session: Session) -> Heading:
    position = _naming(session)
    return _heading(session.header, {} if position is None else session.entries[position])


def _naming(session: Session) -> int | None:
    entries = session.entries
    latest_first = range(len(entries) - 1, -1, -1)
    return next((at for at in latest_first if entries[at]["type"] == "session_info"), None)


def _heading(header: Json, naming: Json) -> Heading:
    own_id = string(header.get("id"))
    name = string(naming.get("name") if naming else header.get("title"))
    return Heading(
        "" if own_id == ID_WITHOUT_HEADER and "cwd" not in header else well_formed(own_id),
        well_formed(project_in(header)),
        well_formed(" ".join(name[:_LONGEST_NAME].split())),
    )


class Headings:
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


def header_of(source: Source) -> Json:
    """The first session's; nothing if the file has none."""
    with suppress(InputError), opened(source) as stream, suppress(orjson.JSONDecodeError):
        header = mapping(orjson.loads(stream.readline(_LONGEST_HEADER)))
        if header.get("type") == "session" and string(header.get("id")):  # as Pi writes it
            return header
    with suppress(InputError), opened(source) as stream:
        return first_header(stream)
    return {}


def _without_parsing(source: Source, name_line: int) -> Heading | None:
    naming: Json = {}
    if name_line:
        with opened(source) as stream, suppress(orjson.JSONDecodeError):
            naming = mapping(orjson.loads(next(islice(stream, name_line - 1, None), b"")))
        if naming.get("type") != "session_info":  # not plain JSON lines
            return None
    return _heading(header_of(source), naming)
