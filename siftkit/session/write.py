"""Writing sessions and other output files."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from siftkit.session.jsontext import Json, dumps, inert


def json_lines(objects: Iterable[Json]) -> bytes:
    return inert(b"\n".join([*map(dumps, objects), b""]))


def partial_names(pattern: str) -> str:
    """Return a pattern for what `whole_file` leaves of files with such names, if it is killed."""
    return rf"\.{pattern}\.[0-9a-f]{{12}}\.part"


@contextmanager
def whole_file(path: str | os.PathLike[str], mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a file that appears under its name only once it is complete."""
    folder, name = os.path.split(os.path.realpath(path))
    partial = os.path.join(folder, f".{name[:100]}.{os.urandom(6).hex()}.part")
    with suppress(FileNotFoundError):
        mode &= os.stat(path).st_mode  # a private file stays private
    try:
        with open(partial, "xb", opener=lambda file, flags: os.open(file, flags, mode)) as stream:
            yield stream
        os.replace(partial, os.path.join(folder, name))
    finally:
        with suppress(FileNotFoundError):
            os.unlink(partial)
