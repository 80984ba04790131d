"""This module puts Codex behind the `Agent` interface."""

from collections.abc import Iterator
from pathlib import Path

from siftkit.agents.agent import Amend, Environ, SettingsEdit, Setup, as_read
from siftkit.agents.codex import setup as config
from siftkit.agents.codex.ancestry import ARCHIVE_FOLDER, SESSION_FOLDER
from siftkit.agents.codex.lines import AGENT, starts_like_codex
from siftkit.agents.codex.peek import CodexPeek
from siftkit.agents.codex.policy import CodexLimit
from siftkit.agents.codex.reader import read_sessions
from siftkit.agents.own_files import is_own_file
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.session.containers import Transcript
from siftkit.session.model import Session
from siftkit.session.peek import Peek
from siftkit.settings.model import Values

_OWN_NAMES = (
    *("*config.toml", "auth.json", ".credentials.json", "hooks.json", "agents*.md", "*.sqlite*"),
    *("history.jsonl", "session_index.jsonl", "models_cache.json", "version.json"),
    *(
        SESSION_FOLDER,
        ARCHIVE_FOLDER,
        "agents",
        "skills",
        "rules",
        "prompts",
        "plugins",
        "memories",
    ),
)


class Codex:
    """Codex compacts when the context reaches one limit, which holds for all its models."""

    name = AGENT
    title = "Codex"
    folder_variable = config.FOLDER_VARIABLE
    peek: Peek = CodexPeek()

    def folders(self, environ: Environ) -> list[Path]:
        return [config.home_folder(environ) / name for name in (SESSION_FOLDER, ARCHIVE_FOLDER)]

    def recognises(self, start: bytes) -> bool:
        return starts_like_codex(start)

    def read(self, transcript: Transcript) -> Iterator[Session]:
        return read_sessions(transcript)

    def owns(self, path: str, environ: Environ) -> bool:
        return is_own_file(path, config.home_folder(environ), config.OWN_FOLDER, _OWN_NAMES)

    def catalogue(self, environ: Environ) -> tuple[Catalogue, list[str]]:
        return Catalogue(), []

    def setup(self, environ: Environ | None, amend: Amend = as_read) -> config.CodexSetup:
        return config.CodexSetup() if environ is None else config.read_setup(environ, amend)

    def policy(self, setup: Setup) -> Values:
        return {"policy": CodexLimit.name, "compact_at": None} | setup.sizes

    def settings_for(self, size: int, setup: Setup) -> SettingsEdit:
        assert isinstance(setup, config.CodexSetup)
        return config.limit_edit(size, setup)
