"""Pi's own policy compacts when the context comes within the reserve of the window."""

from __future__ import annotations

from typing import TYPE_CHECKING

from siftkit.engine.compaction.checkpoint import RUN_END, RUN_START, Checkpoint
from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.compaction.policy import Decision, register
from siftkit.engine.ledger.windows import DEFAULT_RESERVE
from siftkit.engine.policies.pi_compaction import NOTHING_TO_COMPACT, PiCompaction

if TYPE_CHECKING:
    from siftkit.engine.compaction.branch import Branch
    from siftkit.engine.compaction.context import Context
    from siftkit.engine.ledger.ledger import Ledger

LEAST_ROOM = 40_000  # twice what Pi usually keeps; with less it compacts all the time
BELOW = Decision("below-threshold")


def threshold_of(ledger: Ledger, parameters: Parameters, model: str) -> int:
    """Return the context size above which Pi compacts on this model."""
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


@register
class PiThreshold(PiCompaction):
    """This policy compacts as Pi does when no extension interferes."""

    name = "pi"
    title = "Pi's own compaction"
    uses_threshold = True

    @classmethod
    def thresholds(cls, ledger: Ledger, parameters: Parameters, model: str) -> dict[str, float]:
        return {"Pi compacts at": threshold_of(ledger, parameters, model)}

    def __init__(self, branch: Branch, parameters: Parameters) -> None:
        super().__init__(branch, parameters)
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
        cut = self.cut(point, context)
        return NOTHING_TO_COMPACT if cut is None else Decision(reason, cut)

    def _over_threshold(self, point: Checkpoint, context: Context) -> bool:
        threshold = self._thresholds[point.model]
        if point.kind == RUN_START:  # the last usage again, against what may be another model
            last = self.branch.steps[context.usage_depth]
            fresh = context.usage_depth > context.compacted_at
            switched = fresh and threshold != self._thresholds[last.model]
            return switched and context.usage_tokens > threshold
        if self.context_tokens(point.depth, context) <= threshold:
            return False
        # After an aborted reply Pi waits for the next prompt, which may never come.
        waits = point.kind == RUN_END and self.branch.steps[point.depth].stop == "aborted"
        return point.next_reply is not None or not waits
