"""The DP extension with Pi's compaction left on, which guards the inside of a run."""

from siftkit.engine.compaction.branch import RUN_END, Branch, Checkpoint
from siftkit.engine.compaction.context import Context
from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.compaction.policy import Decision
from siftkit.engine.policies.dp import DynamicPolicy
from siftkit.engine.policies.pi import BELOW, PiThreshold


class DynamicWithPi(DynamicPolicy):
    checks_runs = True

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
