"""Pi's own policy: compact when the context comes within the reserve of the window."""

from bisect import bisect_left

import numpy as np

from siftkit.engine.compaction.branch import RUN_END, RUN_START, Branch, Checkpoint
from siftkit.engine.compaction.context import Context
from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.compaction.policy import Decision, Policy, context_tokens
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.ledger import Ledger
from siftkit.engine.ledger.trace import Depth
from siftkit.engine.ledger.windows import DEFAULT_RESERVE

LEAST_ROOM = 40_000  # twice what Pi usually keeps; with less it compacts all the time
BELOW = Decision("below-threshold")
NOTHING_TO_COMPACT = Decision("nothing-to-cut")
_GIVES_A_MESSAGE = kinds.MESSAGES | {kinds.SYSTEM}


def threshold_of(ledger: Ledger, parameters: Parameters, model: str) -> int:
    window = ledger.window_of(model)
    threshold = window - parameters.reserve_tokens
    if threshold < LEAST_ROOM and _was_set_for_another_window(ledger, parameters, model):
        threshold = window - min(parameters.reserve_tokens, DEFAULT_RESERVE)
    own = dict(parameters.model_reserve_tokens).get(ledger.settings_key(model))
    if own is not None:
        # A model's own reserve is taken from the window that Pi lists today.
        facts = ledger.facts(model)
        today = facts.window if facts.window and facts.is_listed else window
        # One that takes most of a mere guess was set for a larger window.
        is_guess = model in ledger.windows and ledger.windows[model].source == "default"
        if facts.is_listed or (own < today and not (is_guess and own > today / 2)):
            threshold = min(today - own, window - min(own, parameters.reserve_tokens))
    return min(threshold, parameters.compact_at or threshold)


def _was_set_for_another_window(ledger: Ledger, parameters: Parameters, model: str) -> bool:
    """Say whether the reserve is from Pi's settings, and meets a window that is only inferred."""
    is_given = model in ledger.windows and ledger.windows[model].source == "given"
    is_from_pi = parameters.reserve_tokens == ledger.reserves.get("")
    return is_from_pi and not (is_given or ledger.facts(model).is_listed)


def keep_of(ledger: Ledger, parameters: Parameters, model: str) -> int:
    own = dict(parameters.model_keep_recent_tokens)
    return own.get(ledger.settings_key(model), parameters.keep_recent_tokens)


class PiThreshold(Policy):
    checks_runs = checks_run_ends = True

    def __init__(self, branch: Branch, parameters: Parameters) -> None:
        super().__init__(branch)
        self.parameters = parameters
        self._thresholds = {
            model: threshold_of(branch.ledger, parameters, model)
            for model in branch.ledger.model_names
        }
        self.idle_up_to = min(self._thresholds.values(), default=-1)

    def check(self, point: Checkpoint, context: Context) -> Decision:
        if self._over_threshold(point, context):
            reason = "threshold"
        elif point.next_prompt and round(point.next_prompt + context.offset) > point.window:
            reason = "overflow"  # the provider refuses the request; Pi compacts and tries again
        else:
            return BELOW
        cut = pi_cut(self.branch, point, context, self.parameters)
        return NOTHING_TO_COMPACT if cut is None else Decision(reason, cut)

    def _over_threshold(self, point: Checkpoint, context: Context) -> bool:
        threshold = self._thresholds[point.model]
        if point.kind == RUN_START:  # the last usage again, against what may be another model
            last = self.branch.steps[context.usage_depth]
            fresh = context.usage_depth > context.compacted_at
            switched = fresh and threshold != self._thresholds[last.model]
            return switched and context.usage_tokens > threshold
        if context_tokens(self.branch, point.depth, context) <= threshold:
            return False
        # After an aborted reply Pi waits for the next prompt, which may never come.
        waits = point.kind == RUN_END and self.branch.steps[point.depth].stop == "aborted"
        return point.next_reply is not None or not waits


def pi_cut(
    branch: Branch, point: Checkpoint, context: Context, parameters: Parameters
) -> Depth | None:
    """Where Pi cuts; None if that leaves nothing to summarise."""
    now, kept = point.depth, context.kept
    first, end = branch.cuts_between(kept, now)
    if first == end or context.compacted_at == now:
        return None
    sums = branch.estimates_with_system.sums(now)[kept : now + 2]
    if amendments := context.amendments.items:
        at, sizes = [each.depth - kept + 1 for each in amendments], [a.estimate for a in amendments]
        sums = sums + np.cumsum(np.bincount(at, sizes, len(sums)))
    keep = keep_of(branch.ledger, parameters, point.model)
    reached = min(kept + int(sums.searchsorted(sums[-1] - keep, side="right")) - 1, now)
    cut = branch.cuts[min(max(bisect_left(branch.cuts, reached), first), end - 1)]
    messages = branch.estimates.sums(now)
    if messages[cut] == messages[kept]:
        return None
    while branch.kinds[cut - 1] not in _GIVES_A_MESSAGE and cut - 1 != context.compacted_at:
        cut -= 1
    while branch.kinds[cut] == kinds.COMPACTION:  # a recorded one, which this replay does not have
        cut += 1
    return cut
