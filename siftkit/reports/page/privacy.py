"""Keeping folders off a page that will be shared. Pi names them after the working directory."""

import re
from collections import Counter
from collections.abc import Iterable

# The folders of an absolute path inside a name, such as the id of a local model.
_FOLDERS = re.compile(r"(?<![\w.<])(?:~|[A-Za-z]:)?[/\\](?:[^/\\<>]+[/\\]+)+")


def without_folders(text: str) -> str:
    return _FOLDERS.sub("…/", text)


def file_names(paths: Iterable[str]) -> list[str]:
    """Either separator counts, as a staged stream may come from another system."""
    return [re.split(r"[/\\]", path)[-1] for path in paths]


def numbered(names: Iterable[str]) -> list[str]:
    """Repeats get a number: sessions can share a file, and files a name."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct
