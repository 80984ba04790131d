"""Running a policy by name."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from siftkit.engine.compaction.branch import Branch
from siftkit.engine.compaction.editing import Editor
from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.compaction.policy import Policy, Recorded
from siftkit.engine.compaction.replay import Observer, replay
from siftkit.engine.compaction.summaries import summary_size
from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.cost import Replay
from siftkit.engine.ledger.loss import FULL, Charge
from siftkit.engine.ledger.trace import COMPACTION
from siftkit.engine.policies.dp import DynamicPolicy
from siftkit.engine.policies.dp_with_pi import DynamicWithPi
from siftkit.engine.policies.pi import PiThreshold

_BY_RULE: dict[str, Callable[[Branch, Parameters], Policy]] = {
    "dp": DynamicPolicy,
    "pi": PiThreshold,
    "dp+pi": DynamicWithPi,
    "recorded": lambda branch, _: Recorded(branch),
    "none": lambda branch, _: Policy(branch),
}


def run_policy(
    branch: Branch,
    parameters: Parameters,
    changes: Changes | None = None,
    editors: Sequence[Editor] = (),
    charge: Charge | None = None,
    observer: Observer | None = None,
) -> Replay:
    """`changes` are by default the timeline's own. Without a `charge`, nothing is read again."""
    summary = summary_size(branch.ledger, parameters.summary_tokens)
    if parameters.policy in _BY_RULE:
        policy = _BY_RULE[parameters.policy](branch, parameters)
    else:
        policy = _optimal(branch, parameters, charge and FULL)
    return replay(policy, summary, changes, editors, charge, observer)


def _optimal(branch: Branch, parameters: Parameters, charge: Charge | None) -> Policy:
    if (parameters, charge) not in branch.plans:
        branch.plans[parameters, charge] = _plan(branch, parameters, charge)
    policy: Policy = branch.plans[parameters, charge](branch)
    return policy


def _plan(
    branch: Branch, parameters: Parameters, charge: Charge | None
) -> Callable[[Branch], Policy]:
    """The search estimates re-reads, and knows nothing of a stage's edits; the replay has both."""
    from siftkit.engine.policies.optimal import Scheduled, best_schedule

    limit = parameters.max_compactions
    if limit is None:
        rivals = (run_policy(branch, replace(parameters, policy=name)) for name in ("dp", "pi"))
        limit = max(len(each.on_active_branch) for each in rivals)
    summary = summary_size(branch.ledger, parameters.summary_tokens)
    schedule = best_schedule(branch, parameters, summary, limit, with_loss=charge is not None)
    planned = partial(Scheduled, schedule=schedule)
    if not 0 < branch.kinds.count(COMPACTION) <= limit:
        return planned
    # The recorded schedule has real summaries, which may be smaller than the assumed ones.
    recorded = replay(Recorded(branch), summary, charge=charge)
    tails = [each.kept_estimate for each in recorded.on_active_branch]
    fits = tails and len(tails) <= limit and min(tails) >= parameters.keep_recent_tokens
    if fits and _rank(recorded) < _rank(replay(planned(branch), summary, charge=charge)):
        return Recorded
    return planned


def _rank(run: Replay) -> tuple[int, float]:
    return int(run.overflows.sum()), float(run.costs.sum())
