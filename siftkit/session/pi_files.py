"""The files that Pi itself keeps, in its folder and in a project's `.pi`."""

import os
from collections.abc import Iterable, Iterator
from glob import escape, glob
from pathlib import Path

from siftkit.session.dialects import RELATIVES_SESSIONS, RELATIVES_SETTINGS

_FILES = (
    *("settings.json", "models.json", "models-store.json", "auth.json", "oauth.json"),
    *("trust.json", "mcp.json", "mcp-auth.json", "keybindings.json", "crashes.json"),
    *("SYSTEM.md", "APPEND_SYSTEM.md", "AGENTS.md", "AGENTS.override.md", "CLAUDE.md"),
    *RELATIVES_SETTINGS,
)
_FOLDERS = ("extensions", "skills", "prompts", "themes", "tools", "bin", "npm", "git", "sift")
_HOMES = (".pi", *RELATIVES_SESSIONS)


def is_pi_file(path: str, agent_folders: Iterable[Path]) -> bool:
    """Whether writing there would make or replace one of them, by whatever link."""
    names = [Path(os.path.abspath(path)), Path(os.path.realpath(path))]
    homes = [each for name in names for each in name.parents if each.name.casefold() in _HOMES]
    projects = [each / ".pi" for each in (Path.cwd(), *Path.cwd().parents)]
    folders = {*agent_folders, *projects, *homes, *(home / "agent" for home in homes)}
    real = _comparable(path)
    return any(
        real.is_relative_to(_comparable(own))
        or (os.path.exists(own) and os.path.exists(path) and os.path.samefile(own, path))
        for folder in folders
        for own in _own(folder)
    )


def _own(folder: Path) -> Iterator[str]:
    yield from (os.path.join(folder, name) for name in (*_FILES, *_FOLDERS))
    for name in ("extensions", "prompts", "themes"):  # often links to where their author works
        yield from filter(os.path.isfile, glob(os.path.join(escape(str(folder)), name, "*")))


def _comparable(path: str) -> Path:
    """Letter case makes no difference on the usual disks of macOS and Windows."""
    return Path(os.path.realpath(path).casefold())
