"""What a policy is given, and what it answers."""

from msgspec import Struct

from siftkit.compaction.branch import Branch, Checkpoint
from siftkit.ledger.cost import INTACT
from siftkit.tokens.pi import estimate


class Context(Struct, gc=False):
    """The simulated context on one branch, as the replay goes."""

    kept: int = 0  # depth of the first kept step
    dropped: float = 0.0  # tokens before it
    summary: float = 0.0
    rewritten: int = INTACT
    compacted_at: int = -1
    compactions: int = 0
    request: int | None = None  # the latest
    usage_tokens: int = 0  # of the latest reply with valid usage
    usage_depth: int = -1
    usage_sum: int = 0
    usage_count: int = 0

    @property
    def usage_is_known(self) -> bool:
        return self.compactions == 0 or self.usage_depth > self.compacted_at


class Decision(Struct, frozen=True, gc=False):
    reason: str
    cut: int | None = None  # depth of the first step to keep; None is not to compact


class Policy:
    """The base is the `none` policy. A policy may hold state, so each replay makes its own."""

    keeps_recorded = False
    checks_runs = False  # also before each request, not only when a run ends
    checks_run_ends = False
    resummarises_tail = True  # what the previous compaction kept goes into the next summary
    reuses_recorded = True  # a recorded compaction at the same place stands for the policy's

    def __init__(self, branch: Branch) -> None:
        self.branch = branch

    def check(self, point: Checkpoint, context: Context) -> Decision:
        return Decision("policy-off")


class Recorded(Policy):
    keeps_recorded = True

    def check(self, point: Checkpoint, context: Context) -> Decision:
        return Decision("as-recorded")


def context_tokens(branch: Branch, depth: int, context: Context) -> int:
    """Pi's own figure: the last usage plus estimates, or only estimates once that is stale."""
    since = context.usage_depth
    if since > context.compacted_at and not branch.edited_between(since, depth):
        sums = branch.estimates_with_system.sums(depth)
        return context.usage_tokens + int(sums[depth + 1] - sums[since + 1])
    sums, summary = branch.estimates.sums(depth), estimate(round(4 * context.summary))
    messages = int(sums[depth + 1] - sums[context.kept])
    return branch.prompt_estimate(branch.positions[depth]) + summary + messages
