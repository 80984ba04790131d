"""This module chooses the folders to read when the user names none."""

from collections.abc import Callable
from pathlib import Path

from siftkit.agents.agent import Agent, Environ
from siftkit.agents.known import AGENTS, DEFAULT_AGENT
from siftkit.errors import InputError
from siftkit.history.scope import EVERY_AGENT
from siftkit.notes import Note, Rank
from siftkit.session.find import holds_sessions

Tell = Callable[[str], None]


def default_sessions(
    environ: Environ, tell: Tell, chosen: str | None = None, *, has_folder: bool = False
) -> list[str]:
    """Give the chosen agent's folders, or else Pi's if it has sessions, or else all that have.

    `has_folder` says that the user named the agent's own folder, so no other stands in for it.
    """
    first = AGENTS.get(chosen or "", DEFAULT_AGENT)
    is_alone = chosen in AGENTS or (has_folder and chosen != EVERY_AGENT)
    found = {
        agent: folders
        for agent in ([first] if is_alone else AGENTS.values())
        if (folders := _folders_with_sessions(agent, environ, tell, has_folder))
    }
    if not found:
        usual = first.folders(environ)[0]
        if usual.is_dir():  # reading it says what is there instead
            return [str(usual)]
        raise InputError(
            f"no {first.title + ' ' if is_alone else ''}session found: {usual} does not exist;"
            " name a session file or a folder of them"
        )
    others = " and ".join(agent.title for agent in found if agent is not first)
    if others and not chosen:
        if first in found and found[first] == first.folders(environ)[:1]:
            said = f"Sessions of {others} were found too; --agent {EVERY_AGENT} includes them."
            tell(Note(said, rank=Rank.MISSING))
            found = {first: found[first]}
        else:
            tell(Note(f"{first.title} has no sessions, so those of {others} are read."))
    return [str(folder) for folders in found.values() for folder in folders]


def _folders_with_sessions(
    agent: Agent, environ: Environ, tell: Tell, has_folder: bool
) -> list[Path]:
    """List an agent's folders that hold sessions. Pi's relatives count only if Pi has none."""
    usual, *others = agent.folders(environ)
    if agent is not DEFAULT_AGENT:
        return list(filter(holds_sessions, [usual, *others]))
    if holds_sessions(usual):
        return [usual]
    if found := [] if has_folder else list(filter(holds_sessions, others)):
        homes = dict.fromkeys(each.relative_to(Path.home()).parts[0] for each in found)
        brief = f"{agent.title} has no sessions, so these are from ~/" + " and ~/".join(homes)
        said = f"{agent.title} has no sessions in {usual}; reading {', '.join(map(str, found))}"
        tell(Note(said, brief, Rank.MISSING))
    return found
