"""Identifies a file's content by its hash, without hashing again a file that has not changed."""

import os
import time
from collections.abc import Iterable

from blake3 import blake3
from msgspec import Struct, msgpack

from siftkit.agents.known import AGENTS
from siftkit.agents.pi.folders import lies_with_a_relative
from siftkit.history.cache import Cache

# File systems keep times to as much as 2 s, so a second change that soon may leave no mark.
SETTLING_SECONDS = 3
# On Windows ctime is the time of creation, and a program can set mtime back.
_CHANGES_LEAVE_A_MARK = os.name == "posix"

FileState = tuple[int, int, int, int, int]  # device, inode, size, mtime and ctime


def files_read_for(path: str) -> list[str]:
    """List the files whose content decides what is read from this one, itself included.

    Every cached record of a session depends on all of them, so a reader that opens a second file
    must have it listed here.
    """
    return [path, *(file for each in AGENTS.values() for file in each.peek.files_read_with(path))]


class FileHash(Struct, frozen=True, array_like=True, gc=False):
    state: FileState
    digest: bytes
    had_settled: bool  # so any later change gives another state


class FileVersion(Struct, frozen=True):
    """Identifies all that the sessions of one input were read from."""

    hashes: list[FileHash]  # one for each of `files_read_for`
    with_a_relative: bool  # the folder can decide how a file is read

    @property
    def identity(self) -> object:
        """Return the part that goes into cache keys, which is the same for a copy of the file."""
        return [each.digest for each in self.hashes], self.with_a_relative

    def is_current(self, path: str) -> bool:
        return _states(path) == [each.state for each in self.hashes]


def version_of(path: str) -> FileVersion:
    """Hash an input, and the files that are read with it."""
    return FileVersion(list(map(_hash, files_read_for(path))), lies_with_a_relative(path))


def digest_of(path: str) -> bytes:
    hasher = blake3()  # not through hashlib, which would load OpenSSL at every start
    with open(path, "rb", buffering=0) as file:
        while data := file.read(2**18):
            hasher.update(data)
    return hasher.digest()


def _hash(path: str) -> FileHash:
    now, state = time.time_ns(), _state(path)
    had_settled = now - max(state[-2:]) > SETTLING_SECONDS * 10**9
    return FileHash(state, digest_of(path), had_settled and _CHANGES_LEAVE_A_MARK)


def _state(path: str) -> FileState:
    status = os.stat(path)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _states(path: str) -> list[FileState] | None:
    try:
        return list(map(_state, files_read_for(path)))
    except OSError:  # reading it will say why
        return None


class StoredHashes:
    """Remembers the hashes of the last run over these inputs. It stores no file's name."""

    def __init__(self, cache: Cache, inputs: list[str]) -> None:
        self._cache = cache
        self._key = cache.key("hashes", [os.fsencode(os.path.abspath(each)) for each in inputs])
        self._stored = cache.get(self._key) or msgpack.encode([])
        found = msgpack.decode(self._stored, type=list[FileHash])
        self._by_state = {each.state: each for each in found}
        self._present: set[FileState] = set()

    def version_of(self, path: str) -> FileVersion | None:
        """Return an input's version, if none of its files has changed since it was hashed."""
        states = _states(path) or []
        self._present.update(states)
        if not states or not all(state in self._by_state for state in states):
            return None
        return FileVersion([self._by_state[state] for state in states], lies_with_a_relative(path))

    def save(self, versions: Iterable[FileVersion]) -> None:
        """Add these hashes, and forget those of files that have changed or gone."""
        hashes = (each for version in versions for each in version.hashes)
        self._by_state |= {each.state: each for each in hashes if each.had_settled}
        present = [each for state, each in self._by_state.items() if state in self._present]
        if (data := msgpack.encode(present)) != self._stored:
            self._cache.put(self._key, data)
            self._stored = data
