"""The record of each write lets it be taken back, and lets `tune` say what it saved.

This is a stored format. It holds only the changed keys, since settings files hold secrets.
"""

import os
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct
from platformdirs import user_state_dir

from siftkit.advice.writing.files import replace_file
from siftkit.errors import InputError

VERSION = 1


class ChangedKey(Struct, frozen=True, omit_defaults=True):
    """This is one key with its new value, and its old value unless it was absent."""

    key: Annotated[tuple[str, ...], Meta(min_length=1)]
    new: Any
    old: Any = UNSET
    # How much was absent: 1 for the key alone, 2 with the object around it, and so on to the file.
    absent_levels: int = 0


class RecordedWrite(Struct, frozen=True):
    """This is what one `tune --write` changed in one file."""

    time: Annotated[datetime, Meta(tz=True)]
    file: str
    keys: list[ChangedKey]


class _RecordVersion(Struct):
    siftkit_changes: int


class _StoredRecord(_RecordVersion):
    writes: list[RecordedWrite]


def record_file() -> str:
    return os.path.join(user_state_dir("siftkit", appauthor=False), "changes.json")


def read_record() -> list[RecordedWrite]:
    """List the writes that have not been taken back, the oldest first."""
    path = record_file()
    try:
        data = Path(path).read_bytes()
        if msgspec.json.decode(data, type=_RecordVersion).siftkit_changes > VERSION:
            raise InputError(f"{path} was written by a newer siftkit; upgrade to read it")
        return msgspec.json.decode(data, type=_StoredRecord).writes
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (msgspec.MsgspecError, UnicodeError, RecursionError, OSError):
        raise InputError(f"{path}, the record of tune --write, is damaged; move it away") from None


def save_record(writes: list[RecordedWrite]) -> None:
    data = msgspec.json.encode(_StoredRecord(VERSION, writes))
    replace_file(record_file(), msgspec.json.format(data) + b"\n")
