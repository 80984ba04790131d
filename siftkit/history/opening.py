"""The command line and the Python API both open a history through this module."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from siftkit.agents.agent import Environ, Setup
from siftkit.agents.known import DEFAULT_AGENT as AGENT
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.errors import InputError, SettingError
from siftkit.history.cache import Cache, default_folder
from siftkit.history.calendar import LOCAL
from siftkit.history.history import History
from siftkit.history.scope import parse_scope
from siftkit.notes import Note, Rank
from siftkit.scenario.choices import Choices
from siftkit.session.find import holds_sessions

Warn = Callable[[str], None]


class AgentFiles(Struct, frozen=True):
    """These are the agent's settings and models, as far as a run may read them."""

    environ: Environ | None  # None if it may read neither
    strict: bool  # a fault in them is an error, not a warning
    warn: Warn

    def setup(self, is_needed: bool = False) -> Setup:
        """Read the settings. Unless they are needed, a fresh install stands in for broken ones."""
        try:
            return AGENT.setup(self.environ)
        except InputError as error:
            if is_needed:
                raise
            self._leave_out(str(error))
            return AGENT.setup(None)

    def catalogue(self) -> Catalogue:
        """Read the models that the user has added to the bundled ones."""
        if self.environ is None:
            return Catalogue()
        catalogue, faults = AGENT.catalogue(self.environ)
        for fault in faults:
            self._leave_out(fault)
        return catalogue

    def _leave_out(self, fault: str) -> None:
        if self.strict:
            raise InputError(fault) from None
        brief = f"{{n}} fault{{s}} in {AGENT.title}'s settings or models left out; -v says where"
        self.warn(Note(f"{fault}; left out", brief, Rank.FIGURES))


def open_history(
    find_paths: Callable[[], Sequence[str]],
    options: Mapping[str, Any],
    choices: Choices,
    files: AgentFiles,
    *,
    warn: Warn,
    progress: Callable[[float], None] = lambda _: None,
    default_zone: str = LOCAL,
) -> History:
    """Open a history. `options` holds `strict`, `jobs`, `cache` and those that narrow it."""
    scope = parse_scope(options, default_zone)  # first, as finding paths may wait for a pipe
    return History(
        find_paths(),
        choices,
        files.catalogue(),
        scope=scope,
        strict=options["strict"],
        jobs=options["jobs"],
        cache=Cache(default_folder(os.environ)) if options["cache"] else None,
        warn=warn,
        progress=progress,
    )


def with_agent_folder(environ: Environ, folder: str | None, option: str) -> dict[str, str]:
    """Give the environment in which the agent keeps its files in the folder, if one is given."""
    if not folder:
        return dict(environ)
    if not os.path.isdir(os.path.expanduser(folder)):
        raise SettingError(f"{option} {folder}: no such folder")
    return {**environ, AGENT.folder_variable: os.fspath(folder)}


def default_sessions(environ: Environ, tell: Warn, *, or_relatives: bool = True) -> list[str]:
    """Give the folders to read when the user names none."""
    usual, *others = AGENT.folders(environ)
    found = []
    if or_relatives and not holds_sessions(usual):
        found = [each for each in others if holds_sessions(each)]
    if found:
        homes = dict.fromkeys(each.relative_to(Path.home()).parts[0] for each in found)
        brief = f"{AGENT.title} has no sessions, so these are from ~/" + " and ~/".join(homes)
        said = f"{AGENT.title} has no sessions in {usual}; reading {', '.join(map(str, found))}"
        tell(Note(said, brief, Rank.MISSING))
    elif not usual.is_dir():
        raise InputError(
            f"no {AGENT.title} session found: {usual} does not exist; name a session file or a"
            " folder of them"
        )
    return [str(each) for each in found or [usual]]
