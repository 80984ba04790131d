"""The command line and the Python API both open a history through this module."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from siftkit.agents.agent import Environ, Setup
from siftkit.agents.known import AGENTS, DEFAULT_AGENT
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.errors import InputError, SettingError
from siftkit.history.cache import Cache, default_folder
from siftkit.history.calendar import LOCAL
from siftkit.history.history import History
from siftkit.history.project_here import ran_elsewhere, without_project
from siftkit.history.scope import agent_named, parse_scope
from siftkit.notes import Note, Rank
from siftkit.scenario.choices import Choices
from siftkit.settings.model import Values

Warn = Callable[[str], None]


class AgentFiles:
    """This reads the agents' settings and models, as far as a run may.

    `options` holds `agent` and `agent_dir`. Unless it `may_read`, a fresh install stands in for
    every agent but the one whose folder is named. If it is `strict`, a fault is an error.
    """

    def __init__(
        self,
        environ: Environ,
        options: Mapping[str, Any],
        *,
        may_read: bool,
        strict: bool,
        warn: Warn,
        folder_option: str = "--agent-dir",
    ) -> None:
        self.chosen, self.warn, self._strict = agent_named(options.get("agent")), warn, strict
        self.environ = dict(environ)
        self.setups = {name: agent.setup(None) for name, agent in AGENTS.items()}
        self.has_folder = bool(folder := options.get("agent_dir"))
        self._readable = set(AGENTS if may_read else ())
        self._read: list[str] = []
        self._faults: dict[str, str] = {}
        self._needs_setups = False
        if folder:
            if not os.path.isdir(os.path.expanduser(folder)):
                raise SettingError(f"{folder_option} {folder}: no such folder")
            owner = AGENTS.get(self.chosen or "", DEFAULT_AGENT)
            self.environ[owner.folder_variable] = os.fspath(folder)
            self._readable.add(owner.name)
        if self.chosen in AGENTS:
            self._readable &= {self.chosen}

    def read_setups(self, are_needed: bool) -> None:
        """Read today's settings. A fault in an agent's waits until a session of its is found."""
        self._needs_setups = are_needed
        for name in self._readable:
            try:
                self.setups[name] = AGENTS[name].setup(self.environ)
                self._read.append(name)
            except InputError as error:
                self._faults[name] = str(error)

    def drop_other_projects_settings(self, history: History) -> bool:
        """Leave out this project's settings if the sessions ran elsewhere. Say whether any were."""
        for name in self._read:
            agent, setup = AGENTS[name], self.setups[name]
            own = without_project(agent, setup, self.environ)
            differs = replace(own, ignores_project=False) != setup
            if differs and ran_elsewhere(agent, history.sources, history.scope):
                self.setups[name] = own
        return any(each.ignores_project for each in self.setups.values())

    def report_fault(self, agent: str) -> None:
        """Tell of broken settings. Unless they are needed, a fresh install stands in for them."""
        if fault := self._faults.get(agent):
            self._leave_out(agent, fault, self._strict or self._needs_setups)

    def choices(self, options: Values, ambient: Values) -> Choices:
        """Put the agents' settings beside what the user asked for."""
        return with_setups(Choices(options, ambient), self.setups)

    def catalogue(self) -> Catalogue:
        """Read the models that the user has added to Pi's bundled ones."""
        if DEFAULT_AGENT.name not in self._readable:
            return Catalogue()
        catalogue, faults = DEFAULT_AGENT.catalogue(self.environ)
        for fault in faults:
            self._leave_out(DEFAULT_AGENT.name, fault, self._strict)
        return catalogue

    def _leave_out(self, agent: str, fault: str, is_error: bool) -> None:
        if is_error:
            raise InputError(fault) from None
        title = AGENTS[agent].title
        brief = f"{{n}} fault{{s}} in {title}'s settings or models left out; -v says where"
        self.warn(Note(f"{fault}; left out", brief, Rank.FIGURES))


def with_setups(choices: Choices, setups: Mapping[str, Setup]) -> Choices:
    """Put these settings of the agents beside what the user asked for."""
    today = {name: AGENTS[name].policy(setup) for name, setup in setups.items()}
    return Choices(choices.options, choices.ambient, setups[DEFAULT_AGENT.name].sizes, today)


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
    history = History(
        find_paths(),
        choices,
        files.catalogue(),
        scope=scope,
        setups=files.setups,
        on_agent=files.report_fault,
        strict=options["strict"],
        jobs=options["jobs"],
        cache=Cache(default_folder(os.environ)) if options["cache"] else None,
        warn=warn,
        progress=progress,
    )
    if files.drop_other_projects_settings(history):
        history.choices = with_setups(choices, files.setups)
    return history
