"""Pi's own policy: compact when the context comes within the reserve of the window."""

from bisect import bisect_left

from siftkit.compaction.branch import RUN_END, RUN_START, Branch, Checkpoint
from siftkit.compaction.parameters import Parameters
from siftkit.compaction.policy import Context, Decision, Policy, context_tokens
from siftkit.ledger import trace as kinds

_BELOW = Decision("below-threshold")
NOTHING_TO_COMPACT = Decision("nothing-to-cut")
_GIVES_A_MESSAGE = kinds.MESSAGES | {kinds.SYSTEM}


class PiThreshold(Policy):
    checks_runs = checks_run_ends = True

    def __init__(self, branch: Branch, parameters: Parameters) -> None:
        super().__init__(branch)
        self._reserve, self._keep = parameters.reserve_tokens, parameters.keep_recent_tokens

    def check(self, point: Checkpoint, context: Context) -> Decision:
        if self._over_threshold(point, context):
            reason = "threshold"
        elif point.kind != RUN_END and self._would_overflow(point, context):
            reason = "overflow"  # the provider refuses the request; Pi compacts and tries again
        else:
            return _BELOW
        cut = pi_cut(self.branch, point.depth, context, self._keep)
        return NOTHING_TO_COMPACT if cut is None else Decision(reason, cut)

    def _over_threshold(self, point: Checkpoint, context: Context) -> bool:
        threshold = point.window - self._reserve
        if point.kind == RUN_START:  # the last usage again, against what may be another model
            last = self.branch.steps[context.usage_depth]
            switched = point.window != self.branch.ledger.window_of(last.model)
            fresh = context.usage_depth > context.compacted_at
            return fresh and switched and context.usage_tokens > threshold
        if context_tokens(self.branch, point.depth, context) <= threshold:
            return False
        # After an aborted reply Pi waits for the next prompt, which may never come.
        return point.next_reply is not None or self.branch.steps[point.depth].stop != "aborted"

    def _would_overflow(self, point: Checkpoint, context: Context) -> bool:
        timeline, reply = self.branch.timeline, point.next_reply
        if reply is None or reply not in timeline.heads:
            return False
        held = timeline.before[reply] - context.dropped
        return round(timeline.heads[reply] + context.summary + held) > point.window


def pi_cut(branch: Branch, now: int, context: Context, keep: int) -> int | None:
    """Where Pi cuts to keep about `keep` tokens; None if that leaves nothing to summarise."""
    first, end = branch.cuts_between(context.kept, now)
    if first == end or context.compacted_at == now:
        return None
    sums, messages = branch.estimates_with_system.sums(now), branch.estimates.sums(now)
    reached = min(int(sums.searchsorted(sums[now + 1] - keep, side="right")) - 1, now)
    cut = branch.cuts[min(max(bisect_left(branch.cuts, reached), first), end - 1)]
    if messages[cut] == messages[context.kept]:
        return None
    while branch.kinds[cut - 1] not in _GIVES_A_MESSAGE and cut - 1 != context.compacted_at:
        cut -= 1
    while branch.kinds[cut] == kinds.COMPACTION:  # a recorded one, which this replay does not have
        cut += 1
    return cut
