"""The quick looks at a file by which a history is narrowed and named without being read."""

import re
from mmap import mmap

import orjson

from siftkit.session.containers import Transcript
from siftkit.session.entry import Header
from siftkit.session.json_fields import epoch_seconds, mapping
from siftkit.session.jsontext import Json

_TIMESTAMP = re.compile(rb'"timestamp": ?"([^"]{10,40})"')


def iso_times_in(data: bytes) -> list[float]:
    """List the times that stand as text under the key "timestamp" in a stretch of JSON."""
    stamps = (stamp.decode(errors="replace") for stamp in _TIMESTAMP.findall(data))
    return list(filter(None, map(epoch_seconds, stamps)))


def object_in(line: bytes) -> Json:
    """Give the JSON object that a line holds, or else an empty one."""
    try:
        return mapping(orjson.loads(line))
    except orjson.JSONDecodeError:
        return {}


class Peek:
    """An agent overrides the looks that its format allows.

    The answers here say that nothing is known, so that the file is read in full.
    """

    def header(self, transcript: Transcript) -> Header | None:
        """Read the first session's header, and no further."""
        return None

    def header_in(self, first_line: bytes) -> Header | None:
        """Read the header from the first line, if the agent wrote that just as it stands."""
        return None

    def times(self, data: bytes) -> list[float]:
        """List the times of the entries in any stretch of a file."""
        return []

    def holds_one_session(self, data: mmap) -> bool:
        """Say whether it is sure that no second session follows the first."""
        return False

    def name_in(self, line: bytes) -> str | None:
        """Read the session's name from the line that `Header.name_line` gave."""
        return None

    def files_read_with(self, path: str) -> list[str]:
        """List the other files that exist and that the agent's reader opens for this one."""
        return []
