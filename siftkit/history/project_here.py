"""A project's own settings say how an agent runs today only for the sessions of that project."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from siftkit.agents.agent import Agent, Amend, Environ, Setup, as_read
from siftkit.history.headings import header_of
from siftkit.history.scope import Scope
from siftkit.session.find import Source


def without_project(agent: Agent, setup: Setup, environ: Environ, amend: Amend = as_read) -> Setup:
    """Read the user's settings alone, as if the project here had none."""
    own = agent.setup(
        environ, lambda file, read: amend(file, read) if file == Path(setup.file) else {}
    )
    return replace(own, ignores_project=True)


def ran_elsewhere(agent: Agent, sources: Iterable[Source], scope: Scope) -> bool:
    """Say whether more of the agent's work, by bytes, was in other projects than in this one.

    A session whose folder is not on this machine may be a copy from this project, so is left out.
    """
    here, lead_of_others = Path.cwd(), 0
    for source in sources:
        header = header_of(source) if source.size else None
        if not (header and header.agent == agent.name and scope.has_session(header)):
            continue
        if os.path.isabs(header.project) and os.path.isdir(header.project):
            folder = Path(header.project).resolve()
            is_our_root = here.is_relative_to(folder) and os.path.exists(folder / ".git")
            is_here = folder.is_relative_to(here) or is_our_root
            lead_of_others += (source.size or 0) * (-1 if is_here else 1)
    return lead_of_others > 0
