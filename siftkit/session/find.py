"""This module finds the session files among the paths that it is given."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from siftkit.errors import InputError

STDIN = "-"
_NEVER_SESSIONS = frozenset({".git", "node_modules"})
_ARCHIVE_SUFFIX = r"(?:deleted|reset|bak)\b.*"  # as in ID.jsonl.deleted.TIME.zst
_SIDE_FOLDER = "subagent-artifacts"
_SESSION_NAME = rf"(?i)\.(?:jsonl|ndjson)(?:\.(?:gz|xz|bz2|zip|{_ARCHIVE_SUFFIX}))?\Z|\.zstd?\Z"
_SIDE_FILE_NAME = r"\A\.[_#]|\.trajectory\.jsonl"  # macOS's metadata, Emacs's locks, and traces


class Source(Struct, frozen=True):
    """This is one input. A `named` one was given by the user, not found in a folder."""

    path: str
    named: bool
    size: int | None  # None for a stream, which can be read only once

    @property
    def label(self) -> str:
        return "<stdin>" if self.path == STDIN else display_path(self.path)


def display_path(path: str) -> str:
    """Give a path as valid text, whatever bytes its name holds."""
    return os.fsencode(path).decode(errors="replace")


def is_named_like_a_session(path: str) -> bool:
    """Say whether a file found in a folder should be a session, to judge by its name."""
    folder, name = os.path.split(path)
    is_side_file = re.search(_SIDE_FILE_NAME, name) or os.path.basename(folder) == _SIDE_FOLDER
    return bool(re.search(_SESSION_NAME, name)) and not is_side_file


def holds_sessions(folder: Path) -> bool:
    """Say whether any file under a folder is named like JSON lines."""
    return any(".jsonl" in os.path.basename(file) for file in _files_under(str(folder)))


def find_sources(paths: Iterable[str]) -> list[Source]:
    """List each file once, in the order given. Folders are searched in the order of names."""
    found: dict[object, Source] = {}
    for path in paths:
        if path == STDIN:
            found[STDIN] = Source(STDIN, True, None)
            continue
        if not os.path.exists(path):
            raise InputError(f"{display_path(path)}: no such file or folder")
        named = not os.path.isdir(path)
        for file in [path] if named else _files_under(path):
            if os.path.isfile(file):
                status = os.stat(file)
                identity = (status.st_dev, status.st_ino) if status.st_ino else file
                if named or identity not in found:
                    found[identity] = Source(file, named, status.st_size)
            elif named or os.path.isdir(file) or _is_lost_session(file):
                # A pipe, a folder that cannot be listed, or a link that leads nowhere.
                found[file] = Source(file, named, None)
    return list(found.values())


def _is_lost_session(file: str) -> bool:
    return is_named_like_a_session(file) and not os.path.exists(file)


def _files_under(top: str) -> Iterator[str]:
    visited = set()
    errors: list[OSError] = []
    for folder, subfolders, files in os.walk(top, onerror=errors.append, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(set(subfolders) - _NEVER_SESSIONS)
        yield from (os.path.join(folder, name) for name in sorted(files))
    yield from (error.filename for error in errors)
