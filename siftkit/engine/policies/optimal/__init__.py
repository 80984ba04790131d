"""The optimal policy follows the schedule of compactions that is cheapest in hindsight."""

from __future__ import annotations

from typing import TYPE_CHECKING

from siftkit.engine.compaction.checkpoint import Checkpoint
from siftkit.engine.compaction.policy import Decision, Policy, register
from siftkit.engine.policies.any_agent import AnyAgentPolicy

if TYPE_CHECKING:
    from siftkit.engine.compaction.context import Context
    from siftkit.engine.ledger.loss import Charge


@register
class Optimal(AnyAgentPolicy):
    """This policy searches the whole session first, and then hands over to its plan."""

    name = "optimal"
    title = "the optimal schedule"
    uses_hindsight = True
    is_compared = False  # `compare` has it as a column instead

    def planned(self, charge: Charge | None) -> Policy:
        # The search needs numpy, which listing the policies must not import.
        from siftkit.engine.policies.optimal.plan import best_policy

        return best_policy(self.branch, self.parameters, with_loss=charge is not None)

    def check(self, point: Checkpoint, context: Context) -> Decision:
        raise NotImplementedError("only the result of `planned` is replayed")
