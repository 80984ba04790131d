"""Knowing a file's content by its hash, and not hashing again a file that has not changed."""

import os
import time
from collections.abc import Iterable

import msgspec
from blake3 import blake3
from msgspec import Struct

from siftkit.history.cache import Cache

# File systems keep times to as much as 2 s, so a second change that soon may leave no mark.
SETTLING_SECONDS = 3
# On Windows ctime is the time of creation, and a program can set mtime back.
_CHANGES_LEAVE_A_MARK = os.name == "posix"

State = tuple[int, int, int, int, int]


class Content(Struct, frozen=True, array_like=True, gc=False):
    state: State
    digest: bytes
    had_settled: bool  # so any later change gives another state

    @property
    def size(self) -> int:
        return self.state[2]


def state_of(path: str) -> State:
    status = os.stat(path)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def content_of(path: str) -> Content:
    now, state = time.time_ns(), state_of(path)
    had_settled = now - max(state[-2:]) > SETTLING_SECONDS * 10**9
    return Content(state, digest_of(path, state[2]), had_settled and _CHANGES_LEAVE_A_MARK)


def digest_of(path: str, size: int) -> bytes:
    """Of the file's first bytes."""
    hasher, buffer = blake3(), memoryview(bytearray(2**18))
    with open(path, "rb", buffering=0) as file:
        while size and (count := file.readinto(buffer[:size])):
            hasher.update(buffer[:count])
            size -= count
    return hasher.digest()


class Contents:
    """What the last run over these inputs hashed. It knows files by number, not by name."""

    def __init__(self, cache: Cache, inputs: list[str]) -> None:
        self._cache = cache
        self._key = cache.key("contents", [os.fsencode(os.path.abspath(each)) for each in inputs])
        self._stored = cache.get(self._key) or b"\x90"
        found = msgspec.msgpack.decode(self._stored, type=list[Content])
        self._by_state = {each.state: each for each in found}
        self._present: set[State] = set()

    def get(self, path: str) -> Content | None:
        try:
            state = state_of(path)
        except OSError:  # reading it will say why
            return None
        self._present.add(state)
        return self._by_state.get(state)

    def save(self, contents: Iterable[Content]) -> None:
        self._by_state |= {each.state: each for each in contents if each.had_settled}
        data = msgspec.msgpack.encode(
            [c for c in self._by_state.values() if c.state in self._present]
        )
        if data != self._stored:
            self._cache.put(self._key, data)
            self._stored = data
