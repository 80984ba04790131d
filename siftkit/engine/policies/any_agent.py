"""This is the base of the policies that fit the sessions of every agent."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from siftkit.engine.compaction.checkpoint import Checkpoint
from siftkit.engine.compaction.policy import Decision, Policy, WrittenSummary, policy_of
from siftkit.engine.ledger.trace import Depth, Position

if TYPE_CHECKING:
    from siftkit.engine.compaction.context import Context
    from siftkit.engine.compaction.summaries import SummarySize


class AnyAgentPolicy(Policy):
    """A subclass decides only when to compact. All else is done as the session's agent does it."""

    @cached_property
    def of_agent(self) -> Policy:
        return policy_of(self.branch.ledger.trace.agent)(self.branch, self.parameters)

    def context_tokens(self, depth: Depth, context: Context) -> int:
        return self.of_agent.context_tokens(depth, context)

    def summarise(
        self, point: Checkpoint, context: Context, decision: Decision, size: SummarySize
    ) -> WrittenSummary:
        return self.of_agent.summarise(point, context, decision, size)

    def summarise_as_recorded(self, position: Position, context: Context) -> WrittenSummary:
        return self.of_agent.summarise_as_recorded(position, context)

    def cached_after(self, context: Context) -> float:
        return self.of_agent.cached_after(context)
