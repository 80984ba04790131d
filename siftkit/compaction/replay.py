"""The replay loop: walk the session, let a policy decide, and have the ledger price the result."""

from collections.abc import Callable
from copy import copy
from statistics import median

import numpy as np
from msgspec import Struct

from siftkit.compaction.branch import RUN_END, Branch, Checkpoint
from siftkit.compaction.parameters import DEFAULT_SUMMARY_TOKENS
from siftkit.compaction.policy import Context, Decision, Policy, context_tokens
from siftkit.ledger import trace as kinds
from siftkit.ledger.cost import (
    INTACT,
    RECORDED,
    SIMULATED,
    Compaction,
    Contexts,
    Outcome,
    summary_input,
)
from siftkit.ledger.estimates import SUMMARY_WRAPPER_TOKENS
from siftkit.ledger.ledger import Ledger
from siftkit.ledger.timeline import Timeline
from siftkit.ledger.trace import Step

# Told of each run's end and each compaction on the active branch, before it takes effect.
Observer = Callable[[Checkpoint, Context, Decision], None]
RECORDED_POINT = "recorded"


class SummarySize(Struct, frozen=True):
    tokens: float  # in the context, with its wrapper
    output: int  # written by the model, thinking included
    source: str  # "given", "session" or "default"


def summary_size(ledger: Ledger, given: int | None) -> SummarySize:
    own = [step for step in ledger.steps if step.kind == kinds.COMPACTION]
    if given is not None or not own:
        tokens = DEFAULT_SUMMARY_TOKENS if given is None else given
        return SummarySize(
            tokens + SUMMARY_WRAPPER_TOKENS, tokens, "default" if given is None else "given"
        )
    outputs = [
        (step.usage and step.usage.output) or step.summary - SUMMARY_WRAPPER_TOKENS for step in own
    ]
    return SummarySize(median(step.summary for step in own), round(median(outputs)), "session")


def predicted_summary_request(
    timeline: Timeline, position: int, previous_summary: float
) -> tuple[int, int]:
    """Input and output tokens of a recorded compaction, from its text alone."""
    steps = timeline.ledger.steps
    step = steps[position]
    splits = step.first_kept >= 0 and steps[step.first_kept].kind not in kinds.TURN_OPENERS
    tokens = summary_input(timeline.summarised[position][0], previous_summary, True, splits)
    return int(tokens), round(step.summary - SUMMARY_WRAPPER_TOKENS)


def replay(policy: Policy, summary: SummarySize, observer: Observer | None = None) -> Outcome:
    return _Replay(policy, summary, observer).run()


