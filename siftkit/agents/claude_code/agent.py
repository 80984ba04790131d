"""This module puts Claude Code behind the `Agent` interface."""

import os
from collections.abc import Iterator
from pathlib import Path

from siftkit.agents.agent import Amend, Environ, SettingsEdit, Setup, as_read
from siftkit.agents.claude_code import setup as config
from siftkit.agents.claude_code.lines import starts_like_claude_code
from siftkit.agents.claude_code.peek import ClaudeCodePeek
from siftkit.agents.claude_code.policy import ClaudeCodeWindow
from siftkit.agents.claude_code.reader import read_sessions
from siftkit.agents.claude_code.rules import AGENT
from siftkit.agents.own_files import is_own_file
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.session.containers import Transcript
from siftkit.session.model import Session
from siftkit.session.peek import Peek
from siftkit.settings.model import Values

_SESSION_FOLDER = "projects"
_OWN_NAMES = (
    *("settings*.json", ".credentials.json", ".claude.json", "claude*.md", "keybindings.json"),
    *(_SESSION_FOLDER, "history.jsonl", "file-history", "plans", "todos", "tasks"),
    *("agents", "commands", "hooks", "output-styles", "plugins", "rules", "skills"),
)


class ClaudeCode:
    """Claude Code compacts a fixed distance below a window that the user may set."""

    name = AGENT
    title = "Claude Code"
    folder_variable = config.FOLDER_VARIABLE
    peek: Peek = ClaudeCodePeek()

    def folders(self, environ: Environ) -> list[Path]:
        homes = [config.home_folder(environ)]
        if not environ.get(config.FOLDER_VARIABLE, "").strip():
            homes.append(Path(environ.get("XDG_CONFIG_HOME") or "~/.config", "claude").expanduser())
        return [home / _SESSION_FOLDER for home in homes]

    def recognises(self, start: bytes) -> bool:
        return starts_like_claude_code(start)

    def read(self, transcript: Transcript) -> Iterator[Session]:
        return read_sessions(transcript)

    def owns(self, path: str, environ: Environ) -> bool:
        return os.path.basename(path).casefold() == ".claude.json" or any(
            is_own_file(path, folder.parent, config.OWN_FOLDER, _OWN_NAMES)
            for folder in self.folders(environ)
        )

    def catalogue(self, environ: Environ) -> tuple[Catalogue, list[str]]:
        return Catalogue(), []

    def setup(self, environ: Environ | None, amend: Amend = as_read) -> config.ClaudeCodeSetup:
        return config.ClaudeCodeSetup() if environ is None else config.read_setup(environ, amend)

    def policy(self, setup: Setup) -> Values:
        assert isinstance(setup, config.ClaudeCodeSetup)
        name = ClaudeCodeWindow.name if setup.compacts else "none"
        return {"policy": name, "compact_at": None} | setup.sizes

    def settings_for(self, size: int, setup: Setup) -> SettingsEdit:
        assert isinstance(setup, config.ClaudeCodeSetup)
        return config.window_edit(size, setup)
