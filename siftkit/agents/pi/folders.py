"""These functions find the folders and files that Pi and its relatives keep."""

import os
import re
from collections.abc import Iterator
from glob import escape, glob
from pathlib import Path

import orjson

from siftkit.agents.agent import Environ
from siftkit.errors import InputError
from siftkit.session.json_fields import mapping, string
from siftkit.session.jsontext import Json

FOLDER_VARIABLE = "PI_CODING_AGENT_DIR"
# The folders of oh-my-pi and OpenClaw under the user's home, and where their sessions lie.
RELATIVES_SESSIONS = {".omp": "agent/sessions", ".openclaw": "agents/*/sessions"}
RELATIVES_SETTINGS = ("config.yml", "models.yml", "agent.db", "openclaw.json")
_FILES = (
    *("settings.json", "models.json", "models-store.json", "auth.json", "oauth.json"),
    *("trust.json", "mcp.json", "mcp-auth.json", "keybindings.json", "crashes.json"),
    *("SYSTEM.md", "APPEND_SYSTEM.md", "AGENTS.md", "AGENTS.override.md", "CLAUDE.md"),
    *RELATIVES_SETTINGS,
)
_FOLDERS = ("extensions", "skills", "prompts", "themes", "tools", "bin", "npm", "git", "sift")
_HOMES = (".pi", *RELATIVES_SESSIONS)


def agent_folder(environ: Environ) -> Path:
    """Give the folder in which Pi keeps the user's settings."""
    return Path(os.path.expanduser(environ.get(FOLDER_VARIABLE, "").strip() or "~/.pi/agent"))


def session_folder(environ: Environ) -> Path:
    """Give the folder that the variable names, else the settings, else the usual one."""
    chosen = environ.get("PI_CODING_AGENT_SESSION_DIR", "").strip()
    if not chosen:
        files = agent_folder(environ) / "settings.json", Path(".pi", "settings.json")
        chosen = string(merged_settings(*map(read_pi_file, files)).get("sessionDir"))
    return Path(os.path.expanduser(chosen)) if chosen else agent_folder(environ) / "sessions"


def relatives_session_folders() -> list[Path]:
    """List the session folders of oh-my-pi and OpenClaw that exist."""
    home, patterns = Path(os.path.expanduser("~")), map("/".join, RELATIVES_SESSIONS.items())
    return [folder for pattern in patterns for folder in sorted(home.glob(pattern))]


def lies_with_a_relative(path: str) -> bool:
    """Say whether a file is inside the folder of oh-my-pi or OpenClaw."""
    return not RELATIVES_SESSIONS.keys().isdisjoint(os.path.abspath(path).split(os.sep))


def read_pi_file(path: Path) -> Json:
    """Read one of Pi's JSON files, if it is there. It may hold keys, so errors never quote it."""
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


def merged_settings(under: Json, over: Json) -> Json:
    """Lay one file's settings over another's, key by key, as Pi does."""
    return under | {
        key: merged_settings(mapping(under.get(key)), value) if isinstance(value, dict) else value
        for key, value in over.items()
    }


def is_pi_file(path: str, agent: Path) -> bool:
    """Say whether writing there would make or replace one of Pi's files, by whatever link."""
    names = [Path(os.path.abspath(path)), Path(os.path.realpath(path))]
    homes = [each for name in names for each in name.parents if each.name.casefold() in _HOMES]
    projects = [each / ".pi" for each in (Path.cwd(), *Path.cwd().parents)]
    folders = {agent, *projects, *homes, *(home / "agent" for home in homes)}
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
