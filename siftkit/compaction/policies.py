"""Running a policy by name."""

from msgspec.structs import replace

from siftkit.compaction.branch import Branch
from siftkit.compaction.dp import DynamicPolicy
from siftkit.compaction.parameters import Parameters
from siftkit.compaction.pi import PiThreshold
from siftkit.compaction.policy import Policy, Recorded
from siftkit.compaction.replay import Observer, kept_estimate, replay, summary_size
from siftkit.ledger.cost import Compaction, Outcome


def run_policy(branch: Branch, parameters: Parameters, observer: Observer | None = None) -> Outcome:
    summary = summary_size(branch.ledger, parameters.summary_tokens)
    return replay(_policy(branch, parameters), summary, observer)


def on_active_branch(outcome: Outcome) -> list[Compaction]:
    tree = outcome.timeline.ledger.tree
    return [compaction for compaction in outcome.compactions if tree.is_active(compaction.after)]


def _policy(branch: Branch, parameters: Parameters) -> Policy:
    match parameters.policy:
        case "dp":
            return DynamicPolicy(branch, parameters)
        case "pi":
            return PiThreshold(branch, parameters)
        case "recorded":
            return Recorded(branch)
        case "optimal":
            return _optimal(branch, parameters)
    return Policy(branch)


def _optimal(branch: Branch, parameters: Parameters) -> Policy:
    from siftkit.compaction.optimal import Scheduled, best_schedule

    limit = parameters.max_compactions
    if limit is None:
        rivals = (run_policy(branch, replace(parameters, policy=name)) for name in ("dp", "pi"))
        limit = max(len(on_active_branch(outcome)) for outcome in rivals)
    summary = summary_size(branch.ledger, parameters.summary_tokens)
    schedule = best_schedule(branch, parameters, summary, limit)
    # The recorded schedule has real summaries, which may be smaller than the assumed ones.
    recorded = replay(Recorded(branch), summary)
    tails = [kept_estimate(branch, each) for each in on_active_branch(recorded)]
    if tails and len(tails) <= limit and min(tails) >= parameters.keep_recent_tokens:
        planned = replay(Scheduled(branch, schedule), summary)
        if _rank(recorded) < _rank(planned):
            return Recorded(branch)
    return Scheduled(branch, schedule)


def _rank(outcome: Outcome) -> tuple[int, float]:
    return int(outcome.overflows.sum()), float(outcome.costs.sum())
