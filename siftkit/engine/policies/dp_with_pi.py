"""With Pi's own compaction left on beside the DP extension, Pi guards the inside of a run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from siftkit.engine.compaction.checkpoint import RUN_END, Checkpoint
from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.compaction.policy import Decision, register
from siftkit.engine.policies.dp import DynamicPolicy
from siftkit.engine.policies.pi import BELOW, PiThreshold, threshold_of

if TYPE_CHECKING:
    from siftkit.engine.compaction.branch import Branch
    from siftkit.engine.compaction.context import Context
    from siftkit.engine.ledger.ledger import Ledger


@register
class DynamicWithPi(DynamicPolicy):
    """This policy lets DP decide when a run ends, and whenever Pi is about to compact."""

    name = "dp+pi"
    title = "DP with Pi's compaction"
    checks_inside_runs = uses_threshold = True
    is_compared = False

    @classmethod
    def thresholds(cls, ledger: Ledger, parameters: Parameters, model: str) -> dict[str, float]:
        by_pi = {"Pi asks DP to compact at": threshold_of(ledger, parameters, model)}
        return super().thresholds(ledger, parameters, model) | by_pi

    def __init__(self, branch: Branch, parameters: Parameters) -> None:
        super().__init__(branch, parameters)
        self._pi = PiThreshold(branch, parameters)
        self.idle_up_to = self._pi.idle_up_to

    def check(self, point: Checkpoint, context: Context) -> Decision:
        own = super().check(point, context) if point.kind == RUN_END else BELOW
        if own.cut is not None:
            return own
        by_pi = self._pi.check(point, context)
        if by_pi.cut is None:
            return own
        # Whenever Pi is about to compact, the extension may cancel that or choose the cut.
        verdict = self.verdict(point, context)
        if verdict is None:
            return by_pi
        if verdict.cut is None:
            return Decision(verdict.reason, cancels=True)
        return Decision(by_pi.reason, verdict.cut, from_hook=True, is_cached=True)
