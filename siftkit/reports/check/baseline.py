"""The baseline file of `siftkit check`: a few figures for each session, and no transcript text."""

import os
from collections import Counter
from pathlib import Path, PurePath
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from siftkit.errors import InputError
from siftkit.session.find import display_path

FORMAT_VERSION = 1
# Each measure, and whether more of it is worse.
MEASURES = {
    "cost": True,
    "context_tokens": True,
    "compactions": True,
    "cache_hit_percent": False,
    "cache_miss_cost": True,
    "tool_result_tokens": True,
}
DIGITS = 6

Figures = dict[str, dict[str, float]]


class _Versioned(Struct):
    siftkit_baseline: Annotated[int, Meta(ge=1)]


class _Baseline(_Versioned):
    sessions: Figures


def encode(figures: Figures) -> bytes:
    data = msgspec.json.encode(_Baseline(FORMAT_VERSION, figures), order="deterministic")
    return msgspec.json.format(data) + b"\n"


def load(path: str) -> Figures:
    try:
        text = Path(path).read_text("utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).siftkit_baseline
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path}: a newer siftkit wrote this baseline (format {version}); upgrade to read"
                " it"
            )
        return msgspec.json.decode(text, type=_Baseline).sessions
    except FileNotFoundError:
        raise InputError(f"{path}: no such baseline; --write-baseline makes one") from None
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"{path}: not a siftkit baseline ({error})") from None


def matched(names: list[str], before: Figures) -> Figures:
    """Return the baseline under these names, where it has a session by a longer or shorter path."""

    def alike(name: str, others: set[str]) -> list[str]:
        return [
            other for other in others if name.endswith(f"/{other}") or other.endswith(f"/{name}")
        ]

    new, missing = set(names) - before.keys(), before.keys() - set(names)
    renamed = {}
    for old in missing:
        if len(found := alike(old, new)) == 1 and alike(found[0], missing) == [old]:
            renamed[old] = found[0]
    return {renamed.get(name, name): figures for name, figures in before.items()}


def session_names(files: list[str], inputs: list[str]) -> list[str]:
    """Return each file's path within the folder that was named, so that a checkout can move."""
    folders = [os.path.join(display_path(path), "") for path in inputs if os.path.isdir(path)]
    short = [
        next(
            (file.removeprefix(folder) for folder in folders if file.startswith(folder)),
            os.path.basename(file),
        )
        for file in files
    ]
    owners = Counter(name for name, _ in set(zip(short, files, strict=True)))
    names, seen = [], Counter[str]()
    for name, file in zip(short, files, strict=True):
        name = PurePath(name if owners[name] == 1 else file).as_posix()
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return names
