"""A settings file is read, changed key by key, and replaced whole under the agent's own lock."""

import json
import os
import re
import stat
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import tomlkit

from siftkit.advice.writing import json_text
from siftkit.advice.writing.json_text import KeyPath
from siftkit.errors import InputError
from siftkit.session.jsontext import Json
from siftkit.session.write import whole_file

_BYTE_ORDER_MARK = "\ufeff"
_STALE_LOCK_SECONDS = 10  # as in proper-lockfile, whose holders renew a lock every 5
_WAIT_SECONDS = 2
# An editor heeds a line such as "#:schema" only above the first key.
_EDITOR_DIRECTIVES = re.compile(r"(?:[ \t\r]*(?:#.*)?\n)*#:.*\n")


class SettingsFile:
    """This is the text of a JSON or TOML file. It may hold secrets, so errors never quote it."""

    def __init__(self, path: str) -> None:
        self.path, self._is_toml = path, path.endswith(".toml")
        try:
            self.exists = os.path.exists(path)
            text = Path(path).read_bytes().decode() if self.exists else ""
            self._mark = _BYTE_ORDER_MARK * text.startswith(_BYTE_ORDER_MARK)
            text = text.removeprefix(_BYTE_ORDER_MARK)
            self._text = text if self._is_toml or text.strip() else "{}\n"
            is_readable = isinstance(self.values, dict)
        except (ValueError, RecursionError):
            is_readable = False
        if not is_readable:
            kind = "TOML" if self._is_toml else "a JSON object"
            raise InputError(f"{path} is not {kind} in UTF-8, so it was left alone")

    @property
    def values(self) -> Json:
        found: Json = (tomllib.loads if self._is_toml else json.loads)(self._text)
        return found

    def set(self, key: KeyPath, value: object) -> None:
        """Set a key. In TOML that is a key at the top, which goes above every table."""
        if not self._is_toml:
            self._text = json_text.with_value(self._text, key, value)
        elif key[0] in self.values:
            with self._keys_above_the_tables() as document:
                document[key[0]] = value
        else:
            line_end = "\r\n" if "\r\n" in self._text else "\n"
            line = tomlkit.dumps({key[0]: value}).replace("\n", line_end)
            at = found.end() if (found := _EDITOR_DIRECTIVES.match(self._text)) else 0
            self._text = self._text[:at] + line + self._text[at:]

    def remove(self, key: KeyPath) -> None:
        if self._is_toml:
            with self._keys_above_the_tables() as document:
                del document[key[0]]
        else:
            self._text = json_text.without_key(self._text, key)

    @contextmanager
    def _keys_above_the_tables(self) -> Iterator[tomlkit.TOMLDocument]:
        """Edit only that part, since tomlkit would regroup the tables."""
        end = len(self._text)
        for bracket in re.finditer(r"^[ \t]*\[", self._text, re.MULTILINE):
            with suppress(tomllib.TOMLDecodeError):  # the bracket is inside a value
                tomllib.loads(self._text[: bracket.start()])
                end = bracket.start()
                break
        document = tomlkit.parse(self._text[:end])
        yield document
        self._text = document.as_string() + self._text[end:]

    @property
    def is_blank(self) -> bool:
        return self._text.strip() in ("", "{}")

    def check_writable(self) -> None:
        """Refuse a file that its owner made read-only, which replacing it would get round."""
        if self.exists and not os.stat(self.path).st_mode & stat.S_IWUSR:
            raise InputError(f"{self.path} is read-only, so it was left alone")

    def save(self) -> None:
        replace_file(self.path, (self._mark + self._text).encode())


def replace_file(path: str, data: bytes) -> None:
    """Write a file whole or not at all, through any links, with the permissions that it had."""
    before = os.stat(path) if os.path.exists(path) else None
    with whole_file(path, 0o600) as file:
        file.write(data)
        file.flush()
        if before and os.name == "posix":
            with suppress(PermissionError):  # only root may give a file away
                os.fchown(file.fileno(), before.st_uid, before.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(before.st_mode))
        os.fsync(file.fileno())


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Hold the lock that Pi takes: a folder beside the file's name, with no link resolved."""
    lock, deadline = f"{path}.lock", time.monotonic() + _WAIT_SECONDS
    os.makedirs(os.path.dirname(lock), exist_ok=True)
    while True:
        with suppress(FileExistsError):
            os.mkdir(lock)
            break
        with suppress(FileNotFoundError):
            if time.time() - os.stat(lock).st_mtime > _STALE_LOCK_SECONDS:
                os.rmdir(lock)
        if time.monotonic() > deadline:
            raise InputError(f"another program has locked {path}; try again in a moment")
        time.sleep(0.02)
    try:
        yield
    finally:
        with suppress(OSError):
            os.rmdir(lock)
