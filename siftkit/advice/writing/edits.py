"""These functions make an edit of settings, and take edits back. The record always comes first."""

import os
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct

from siftkit.advice.writing.files import SettingsFile, locked
from siftkit.advice.writing.json_text import KeyPath
from siftkit.advice.writing.record import (
    ChangedKey,
    RecordedWrite,
    read_record,
    record_file,
    save_record,
)
from siftkit.agents.agent import SettingsEdit
from siftkit.errors import InputError
from siftkit.session.jsontext import Json


class UndoneWrite(Struct, frozen=True):
    """This says which keys of a write were restored, and which the user has changed since."""

    file: str
    restored: list[ChangedKey]
    left_alone: list[ChangedKey]


def value_at(values: Json, key: KeyPath) -> Any:
    """Give the value of a nested key, or UNSET."""
    found: Any = values
    for name in key:
        found = found.get(name, UNSET) if isinstance(found, dict) else UNSET
    return found


def write_all(wanted: Iterable[SettingsEdit]) -> list[RecordedWrite]:
    """Make every edit. If one is refused, those before it are taken back."""
    made: list[RecordedWrite] = []
    try:
        for edit in wanted:
            made.append(write(edit))
    except (InputError, OSError):
        if made:
            undo(made.__contains__)
        raise
    return made


def write(edit: SettingsEdit) -> RecordedWrite:
    """Merge the keys into the file. A kill at any moment leaves it whole, and able to be undone."""
    path = os.path.abspath(edit.file)
    with locked(record_file()), locked(path):
        earlier, file = read_record(), SettingsFile(path)
        file.check_writable()
        keys = list(_changed_keys(file, edit.keys, ()))
        for each in keys:
            file.set(each.key, each.new)
        made = RecordedWrite(datetime.now(UTC), path, keys)
        save_record([*earlier, made])
        try:
            file.save()
        except OSError:
            save_record(earlier)
            raise
    return made


def _changed_keys(file: SettingsFile, wanted: Json, above: KeyPath) -> Iterator[ChangedKey]:
    values = file.values
    for name, new in wanted.items():
        key = (*above, name)
        old = value_at(values, key)
        if isinstance(new, dict) and (old is UNSET or isinstance(old, dict)):
            yield from _changed_keys(file, new, key)
        elif isinstance(new, dict) and old is not None:
            raise InputError(f"{file.path}: {'.'.join(key)} is not an object; it was left alone")
        elif old != new:
            absent = sum(value_at(values, key[:end]) is UNSET for end in range(len(key) + 1))
            yield ChangedKey(key, new, old, absent + (not file.exists))


def undo(is_wanted: Callable[[RecordedWrite], bool]) -> list[UndoneWrite]:
    """Take back the wanted writes, the newest first. Each leaves the record once it is undone."""
    with locked(record_file()):
        writes, undone = read_record(), []
        for each in [each for each in reversed(writes) if is_wanted(each)]:
            undone.append(_undo_one(each))
            writes.remove(each)
            save_record(writes)
    return undone


def _undo_one(made: RecordedWrite) -> UndoneWrite:
    if not os.path.exists(made.file):
        return UndoneWrite(made.file, [], [each for each in made.keys if each.old is not UNSET])
    with locked(made.file):
        file = SettingsFile(made.file)
        file.check_writable()
        now = [(each, value_at(file.values, each.key)) for each in made.keys]
        restored = [each for each, value in now if value == each.new]
        for each in restored:
            _restore(file, each)
        if file.is_blank and any(each.absent_levels > len(each.key) for each in restored):
            os.unlink(os.path.realpath(made.file))
        elif restored:
            file.save()
    left = [each for each, value in now if value not in (each.new, each.old)]
    return UndoneWrite(made.file, restored, left)


def _restore(file: SettingsFile, changed: ChangedKey) -> None:
    if changed.old is not UNSET:
        file.set(changed.key, changed.old)
        return
    file.remove(changed.key)
    for level in range(1, min(changed.absent_levels, len(changed.key))):
        if value_at(file.values, changed.key[:-level]) == {}:
            file.remove(changed.key[:-level])


def as_before(writes: list[RecordedWrite], path: Path, values: Json) -> Json:
    """Give a file's settings as they would be without these writes. Nothing is changed."""
    before = deepcopy(values)
    for made in reversed(writes):
        for each in made.keys if made.file == os.path.abspath(path) else ():
            if value_at(before, each.key) == each.new:
                holder = value_at(before, each.key[:-1])
                del holder[each.key[-1]]
                holder.update({} if each.old is UNSET else {each.key[-1]: each.old})
    return before
