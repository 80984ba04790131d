"""What passes between the pipeline and the compressors."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    """A type of content. `MIXED` is never detected: it is a route that plain text can take."""

    JSON = "json"
    DIFF = "diff"
    HTML = "html"
    SEARCH = "search"
    LOG = "log"
    TABLE = "table"
    CONFIG = "config"
    CODE = "code"
    TEXT = "text"
    MIXED = "mixed"


class Hints(NamedTuple):
    """What a compressor is told besides the text."""

    query: str = ""
    source_path: str | None = None
    stash_file: str | None = None
    """Where omission notices send the reader. Without it there are none, or shorter ones."""
    line_offset: int = 0
    """The number of lines in the stash file before the text."""


class Abridgement(NamedTuple):
    """A compressor's offer, which the pipeline may still turn down."""

    text: str
    side_entries: Sequence[tuple[str, str]] = ()
    """The key and content of each part that was moved out and has a marker of its own."""
    final_check: Callable[[], bool] | None = None
    """A costly test that the offer must pass, left until every cheap one has."""
