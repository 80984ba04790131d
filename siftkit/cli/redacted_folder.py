"""Writes redacted sessions into a folder, one file each, replacing only redacted files."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Sequence

from siftkit.cli.destination import opened, same_file, status_of
from siftkit.errors import InputError, SettingError
from siftkit.history.reading import sessions_in
from siftkit.pipe.redacted import is_only_redacted
from siftkit.session.find import STDIN, Source, display_path


def is_folder(target: str) -> bool:
    """Tell whether an output's name stands for a folder, which need not exist yet."""
    return target.endswith(("/", os.sep)) or os.path.isdir(target)


def without_earlier_output(folder: str, paths: Sequence[str], found: list[Source]) -> list[Source]:
    """Return the sources without what an earlier run wrote to a folder that lies among them."""
    if any(same_file(folder, path) for path in paths):
        raise SettingError(f"{display_path(folder)} is an input; choose another folder")
    return [
        each
        for each in found
        if each.named
        or not (same_file(folder, os.path.dirname(each.path)) and _is_redacted(each.path))
    ]


def write_files(folder: str, sessions: Iterable[tuple[str, bytes]], inputs: list[Source]) -> None:
    """Write each session under its name. Those that share a name are numbered."""
    read = {_identity(sys.stdin if each.path == STDIN else each.path) for each in inputs}
    uses: Counter[str] = Counter()
    for name, data in sessions:
        uses[name] += 1
        path = os.path.join(folder, f"{name}~{uses[name]}" if uses[name] > 1 else name) + ".jsonl"
        if os.path.exists(path) and _identity(path) in read:
            raise SettingError(
                f"the output would overwrite the input {display_path(path)}; choose another folder"
            )
        if os.path.lexists(path) and not _is_redacted(path):
            raise SettingError(
                f"the output would overwrite {display_path(path)}, which is not a redacted"
                " session; choose another folder"
            )
        os.makedirs(folder, exist_ok=True)
        with opened(path) as stream:
            stream.write(data)


def _identity(file: object) -> tuple[int, int] | None:
    status = status_of(file)
    return status and (status.st_dev, status.st_ino)


def _is_redacted(path: str) -> bool:
    """Tells whether a file holds only what `redact` wrote, and so was not continued in Pi."""
    try:
        return os.path.isfile(path) and all(
            is_only_redacted(session) for session in sessions_in(Source(path, True, None))
        )
    except InputError:
        return False
