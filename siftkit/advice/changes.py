"""A change is one thing that a user can do, and an agent's levers say which changes there are.

A *state* holds the value of every lever, as siftkit's own settings, so that it can be replayed.
"""

from dataclasses import dataclass
from typing import Final

from msgspec import Struct

from siftkit.agents.agent import Agent, Setup
from siftkit.settings.model import Values

SIZE: Final = "compact-at"
NEARBY_FACTORS: Final = (0.95, 1.05)


class Change(Struct, frozen=True):
    """This is one move of one lever."""

    lever: str
    values: Values
    installs: bool = False
    is_stage: bool = False  # it shortens text, and so must save money without moving a compaction
    size: int | None = None  # at which it compacts, if it sets that


class Levers:
    """These are the levers of an agent of which siftkit knows only that it compacts at a size."""

    def can_set(self, size: int) -> bool:
        """Say whether the agent's settings can give this size."""
        return True

    def size_change(self, state: Values, size: int) -> Change | None:
        """Give as much of this size as settings can bring about, or None if that is nothing."""
        return Change(SIZE, {"compact_at": size}, size=size)

    def size_in_use(self, state: Values) -> int | None:
        """Give the size that the user has set for some models, if there is just one such size."""
        return None

    def with_sizes_scaled(self, state: Values, factor: float) -> Values:
        """Give the same state, but compacting a little sooner or later."""
        size = state["compact_at"]
        return state | {"compact_at": size and round(size * factor)}

    def other_changes(self, state: Values) -> list[Change]:
        """List what can be changed besides the size."""
        return []


@dataclass
class AgentLevers(Levers):
    """This is the one lever of an agent whose settings siftkit can write: the size."""

    agent: Agent
    setup: Setup

    def can_set(self, size: int) -> bool:
        """Rule out a size that would be later than today's, for which the edit stops changing."""
        smaller, wanted = (self.agent.settings_for(each, self.setup) for each in (size - 1, size))
        return bool(wanted.keys) and (wanted != smaller or size == self.setup.least_size)


def after(state: Values, *changes: Change) -> Values:
    """Give the state that these changes lead to."""
    for change in changes:
        state = state | change.values
    return state
