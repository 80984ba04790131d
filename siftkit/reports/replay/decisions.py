"""A policy's decisions through one session, and whether each compaction paid."""

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from siftkit.engine.compaction.branch import Branch
from siftkit.engine.compaction.checkpoint import RUN_END, Checkpoint
from siftkit.engine.compaction.context import Context
from siftkit.engine.compaction.policy import Decision
from siftkit.engine.ledger.arrays import Ints
from siftkit.engine.ledger.cost import Compaction, Contexts, Replay, price_rows
from siftkit.engine.ledger.loss import FULL
from siftkit.engine.policies.dp import CandidateCut, Evaluation
from siftkit.history.job import Job, SessionInScope
from siftkit.reports.caveats import Caveats, caveats
from siftkit.reports.report import Row
from siftkit.reports.savings.saving import Saving, saving_of
from siftkit.scenario.choices import DP_OR_OWN_POLICY, Scenario

TERMS = (
    "future_savings",
    "cache_invalidation",
    "summary_request",
    "information_loss",
    "quality_gain",
)
_CANDIDATE_FIELDS = (
    "first_kept_line",
    "split_turn",
    "total_tokens",
    "keep_tokens",
    "history_tokens",
    "net_benefit",
    *TERMS,
)
_COMPACTION_FIELDS = (
    *("cut_line", "kept_tokens", "summarised_tokens", "summary_cost"),
    *("paid_off", "paid_after_requests", "requests_after"),
    *("dropped_prompts", "dropped_tokens", "wiped_summary"),
)
_CANDIDATES_SHOWN = 5


class Explanation(Struct):
    """Holds the inputs and the best cuts of DP's formula at one turn."""

    statistics: Row
    parameters: Row
    candidates: list[Row]


class SessionReplay(Struct):
    """Holds a policy's decisions through one session, and what they saved."""

    rows: list[Row]
    policy: str
    other_stages: bool
    saving: Saving
    compactions: int  # in the rows, which are before loss
    compactions_after_loss: int
    recorded_compactions: int
    caveats: Caveats
    explanation: Explanation | None = None


class ReplayJob(Job[SessionReplay], frozen=True):
    """Replays one session under the policy, and records its decision at each turn."""

    explain: int | None = None
    result = SessionReplay
    defaults = DP_OR_OWN_POLICY
    staged_defaults = ("policy",)

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [own]

    def run(self, session: SessionInScope) -> SessionReplay:
        return decisions(session, self.explain)


class _Turn(Struct):
    point: Checkpoint
    tokens: int
    decision: Decision
    evaluation: Evaluation


def decisions(session: SessionInScope, explain: int | None) -> SessionReplay:
    scenario, settings, simulation = session.scenario, session.settings, session.simulation
    branch = simulation.branch(scenario)
    policy = settings.policy_class(branch, settings)
    turns: list[_Turn] = []
    turn_of_compaction: list[int] = []

    def observe(point: Checkpoint, context: Context, decision: Decision) -> None:
        last = turns[-1] if turns else None
        between_runs = (
            last
            and last.point.kind == RUN_END
            and last.decision.cut is None
            and branch.replies[last.point.depth] == branch.replies[point.depth]
        )
        if last and between_runs and decision.cut is not None:
            last.decision = decision
        else:
            evaluation = Evaluation(branch, point.depth, point.window, context, settings)
            turns.append(
                _Turn(point, policy.context_tokens(point.depth, context), decision, evaluation)
            )
        if decision.cut is not None:
            turn_of_compaction.append(len(turns) - 1)

    run = simulation.observe(scenario, observer=observe)
    by_turn = dict(zip(turn_of_compaction, _compaction_rows(branch, run), strict=True))
    rows = _rows(session, branch, run, turns, by_turn)
    counts = [
        sum(session.counted[each.billed_to] for each in made.compactions)
        for made in (run, simulation.replay(scenario, FULL), simulation.recorded)
    ]
    found = caveats(session, scenario, shown=run)
    for row in rows:
        row["unpriced_tokens"] = found.spent.unpriced_tokens
    result = SessionReplay(
        rows,
        settings.policy,
        bool(scenario.stages),
        saving_of(session, scenario),
        counts[0],
        counts[1],
        counts[2],
        found,
    )
    if explain is not None and explain <= len(turns):
        result.explanation = _explain(session, branch, turns[:explain])
    return result


