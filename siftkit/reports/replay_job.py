"""A policy's decisions through one session, and whether each compaction paid."""

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from siftkit.compaction.branch import RUN_END, Branch, Checkpoint
from siftkit.compaction.dp import Candidate, Evaluation
from siftkit.compaction.policies import on_active_branch, run_policy
from siftkit.compaction.policy import Context, Decision, context_tokens
from siftkit.compaction.replay import kept_estimate
from siftkit.history.job import Case, Job
from siftkit.ledger.cost import INTACT, Compaction, Contexts, Outcome, price_rows
from siftkit.reports.caveats import Caveats, caveats
from siftkit.reports.report import Row
from siftkit.settings.model import Settings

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
)
_CANDIDATES_SHOWN = 5


class Explanation(Struct):
    statistics: Row
    parameters: Row
    candidates: list[Row]


class SessionReplay(Struct):
    rows: list[Row]
    policy: str
    other_stages: bool
    bill: float
    cost: float  # after retrievals
    compactions: int
    recorded_compactions: int
    caveats: Caveats
    explanation: Explanation | None = None


class _Turn(Struct):
    point: Checkpoint
    tokens: int
    decision: Decision
    evaluation: Evaluation


class ReplayJob(Job[SessionReplay], frozen=True):
    explain: int | None = None
    result = SessionReplay
    defaults = {"policy": "dp"}  # noqa: RUF012
    staged_defaults = ("policy",)

    def needs_sift(self, settings: Settings) -> bool:
        return settings.sift

    def run(self, case: Case) -> SessionReplay:
        settings, simulation = case.settings, case.simulation
        branch = simulation.branch(settings)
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
                    _Turn(point, context_tokens(branch, point.depth, context), decision, evaluation)
                )
            if decision.cut is not None:
                turn_of_compaction.append(len(turns) - 1)

        outcome = run_policy(branch, settings, observe)
        made = dict(zip(turn_of_compaction, _compaction_rows(branch, outcome), strict=True))
        rows = _rows(case, branch, outcome, turns, made)
        others = settings.sift or settings.slim or settings.mask
        after = (
            simulation.outcome(settings, retrievals=True)
            if settings.sift or settings.slim
            else outcome
        )
        counts = [
            sum(case.counted[each.billed_to] for each in run.compactions)
            for run in (after, simulation.recorded)
        ]
        found = caveats(case, after, outcome, slim=settings.slim)
        for row in rows:
            row["unpriced_tokens"] = found.spent.unpriced_tokens
        result = SessionReplay(
            rows,
            settings.policy,
            others,
            case.total(simulation.recorded.costs),
            case.total(after.costs),
            counts[0],
            counts[1],
            found,
        )
        if self.explain is not None and self.explain <= len(turns):
            result.explanation = _explain(case, branch, turns[: self.explain])
        return result


def _candidate_row(branch: Branch, candidate: Candidate | None) -> Row:
    if candidate is None:
        return dict.fromkeys(_CANDIDATE_FIELDS)
    fields = asdict(candidate) | {
        "first_kept_line": branch.steps[candidate.cut].line,
        "net_benefit": candidate.net_benefit,
    }
    return {name: fields[name] for name in _CANDIDATE_FIELDS}


def _rows(
    case: Case, branch: Branch, outcome: Outcome, turns: list[_Turn], made: dict[int, Row]
) -> list[Row]:
    running = (
        np.cumsum(outcome.costs * case.mask),
        np.cumsum(case.simulation.recorded.costs * case.mask),
    )
    overflowed = np.cumsum(outcome.by_step(outcome.overflows) * case.mask)
    rows, overflowed_before = [], 0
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
            "running_cost": float(running[0][end]),
            "running_recorded_cost": float(running[1][end]),
        }
        overflowed_before = int(overflowed[end])
        rows.append(row)
    return rows


def _compaction_rows(branch: Branch, outcome: Outcome) -> list[Row]:
    tree, compactions = branch.ledger.tree, on_active_branch(outcome)
    steps = outcome.timeline.rows.step
    active = np.flatnonzero(np.isin(steps, tree.active))
    starts = np.searchsorted(
        steps[active], [each.after for each in compactions], side="right"
    ).tolist()
    rows = []
    for number, (compaction, start) in enumerate(zip(compactions, starts, strict=True)):
        end = starts[number + 1] if starts[number + 1 :] else len(active)
        paid_after = _requests_to_pay(
            outcome, compaction, compactions[number - 1] if number else None, active[start:end]
        )
        depths = tree.depths[compaction.after], tree.depths[compaction.first_kept]
        previous_cut = tree.depths[compactions[number - 1].first_kept] if number else 0
        sums = branch.estimates.sums(depths[0])
        values = (
            branch.steps[depths[1]].line,
            kept_estimate(branch, compaction),
            max(int(sums[depths[1]] - sums[previous_cut]), 0),
            compaction.cost,
            paid_after is not None if compaction.cost else None,
            paid_after,
            len(active) - start,
        )
        rows.append(dict(zip(_COMPACTION_FIELDS, values, strict=True)))
    return rows


def _requests_to_pay(
    outcome: Outcome, compaction: Compaction, previous: Compaction | None, rows: np.ndarray
) -> int | None:
    """Against going on without it, until the next compaction."""
    depths = outcome.timeline.ledger.tree.depths
    without = Contexts(
        depths[previous.first_kept] if previous else 0,
        outcome.contexts.dropped[rows] - compaction.summarised_tokens,
        previous.summary if previous else 0.0,
        INTACT,
    )
    gains = np.cumsum(price_rows(outcome.timeline, rows, without).cost - outcome.priced.cost[rows])
    paid = np.flatnonzero(gains > compaction.cost)
    return int(paid[0]) + 1 if len(paid) else None


def _explain(case: Case, branch: Branch, turns: list[_Turn]) -> Explanation:
    evaluation, settings = turns[-1].evaluation, asdict(case.settings)
    declined = sum(turn.decision.reason == "no-benefit" for turn in turns)
    return Explanation(
        asdict(evaluation.statistics) | {"evaluations_declined": declined},
        {name.upper(): value for name, value in settings.items() if name.startswith("dp_")},
        [_candidate_row(branch, each) for each in evaluation.ranked()[:_CANDIDATES_SHOWN]],
    )
