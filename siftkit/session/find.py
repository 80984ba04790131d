"""Where sessions are: Pi's folders, and the files that the user names."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import orjson
from msgspec import Struct

from siftkit.errors import InputError
from siftkit.session.dialects import RELATIVES_SESSIONS
from siftkit.session.entries import mapping, string
from siftkit.session.jsontext import Json

STDIN = "-"
_NEVER_SESSIONS = frozenset({".git", "node_modules"})
_ARCHIVE_SUFFIX = r"(?:deleted|reset|bak)\b.*"  # as in ID.jsonl.deleted.TIME.zst
_SIDE_FOLDER = "subagent-artifacts"
_SESSION_NAME = rf"(?i)\.(?:jsonl|ndjson)(?:\.(?:gz|xz|bz2|zip|{_ARCHIVE_SUFFIX}))?\Z|\.zstd?\Z"
_SIDE_FILE_NAME = r"\A\.[_#]|\.trajectory\.jsonl"  # macOS's metadata, Emacs's locks, and traces


class Source(Struct, frozen=True):
    """One input. A `named` one was given by the user, not found in a folder."""

    path: str
    named: bool
    size: int | None  # None for a stream, which can be read only once

    @property
    def label(self) -> str:
        return "<stdin>" if self.path == STDIN else display_path(self.path)


def display_path(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def is_named_like_a_session(path: str) -> bool:
    folder, name = os.path.split(path)
    is_side_file = re.search(_SIDE_FILE_NAME, name) or os.path.basename(folder) == _SIDE_FOLDER
    return bool(re.search(_SESSION_NAME, name)) and not is_side_file


def agent_folder(environ: Mapping[str, str]) -> Path:
    return Path(os.path.expanduser(environ.get("PI_CODING_AGENT_DIR", "").strip() or "~/.pi/agent"))


def read_pi_file(path: Path) -> Json:
    """One of Pi's JSON files, or nothing if absent or empty. It holds keys: never quote it."""
    try:
        text = path.read_text("utf-8-sig", "replace")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    try:
        return mapping(orjson.loads(text or "{}"))
    except orjson.JSONDecodeError as error:
        if path.name != "models.json":  # the one file in which Pi allows more than JSON
            raise InputError(f"{path}: not valid JSON at line {error.lineno}") from None
    return _with_comments(path, text)


def _with_comments(path: Path, text: str) -> Json:
    import rapidjson

    mode = rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS
    try:
        return mapping(rapidjson.loads(text, parse_mode=mode))
    except (ValueError, RecursionError) as error:
        offset = re.search(r"offset (\d+)", str(error))
        line = text.encode().count(b"\n", 0, int(offset[1]) if offset else 0) + 1
        raise InputError(f"{path}: not valid JSON at line {line}") from None


def pi_settings(environ: Mapping[str, str]) -> Json:
    """Pi's settings here: the project's over the user's."""
    user = read_pi_file(agent_folder(environ) / "settings.json")
    return merged_settings(user, read_pi_file(Path(".pi", "settings.json")))


def merged_settings(under: Json, over: Json) -> Json:
    return under | {
        key: merged_settings(mapping(under.get(key)), value) if isinstance(value, dict) else value
        for key, value in over.items()
    }


def session_folder(environ: Mapping[str, str]) -> Path:
    chosen = environ.get("PI_CODING_AGENT_SESSION_DIR", "").strip()
    chosen = chosen or string(pi_settings(environ).get("sessionDir"))
    return Path(os.path.expanduser(chosen)) if chosen else agent_folder(environ) / "sessions"


def relatives_instead_of(pi_sessions: Path) -> list[str]:
    """The session folders of oh-my-pi and OpenClaw, if Pi's own holds no session."""
    if _holds_sessions(pi_sessions):
        return []
    home = Path(os.path.expanduser("~"))
    patterns = map("/".join, RELATIVES_SESSIONS.items())
    folders = [folder for pattern in patterns for folder in sorted(home.glob(pattern))]
    return [str(folder) for folder in folders if _holds_sessions(folder)]


def _holds_sessions(folder: Path) -> bool:
    return any(".jsonl" in os.path.basename(file) for file in _files_under(str(folder)))


def find_sources(paths: Iterable[str]) -> list[Source]:
    """The inputs in the order given, folders searched in name order, each file once."""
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
