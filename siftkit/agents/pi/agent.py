"""This module puts Pi behind the `Agent` interface."""

from collections.abc import Iterator
from pathlib import Path

from siftkit.agents.agent import Amend, Environ, SettingsEdit, Setup, as_read
from siftkit.agents.pi import folders
from siftkit.agents.pi.edits import settings_edit
from siftkit.agents.pi.models import user_catalogue
from siftkit.agents.pi.peek import PiPeek
from siftkit.agents.pi.reader import read_sessions, starts_like_pi
from siftkit.agents.pi.records import AGENT
from siftkit.agents.pi.setup import PiSetup, read_setup
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.engine.ledger.windows import DEFAULT_RESERVE
from siftkit.session.containers import Transcript
from siftkit.session.model import Session
from siftkit.session.peek import Peek
from siftkit.settings.model import Values


class Pi:
    """Pi compacts when the context comes within a reserve of the model's window."""

    name = AGENT
    title = "Pi"
    folder_variable = folders.FOLDER_VARIABLE
    peek: Peek = PiPeek()

    def folders(self, environ: Environ) -> list[Path]:
        return [folders.session_folder(environ), *folders.relatives_session_folders()]

    def recognises(self, start: bytes) -> bool:
        return starts_like_pi(start)

    def read(self, transcript: Transcript) -> Iterator[Session]:
        return read_sessions(transcript)

    def owns(self, path: str, environ: Environ) -> bool:
        return folders.is_pi_file(path, folders.agent_folder(environ))

    def catalogue(self, environ: Environ) -> tuple[Catalogue, list[str]]:
        return user_catalogue(folders.agent_folder(environ))

    def setup(self, environ: Environ | None, amend: Amend = as_read) -> PiSetup:
        return PiSetup() if environ is None else read_setup(environ, amend)

    def policy(self, setup: Setup) -> Values:
        assert isinstance(setup, PiSetup)
        usual = {"reserve_tokens": DEFAULT_RESERVE, "model_reserve_tokens": (), "compact_at": None}
        return usual | setup.sizes | {"policy": "pi" if setup.compacts else "none"}

    def settings_for(self, size: int, setup: Setup) -> SettingsEdit:
        assert isinstance(setup, PiSetup)
        now = self.policy(setup)
        return settings_edit(now, now | {"policy": "pi", "compact_at": size}, setup)
