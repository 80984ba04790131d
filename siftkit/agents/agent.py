"""The rest of siftkit knows a coding agent only through this interface."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.session.containers import Transcript
from siftkit.session.jsontext import Json
from siftkit.session.model import Session
from siftkit.session.peek import Peek
from siftkit.settings.model import Values

Environ = Mapping[str, str]
Amend = Callable[[Path, Json], Json]  # gives the settings to take a file to hold


def as_read(_file: Path, settings: Json) -> Json:
    """Take a file's settings as they are."""
    return settings


class ListedModel(Struct, frozen=True):
    """This is a model whose window the agent's catalogue states."""

    key: str  # provider/id, as traces hold it
    name: str  # as the agent's settings must spell it
    window: int


class Setup(Struct, frozen=True, kw_only=True):
    """This says how the user's agent is set up today. An agent may add fields of its own."""

    file: str = ""  # the user's settings file
    sizes: Values = {}  # those that its settings give, under the names of siftkit's settings
    models: tuple[ListedModel, ...] = ()  # those in use, which `tune` learns from the sessions
    least_size: int = 0  # the smallest at which its settings can make it compact
    ignores_project: bool = False  # the sessions ran elsewhere, so the project here is left out

    def overriding_file(self, edit: "SettingsEdit", project: Path) -> str:
        """Name the settings file that would beat an edit in a project's folder, if one would."""
        return ""


class SettingsEdit(Struct, frozen=True):
    """These keys are to be merged into that file, which is JSON or TOML as its name says."""

    file: str
    keys: Json
    overridden_by: str = ""  # a variable or a file that would beat these keys


class Agent(Protocol):
    """An agent knows its own folders, transcripts, settings and rule for compacting."""

    name: str  # in options and JSON
    title: str  # in sentences
    folder_variable: str  # the environment variable that moves the agent's own folder
    peek: Peek  # quick looks at its files; a plain `Peek()` has them read in full instead

    def folders(self, environ: Environ) -> list[Path]:
        """List where its sessions are, the usual folder first."""

    def recognises(self, start: bytes) -> bool:
        """Say whether a transcript that starts with these bytes, once unpacked, is the agent's."""

    def read(self, transcript: Transcript) -> Iterator[Session]:
        """Yield the transcript's sessions as typed entries, each as soon as it ends."""

    def owns(self, path: str, environ: Environ) -> bool:
        """Say whether writing to a path would make or replace one of the agent's own files."""

    def catalogue(self, environ: Environ) -> tuple[Catalogue, list[str]]:
        """Read the models that the user has added, and say what is wrong with any left out."""

    def setup(self, environ: Environ | None, amend: Amend = as_read) -> Setup:
        """Read today's settings. Without an environment, give those of a fresh install."""

    def policy(self, setup: Setup) -> Values:
        """Say how it compacts: `policy` names a registered policy, and the rest are parameters."""

    def settings_for(self, size: int, setup: Setup) -> SettingsEdit:
        """Give the edit that makes it compact at this many tokens, and never later than now."""
