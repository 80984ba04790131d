"""Narrowing a history by date, project, model or session."""

import mmap
import os
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from siftkit.agents.known import AGENTS
from siftkit.engine.ledger.trace import RESULT, Step, Trace
from siftkit.errors import SettingError
from siftkit.history.calendar import LOCAL, Zone, period, zone_named
from siftkit.history.reading import plain_header
from siftkit.session.entry import Header
from siftkit.session.json_fields import mapping
from siftkit.session.jsontext import dumps, well_formed
from siftkit.session.peek import Peek
from siftkit.settings.table import Setting
from siftkit.settings.values import one_of

NARROWING = ("since", "until", "timezone", "project", "model", "session", "last", "agent")
EVERY_AGENT = "all"
_PEEK_BYTES = 2**16
_LAST_BYTES = 2**12
_DAY_SECONDS = 86_400
_MARGIN_SECONDS = _DAY_SECONDS  # an entry is stamped when it ends, a request when it starts


class Scope(Struct, frozen=True):
    """Dates and the model choose requests; the agent, project and id choose whole sessions.

    The texts are in lower case.
    """

    since: float | None = None
    until: float | None = None  # exclusive
    project: str | None = None
    model: str | None = None
    session: str | None = None  # the start or the end of an id
    last: bool = False
    exactly: tuple[str, float | None] | None = None  # the id and start that those two came to
    subagents: tuple[str, ...] = ()  # the ids of those of that session that count with it
    zone: Zone = Zone()
    agent: str | None = None

    @property
    def noun(self) -> str:
        """Say what it looks for, as in "no Pi session was found"."""
        return f"{AGENTS[self.agent].title} session" if self.agent else "session"

    @property
    def narrows_requests(self) -> bool:
        return self.since is not None or self.until is not None or self.model is not None

    @property
    def of_sessions(self) -> tuple[object, ...]:
        """List all that `has_session` depends on."""
        return self.project, self.session, self.exactly, self.subagents, self.agent

    @property
    def narrows(self) -> bool:
        return self.narrows_requests or any(self.of_sessions)

    @property
    def is_one_session(self) -> bool:
        return bool(self.session or self.exactly)

    def has_session(self, header: Header) -> bool:
        has_agent = self.agent in (None, _agent_that_ran(header))
        return has_agent and self._has_id(header) and self._has_project(header.project)

    def _has_id(self, header: Header) -> bool:
        own = well_formed(header.id)
        if own in self.subagents:
            return True
        if self.exactly:
            return self.exactly in ((own, None), (own, header.started))
        own = own.casefold()
        return not self.session or own.startswith(self.session) or own.endswith(self.session)

    def _has_project(self, cwd: str) -> bool:
        if self.project is None:
            return True
        if re.match(r"([a-z]:)?/", self.project):
            return (_comparable(cwd) + "/").startswith(self.project.rstrip("/") + "/")
        return self.project in _comparable(cwd)

    def has_step(self, step: Step) -> bool:
        return (
            (self.since is None or step.time >= self.since)
            and (self.until is None or step.time < self.until)
            and (self.model is None or self.model in step.model.casefold())
        )

    def has_requests(self, trace: Trace) -> bool:
        return not self.narrows_requests or any(
            step.usage and self.has_step(step) for step in trace.steps
        )

    def counted(self, trace: Trace) -> list[bool]:
        """Say for each step whether it is in scope and not a copy."""
        steps = trace.steps
        counted = [not step.is_copy for step in steps]
        if self.narrows_requests:
            counted = [not step.is_copy and self.has_step(step) for step in steps]
        elif all(counted):
            return counted
        for position, step in enumerate(steps):
            if step.kind == RESULT and not step.usage and step.parent >= 0:
                counted[position] = counted[
                    step.parent
                ]  # it belongs to the reply that called for it
        return counted

    def rules_out(self, path: str) -> bool:
        """Say whether a look at the bytes shows that nothing in the file is wanted."""
        header = plain_header(path) if self.narrows else None
        if header is None or header.is_simulated:
            return False
        is_elsewhere, peek = not self.has_session(header), AGENTS[header.agent].peek
        if self.exactly and is_elsewhere:  # it was found first in its file
            return True
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if is_elsewhere or self._outside_dates(peek, data):
                return peek.holds_one_session(data)
            return not all(_may_hold(data, part) for part in (self.model or "").split("/"))

    def _outside_dates(self, peek: Peek, data: mmap.mmap) -> bool:
        first = peek.times(data[:_PEEK_BYTES])
        last = peek.times(data[-_PEEK_BYTES:].partition(b"\n")[2])
        too_new = (
            self.until is not None and bool(first) and min(first) > self.until + _MARGIN_SECONDS
        )
        too_old = self.since is not None and bool(last) and max(last) < self.since - _MARGIN_SECONDS
        return too_new or too_old


def is_staged(path: str) -> bool | None:
    """Say whether a stage wrote the file, or return None if its first line does not tell."""
    try:
        header = plain_header(path)
    except OSError:
        return None
    return None if header is None else header.is_simulated


def parse_scope(given: Mapping[str, Any], default_zone: str = LOCAL) -> Scope:
    """Build the scope from the options that `NARROWING` names."""
    texts = {
        name: well_formed(str(given[name])) for name in NARROWING if given.get(name) is not None
    }
    zone = zone_named(texts.get("timezone", default_zone))
    start = period("--since", texts["since"], zone)[0] if "since" in texts else None
    end = period("--until", texts["until"], zone)[1] if "until" in texts else None
    if start is not None and end is not None and start >= end:
        raise SettingError("--since must come before --until")
    session, last = texts.get("session", "").strip().casefold(), bool(given.get("last"))
    if "session" in texts and (last or not session):
        raise SettingError("give --last, or --session with the start or the end of an id")
    project = texts.get("project", "")
    if project.startswith((".", "~")):
        project = os.path.abspath(os.path.expanduser(project))
    folder = _comparable(project) or project
    model = texts.get("model", "").casefold()
    named = agent_named(given.get("agent"))
    agent = None if named == EVERY_AGENT else named
    return Scope(
        start, end, folder or None, model or None, session or None, last, zone=zone, agent=agent
    )


def agent_named(given: object) -> str | None:
    """Check the value of --agent, which is an agent's name or `EVERY_AGENT`."""
    setting = Setting("agent", one_of(*AGENTS, EVERY_AGENT), "", "")
    return None if given is None else str(setting.parse(given, setting.option))


def _agent_that_ran(header: Header) -> object:
    """Name a session's agent. Staged and redacted sessions are in Pi's format, whoever ran them."""
    return mapping(mapping(header.stored).get("trace")).get("agent", header.agent)


def last_time(path: str, peek: Peek) -> float:
    """Return the time of the last entry in a file of plain JSON lines, and otherwise 0."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.rfind(b"\n", 0, max(0, len(data) - _LAST_BYTES)) + 1
        return max(peek.times(data[start : start + _PEEK_BYTES] + data[-_LAST_BYTES:]), default=0)


def _comparable(folder: str) -> str:
    return folder.replace("\\", "/").rstrip("/").casefold()


def _may_hold(data: mmap.mmap, text: str) -> bool:
    wanted = dumps(text)[1:-1]
    return (
        not text.isascii()
        or not text
        or any(
            wanted in data[start : start + _PEEK_BYTES + len(wanted)].lower()
            for start in range(0, len(data), _PEEK_BYTES)
        )
    )
