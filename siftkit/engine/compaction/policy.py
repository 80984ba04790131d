"""What a policy is given, and what it answers."""

from msgspec import Struct

from siftkit.engine.compaction.branch import Branch, Checkpoint
from siftkit.engine.compaction.context import Context
from siftkit.engine.ledger.trace import Depth
from siftkit.tokens.pi import estimate


class Decision(Struct, frozen=True, gc=False):
    reason: str
    cut: Depth | None = None  # of the first step to keep; None is not to compact
    from_hook: bool = False  # an extension chose the cut, and leaves out what was kept before
    is_cached: bool = False  # its summary request carries cache marks
    cancels: bool = False  # the agent was about to compact, and an extension stopped it


class Policy:
    """The base is the `none` policy. A policy may hold state, so each replay makes its own."""

    keeps_recorded = False
    checks_runs = False  # also before each request, not only when a run ends
    checks_run_ends = False
    idle_up_to = -1  # inside a run it does nothing at this size, short of an overflow
    reuses_recorded = True  # a recorded compaction at the same place stands for the policy's

    def __init__(self, branch: Branch) -> None:
        self.branch = branch

    def check(self, point: Checkpoint, context: Context) -> Decision:
        return Decision("policy-off")


class Recorded(Policy):
    keeps_recorded = True

    def check(self, point: Checkpoint, context: Context) -> Decision:
        return Decision("as-recorded")


def context_tokens(branch: Branch, depth: Depth, context: Context) -> int:
    """Pi's own figure: the last usage plus estimates, or only estimates once that is stale."""
    since = context.usage_depth
    if since > context.compacted_at and not branch.edited_between(since, depth):
        sums = branch.estimates_with_system.sums(depth)
        return context.usage_tokens + int(sums.item(depth + 1) - sums.item(since + 1))
    summary = estimate(round(4 * context.summary))
    messages = estimate_between(branch, context, context.kept, depth + 1, depth)
    return branch.prompt_estimate(branch.positions[depth]) + summary + messages


def estimate_between(branch: Branch, context: Context, start: Depth, end: Depth, now: Depth) -> int:
    """Pi's estimate of these messages."""
    sums = branch.estimates.sums(now)
    amended = sum(each.estimate for each in context.amendments.between(start, end))
    return int(sums[end] - sums[start]) + amended