def _candidate_row(branch: Branch, candidate: CandidateCut | None) -> Row:
    if candidate is None:
        return dict.fromkeys(_CANDIDATE_FIELDS)
    fields = asdict(candidate) | {
        "first_kept_line": branch.steps[candidate.depth].line,
        "net_benefit": candidate.net_benefit,
    }
    return {name: fields[name] for name in _CANDIDATE_FIELDS}


def _rows(
    session: SessionInScope, branch: Branch, run: Replay, turns: list[_Turn], made: dict[int, Row]
) -> list[Row]:
    running = (
        np.cumsum(run.costs * session.is_counted),
        np.cumsum(session.simulation.recorded.costs * session.is_counted),
    )
    overflowed = np.cumsum(run.by_step(run.overflows) * session.is_counted)
    cancellations = np.bincount(np.array(run.cancelled, int), minlength=len(session.counted))
    cancelled = np.cumsum(cancellations * session.is_counted)
    rows, overflowed_before, cancelled_before = [], 0, 0
    for number, turn in enumerate(turns):
        point = turn.point
        # Up to the next reply, so that a summary written between runs counts with its turn.
        end = point.position
        for depth in range(point.depth + 1, len(branch.steps)) if point.kind == RUN_END else ():
            if branch.replies[depth] > branch.replies[point.depth]:
                break
            end = branch.positions[depth]
        row = {
            "turn": number + 1,
            "line": branch.steps[point.depth].line,
            "in_run": point.kind != RUN_END,
            "context_tokens": turn.tokens,
            "window": point.window,
            "decision": "compact" if number in made else "skip",
            "reason": turn.decision.reason,
            **_candidate_row(branch, turn.evaluation.best()),
            "expected_requests": turn.evaluation.statistics.expected_requests,
            **made.get(number, dict.fromkeys(_COMPACTION_FIELDS)),
            "overflows": int(overflowed[end]) - overflowed_before,
            "cancelled_compactions": int(cancelled[end]) - cancelled_before,
            "running_cost": float(running[0][end]),
            "running_recorded_cost": float(running[1][end]),
        }
        overflowed_before, cancelled_before = int(overflowed[end]), int(cancelled[end])
        rows.append(row)
    return rows


def _compaction_rows(branch: Branch, run: Replay) -> list[Row]:
    tree, compactions = branch.ledger.tree, run.on_active_branch
    steps = run.ledger.positions
    active = np.flatnonzero(np.isin(steps, tree.active))
    starts = np.searchsorted(
        steps[active], [each.after for each in compactions], side="right"
    ).tolist()
    rows = []
    for number, (compaction, start) in enumerate(zip(compactions, starts, strict=True)):
        end = starts[number + 1] if starts[number + 1 :] else len(active)
        paid_after = _requests_to_pay(
            run, compaction, compactions[number - 1] if number else None, active[start:end]
        )
        values = (
            branch.ledger.steps[compaction.first_kept].line,
            compaction.kept_estimate,
            compaction.summarised_estimate,
            compaction.cost,
            paid_after is not None if compaction.cost else None,
            paid_after,
            len(active) - start,
            compaction.dropped_prompts,
            compaction.dropped_tokens,
            compaction.wiped_summary,
        )
        rows.append(dict(zip(_COMPACTION_FIELDS, values, strict=True)))
    return rows


def _requests_to_pay(
    run: Replay, compaction: Compaction, previous: Compaction | None, rows: Ints
) -> int | None:
    """Against going on without it, until the next compaction."""
    depths = run.timeline.ledger.tree.depths
    without = Contexts(
        depths[previous.first_kept] if previous else 0,
        np.asarray(run.contexts.dropped)[rows] - compaction.summarised_tokens,
        previous.summary if previous else 0.0,
    )
    gains = np.cumsum(price_rows(run.timeline, rows, without).cost - run.priced.cost[rows])
    paid = np.flatnonzero(gains > compaction.cost)
    return int(paid[0]) + 1 if len(paid) else None


def _explain(session: SessionInScope, branch: Branch, turns: list[_Turn]) -> Explanation:
    evaluation, settings = turns[-1].evaluation, asdict(session.settings)
    declined = sum(turn.decision.reason == "no-benefit" for turn in turns)
    return Explanation(
        asdict(evaluation.statistics) | {"evaluations_declined": declined},
        {name.upper(): value for name, value in settings.items() if name.startswith("dp_")},
        [_candidate_row(branch, each) for each in evaluation.ranked()[:_CANDIDATES_SHOWN]],
    )