class _Replay:
    def __init__(self, policy: Policy, summary: SummarySize, observer: Observer | None) -> None:
        self.policy, self.summary, self.observer = policy, summary, observer
        self.branch: Branch = policy.branch
        self.timeline, self.ledger = self.branch.timeline, self.branch.ledger
        self.compactions: list[Compaction] = []
        self.reused: dict[int, str] = {}  # recorded compactions that the policy made too, and why

    def run(self) -> Outcome:
        timeline, ledger, policy = self.timeline, self.ledger, self.policy
        steps, depths, request_at = ledger.steps, ledger.tree.depths, ledger.request_at
        resizes, heads, before = timeline.resizes, timeline.heads, timeline.before
        checks = policy.checks_run_ends or policy.checks_runs or self.observer
        checkpoints = self.branch.checkpoints_at if checks else {}
        states: list[tuple[float, float, float, float]] = []
        written: set[int] = set()
        for position, context in ledger.tree.walk(Context(), copy):
            step = steps[position]
            if position in resizes and context.kept:
                context.dropped += float(resizes[position].before(context.kept))
            if position in heads:
                if context.rewritten == SIMULATED:  # only one branch pays to write the tail
                    context.rewritten = INTACT if context.compacted_at in written else SIMULATED
                    written.add(context.compacted_at)
                states.append((context.kept, context.dropped, context.summary, context.rewritten))
                context.rewritten, context.request = INTACT, request_at[position]
            if checks and step.kind == kinds.REPLY and (usage := step.usage):
                total = usage.tokens if usage.total_tokens is None else usage.total_tokens
                growth = 0
                if position in heads:
                    held = before[position] - context.dropped
                    growth = round(heads[position] + context.summary + held) - usage.prompt
                context.usage_sum += total and total + growth
                context.usage_count += 1
                if (total := total or usage.tokens) and not step.failed:
                    context.usage_tokens, context.usage_depth = total + growth, depths[position]
            elif step.kind == kinds.COMPACTION:
                self._recorded(position, step, context)
            if position in checkpoints:
                for point in checkpoints[position]:
                    if point.kind == RUN_END or policy.checks_runs:
                        self._check(point, context)
        columns = np.array(states, float).reshape(-1, 4)[timeline.rows.request].T
        contexts = Contexts(columns[0].astype(int), *columns[1:])
        return Outcome(timeline, contexts, self.compactions)

    def _check(self, point: Checkpoint, context: Context) -> None:
        if self.reused and self.ledger.tree.depths[max(self.reused)] > point.depth:
            return  # a compaction is already on its way
        decision = self.policy.check(point, context)
        if self.observer and (point.kind == RUN_END or decision.cut is not None):
            self.observer(point, context, decision)
        if decision.cut is None:
            return
        if (same := self._same_as_recorded(point, context, decision.cut)) is not None:
            self.reused[same] = decision.reason
        else:
            self._simulated(point, context, decision.cut, decision.reason)

    def _same_as_recorded(self, point: Checkpoint, context: Context, cut: int) -> int | None:
        """The recorded compaction that does just this, whose real size and cost are known."""
        if not self.policy.reuses_recorded or self.summary.source == "given":
            return None
        branch, depths = self.branch, self.ledger.tree.depths
        for depth in range(point.depth + 1, len(branch.steps)):
            step, position = branch.steps[depth], branch.positions[depth]
            if step.kind == kinds.REPLY:
                break
            if step.kind == kinds.COMPACTION and step.first_kept >= 0:
                same_start = branch.same_cut(context.kept, self.timeline.kept_before[position])
                return (
                    position
                    if same_start and branch.same_cut(cut, depths[step.first_kept])
                    else None
                )
        return None

    def _simulated(self, point: Checkpoint, context: Context, cut: int, reason: str) -> None:
        branch, ledger = self.branch, self.ledger
        request = branch.payer(point, context.request)
        start = context.kept if self.policy.resummarises_tail else context.compacted_at + 1
        tokens = int(branch.summary_request(point.depth, context.kept, start, cut, context.summary))
        output = self.summary.output
        compaction = Compaction(
            after=point.position,
            first_kept=branch.positions[cut],
            recorded=False,
            billed_to=point.position if request is None else ledger.requests[request],
            summary=self.summary.tokens,
            input_tokens=tokens,
            output_tokens=output,
            cost=self._price(request, tokens, output),
            estimated=True,
            tokens_before=context_tokens(branch, point.depth, context),
            reason=reason,
        )
        self._apply(compaction, context, SIMULATED)

    def _recorded(self, position: int, step: Step, context: Context) -> None:
        ledger, request = self.ledger, context.request
        active = ledger.tree.is_active(position)
        if active and not self.policy.keeps_recorded and position not in self.reused:
            return
        depth = ledger.tree.depths[position]
        first_kept = step.kept_from(position)
        if self.observer and active and position not in self.reused:
            point = Checkpoint(position, depth, RECORDED_POINT, ledger.window_of(step.model), None)
            self.observer(point, context, Decision("recorded", ledger.tree.depths[first_kept]))
        billed = step.usage if step.usage and step.usage.tokens else None
        if billed:
            change = max(round(self.timeline.summarised[position][1]), -billed.input)
            tokens, output = billed.prompt + change, billed.output
            cost = ledger.prices.charge(step.model, billed)[0]
            if change and request is not None:
                cost += float(ledger.price(request, change, 0, 0, 0, tier_prompt=tokens))
        else:
            tokens, output = predicted_summary_request(self.timeline, position, context.summary)
            cost = self._price(request, tokens, output)
        compaction = Compaction(
            after=position,
            first_kept=first_kept,
            recorded=True,
            billed_to=position,
            summary=step.summary,
            input_tokens=tokens,
            output_tokens=output,
            cost=cost,
            estimated=billed is None,
            tokens_before=0,
            reason=self.reused.get(position, "recorded"),
        )
        self._apply(compaction, context, RECORDED)

    def _price(self, request: int | None, tokens: int, output: int) -> float:
        if request is None:
            return 0.0
        return float(self.ledger.price(self.ledger.typical(request), tokens, output, 0, 0))

    def _apply(self, compaction: Compaction, context: Context, rewritten: int) -> None:
        tree, after = self.ledger.tree, compaction.after
        now, cut = tree.depths[after], tree.depths[compaction.first_kept]
        dropped = self.timeline.dropped(compaction.first_kept, after)
        compaction.kept_tokens = self.timeline.whole[after] - dropped
        compaction.summarised_tokens = dropped - context.dropped
        self.compactions.append(compaction)
        context.kept, context.dropped, context.summary = cut, dropped, compaction.summary
        context.rewritten, context.compacted_at = rewritten, now
        context.compactions += 1


def kept_estimate(branch: Branch, compaction: Compaction) -> int:
    """Pi's estimate of what a compaction on the active branch kept."""
    depths = branch.ledger.tree.depths
    sums = branch.estimates.sums(depths[compaction.after])
    return int(sums[depths[compaction.after] + 1] - sums[depths[compaction.first_kept]])
