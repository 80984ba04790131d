"""Keys, markers, and the folders in which originals wait to be retrieved."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from siftkit.sift.strings import trim_like_javascript, well_formed

STASH_LIFETIME_SECONDS = 1800
ASSUMED_ROOT = "/home/user/.pi/agent/sift"

_KEY = "[0-9a-fA-F]{24}"
MARKER = re.compile(f"<<stash:({_KEY})>>")
_LONGEST_FILE_NAME = 255


class StashError(Exception):
    """The stash cannot do what was asked. The message is written for the user."""


class MalformedKey(StashError):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text

    def __str__(self) -> str:
        return f"{self.text!r} is not a stash key: expected 24 hex digits, bare or as <<stash:KEY>>"


class UnknownKey(StashError):
    def __init__(self, key: str, root: Path) -> None:
        super().__init__(key, root)
        self.key = key
        self.root = root

    def __str__(self) -> str:
        return f"nothing is stashed under the key {self.key} in {self.root}"


class ExpiredKey(StashError):
    def __init__(self, path: Path, age_seconds: float) -> None:
        super().__init__(path, age_seconds)
        self.path = path
        self.age_seconds = age_seconds

    def __str__(self) -> str:
        return (
            f"the key {self.path.name} has expired: it was stored {self.age_seconds // 60:,.0f} "
            f"minutes ago and sift keeps originals for {STASH_LIFETIME_SECONDS // 60}. "
            f"The file is still at {self.path}"
        )


def stash_key(text: str) -> str:
    from blake3 import blake3  # Commands that only read markers should not pay for this import.

    return blake3(well_formed(text).encode()).hexdigest(12)


def marker(key: str) -> str:
    return f"<<stash:{key}>>"


def parse_key(text: str) -> str:
    """The key, in lower case, of a bare key or a whole marker."""
    trimmed = trim_like_javascript(text)
    found = MARKER.fullmatch(trimmed) or MARKER.fullmatch(marker(trimmed))
    if not found:
        raise MalformedKey(text)
    return found[1].lower()


def assumed_folder(session_id: str) -> str:
    """The folder that omission notices name when nothing is really stored."""
    return f"{ASSUMED_ROOT}/{_folder_name(session_id)}"


def session_folder(root: Path, session_id: str) -> Path:
    """The session's folder under `root`: absolute, with links resolved. It need not exist."""
    real_root = _real_path(root)
    folder = real_root / _folder_name(session_id)
    real_folder = _real_path(folder)
    if not real_folder.is_relative_to(real_root):
        raise StashError(f"{folder} is a link that leads out of the stash folder")
    return real_folder


def store(folder: Path, entries: Mapping[str, str]) -> None:
    """Write each original under its key, for the owner's eyes only. Storing again renews it."""
    if not entries:
        return
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    for key, original in entries.items():
        _write_whole(folder / parse_key(key), well_formed(original).encode())


def fetch(root: Path, key: str, now: float) -> str:
    """The freshest original under `key`, in `root` itself or a session folder directly below."""
    key = parse_key(key)
    copies = [(path.stat().st_mtime, path) for path in _copies(_real_path(root), key)]
    if not copies:
        raise UnknownKey(key, root)
    stored_at, path = max(copies)
    if now - stored_at > STASH_LIFETIME_SECONDS:
        raise ExpiredKey(path, now - stored_at)
    return path.read_bytes().decode(errors="replace")


def _folder_name(session_id: str) -> str:
    name = re.sub(r"[^A-Za-z0-9._-]", _escape, well_formed(trim_like_javascript(session_id)))
    # The extension has no rule for the names below, which no file system takes as a new folder.
    if not name.strip("."):
        name = re.sub(r"\.", _escape, name) or "_"
    if len(name) > _LONGEST_FILE_NAME:
        return f"{name[:64]}-{stash_key(name)}"
    return name


def _escape(character: re.Match[str]) -> str:
    return f"_{character[0].encode().hex()}_"


def _real_path(path: Path) -> Path:
    # Path.resolve() raises on a loop of links in some Python versions.
    return Path(os.path.realpath(path))


def _write_whole(path: Path, content: bytes) -> None:
    import tempfile  # Slow to import, and only needed to store.

    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise


def _copies(root: Path, key: str) -> Iterator[Path]:
    if not root.is_dir():
        return
    for folder in (root, *root.iterdir()):
        # Unlike Path.is_file(), this is false for a folder that may not be entered.
        if os.path.isfile(folder / key) and _real_path(folder / key).is_relative_to(root):
            yield folder / key
