"""These two policies make no compaction of their own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from siftkit.engine.compaction.checkpoint import Checkpoint
from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.compaction.policy import Decision, policy_of, register
from siftkit.engine.policies.any_agent import AnyAgentPolicy

if TYPE_CHECKING:
    from siftkit.engine.compaction.context import Context
    from siftkit.engine.ledger.ledger import Ledger


@register
class RecordedPolicy(AnyAgentPolicy):
    """This policy keeps the compactions that the session really had."""

    name = "recorded"
    title = "the recorded compactions"
    compacts = checks_inside_runs = False
    keeps_recorded = True

    @classmethod
    def thresholds(cls, ledger: Ledger, parameters: Parameters, model: str) -> dict[str, float]:
        return policy_of(ledger.trace.agent).thresholds(ledger, parameters, model)

    def check(self, point: Checkpoint, context: Context) -> Decision:
        return Decision("as-recorded")


@register
class NeverCompact(AnyAgentPolicy):
    """This policy lets the context grow."""

    name = "none"
    title = "never compacting"
    compacts = checks_inside_runs = False

    def check(self, point: Checkpoint, context: Context) -> Decision:
        return Decision("policy-off")
