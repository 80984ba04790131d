"""This turns the result of the search into a policy that can be replayed."""

from collections.abc import Callable
from functools import partial

from siftkit.engine.compaction.branch import Branch
from siftkit.engine.compaction.checkpoint import Checkpoint
from siftkit.engine.compaction.context import Context
from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.compaction.policy import Decision, Policy, policy_of
from siftkit.engine.compaction.replay import replay
from siftkit.engine.compaction.summaries import summary_size
from siftkit.engine.ledger.cost import Replay
from siftkit.engine.ledger.loss import FULL
from siftkit.engine.ledger.trace import COMPACTION
from siftkit.engine.policies.any_agent import AnyAgentPolicy
from siftkit.engine.policies.baselines import RecordedPolicy
from siftkit.engine.policies.dp import DynamicPolicy
from siftkit.engine.policies.optimal.search import Schedule, best_schedule
from siftkit.session.names import PI


class ScheduledPolicy(AnyAgentPolicy):
    """This policy compacts just where a schedule says."""

    uses_hindsight = True

    def __init__(self, branch: Branch, schedule: Schedule) -> None:
        super().__init__(branch, Parameters())
        self._waiting = dict(schedule)

    def check(self, point: Checkpoint, context: Context) -> Decision:
        cut = self._waiting.pop(point.depth, None)
        # In Pi it acts as a hook, like DP, which could otherwise beat it.
        is_hook = self.branch.ledger.trace.agent == PI
        return Decision("not-in-plan" if cut is None else "optimal", cut, from_hook=is_hook)


def best_policy(branch: Branch, parameters: Parameters, with_loss: bool) -> Policy:
    """Return a new policy that follows the cheapest schedule. The search is made only once."""
    if (key := (parameters, with_loss)) not in branch.plans:
        branch.plans[key] = _plan(branch, parameters, with_loss)
    policy: Policy = branch.plans[key]()
    return policy


def _plan(branch: Branch, parameters: Parameters, with_loss: bool) -> Callable[[], Policy]:
    """Search, with estimated re-reads and without a stage's edits. The replay then has both."""
    summary = summary_size(
        branch.ledger, parameters.summary_tokens, parameters.usual_summary_tokens
    )
    limit, charge = parameters.max_compactions, FULL if with_loss else None
    if limit is None:
        agent = branch.ledger.trace.agent
        real: list[type[Policy]] = [DynamicPolicy] if agent == PI else []
        real.append(policy_of(agent))
        rivals = (replay(rival(branch, parameters), summary) for rival in real)
        limit = max(len(each.on_active_branch) for each in rivals)
    planned = partial(
        ScheduledPolicy, branch, best_schedule(branch, parameters, summary, limit, with_loss)
    )
    if not 0 < branch.kinds.count(COMPACTION) <= limit:
        return planned
    # The recorded schedule has real summaries, which may be smaller than the assumed ones.
    as_recorded = partial(RecordedPolicy, branch, parameters)
    recorded = replay(as_recorded(), summary, charge=charge)
    tails = [each.kept_estimate for each in recorded.on_active_branch]
    fits = tails and len(tails) <= limit and min(tails) >= parameters.keep_recent_tokens
    if fits and _rank(recorded) < _rank(replay(planned(), summary, charge=charge)):
        return as_recorded
    return planned


def _rank(run: Replay) -> tuple[int, float]:
    return int(run.overflows.sum()), float(run.costs.sum())
