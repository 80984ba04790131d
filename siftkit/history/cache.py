"""A bounded cache of numbers in the user's cache folder.

A record's name is a hash of all that it depends on, the program included, and it starts with a
hash of its name and content. So a record is right or it is ignored, whatever befell the folder.
"""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache

import msgspec
from blake3 import blake3
from msgspec import Struct
from platformdirs import user_cache_dir

from siftkit.session.write import partial_names, whole_file
from siftkit.version import VERSION

MAX_BYTES = 256 * 2**20
_BLOCK_BYTES = 4096  # the least that a file takes on disk
_CHECK_BYTES = 16
_SUFFIX = ".record"
_RECORD = r"([0-9a-f]{40})\.record"
_LONGEST_WRITE_SECONDS = 3600
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def default_folder(environ: Mapping[str, str]) -> str:
    if chosen := environ.get("SIFTKIT_CACHE_DIR"):
        return chosen
    return user_cache_dir("siftkit", appauthor=False)


def _program_files(folder: str) -> Iterator[tuple[str, int, int]]:
    for item in os.scandir(folder):
        if not item.is_dir():
            yield item.name, item.stat().st_size, item.stat().st_mtime_ns
        elif item.name != "__pycache__":
            yield from _program_files(item.path)


@cache
def program_digest() -> bytes:
    """Identify the installed program. Its version would miss an install from a newer commit."""
    return blake3(msgspec.msgpack.encode([VERSION, sorted(_program_files(_PACKAGE))])).digest()


class Cache(Struct, frozen=True):
    """Stores bytes under keys. A failure to read or write counts as a missing record."""

    folder: str
    program: bytes = msgspec.field(default_factory=program_digest)

    def key(self, *parts: object) -> str:
        """Name the record that depends on these parts."""
        return blake3(
            msgspec.msgpack.encode([self.program, parts], order="deterministic")
        ).hexdigest(20)

    def get(self, key: str) -> bytes | None:
        data = self._read(key)
        if data is not None:
            with suppress(OSError):
                os.utime(self._path(key))  # the least recently used go first
        return data

    def _path(self, key: str) -> str:
        return os.path.join(self.folder, key + _SUFFIX)

    def _read(self, key: str) -> bytes | None:
        try:
            with open(self._path(key), "rb", buffering=0) as file:
                size = min(os.fstat(file.fileno()).st_size, MAX_BYTES)
                check, data = file.read(_CHECK_BYTES), file.read(size)
        except OSError:
            return None
        return data if check == _check(key, data) else None

    def put(self, key: str, data: bytes) -> None:
        with suppress(OSError):
            os.makedirs(self.folder, mode=0o700, exist_ok=True)
            with whole_file(self._path(key), 0o600) as file:
                file.write(_check(key, data) + data)

    def trim(self, limit: int = MAX_BYTES) -> None:
        """Delete what killed runs left, and the oldest records until the rest fit.

        The folder may hold the user's files too, so a record must pass its check to be deleted.
        """
        records = []
        with suppress(OSError), os.scandir(self.folder) as items:
            for item in items:
                with suppress(OSError):
                    if not item.is_file(follow_symlinks=False):
                        continue
                    if record := re.fullmatch(_RECORD, item.name):
                        status = item.stat()
                        size = max(status.st_size, _BLOCK_BYTES)
                        records.append((status.st_mtime, size, record[1]))
                    elif re.fullmatch(partial_names(_RECORD), item.name) and _is_abandoned(item):
                        os.unlink(item)
        for _, size, key in sorted(records, reverse=True):
            if size <= limit:
                limit -= size
            elif self._read(key) is not None:
                limit = 0
                with suppress(OSError):
                    os.unlink(self._path(key))


def _is_abandoned(partial: os.DirEntry[str]) -> bool:
    return time.time() - partial.stat().st_mtime > _LONGEST_WRITE_SECONDS


def _check(key: str, data: bytes) -> bytes:
    return blake3(key.encode()).update(data).digest(_CHECK_BYTES)
