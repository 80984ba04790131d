"""This tells whether a path is one of an agent's own files, which siftkit must not write over."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path


def is_own_file(path: str, home: Path, folder_name: str, patterns: Sequence[str]) -> bool:
    """Say whether a path lies at or under one of these names in a folder of the agent's.

    Such a folder is its `home`, or any with `folder_name`. Links are followed both ways.
    """

    def is_own(file: Path) -> bool:
        return any(fnmatchcase(file.name.casefold(), pattern) for pattern in patterns)

    names = {Path(os.path.abspath(path)), Path(os.path.realpath(path))}
    places = [each for name in names for each in (name, *name.parents)]
    linked = [each for each in home.glob("*") if is_own(each)]
    return any(
        (
            is_own(place)
            and (place.parent.name.casefold() == folder_name or _is_same(place.parent, home))
        )
        or any(_is_same(place, each) for each in linked)
        for place in places
    )


def _is_same(one: Path, other: Path) -> bool:
    return os.path.exists(one) and os.path.exists(other) and os.path.samefile(one, other)
