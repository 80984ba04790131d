"""The replay loop walks a session, and applies edits, re-reads and compactions to its context."""

from collections.abc import Callable, Sequence

import numpy as np

from siftkit.engine.compaction.branch import Branch
from siftkit.engine.compaction.checkpoint import RUN_END, Checkpoint
from siftkit.engine.compaction.context import Amendment, Amendments, Context
from siftkit.engine.compaction.dropping import drop_previous_tail
from siftkit.engine.compaction.editing import Editor, NextRequest, apply_edit, break_cache
from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.compaction.policy import Decision, Policy, policies
from siftkit.engine.compaction.summaries import SummarySize, summary_size
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import Changes, Summary
from siftkit.engine.ledger.cost import UNBROKEN, Compaction, Contexts, Replay
from siftkit.engine.ledger.loss import CALL_TOKENS, Charge, Reread, VisibleContext
from siftkit.engine.ledger.trace import Depth, Edit, Position, Step
from siftkit.tokens.pi import estimate

# Told of each run's end and each compaction on the active branch, before it takes effect.
Observer = Callable[[Checkpoint, Context, Decision], None]
RECORDED_POINT = "recorded"
BY_A_STAGE = "stage"


def run_policy(
    branch: Branch,
    parameters: Parameters,
    changes: Changes | None = None,
    editors: Sequence[Editor] = (),
    charge: Charge | None = None,
    observer: Observer | None = None,
) -> Replay:
    """Replay a session under the policy that the parameters name.

    One that starts in mid-conversation keeps its recorded compactions, since its unseen messages
    would be taken for a system prompt that no summary can shorten.
    """
    name = Parameters().policy if branch.ledger.trace.starts_midway else parameters.policy
    policy = policies()[name](branch, parameters).planned(charge)
    summary = summary_size(
        branch.ledger, parameters.summary_tokens, parameters.usual_summary_tokens
    )
    return replay(policy, summary, changes, editors, charge, observer)


def replay(
    policy: Policy,
    summary: SummarySize,
    changes: Changes | None = None,
    editors: Sequence[Editor] = (),
    charge: Charge | None = None,
    observer: Observer | None = None,
) -> Replay:
    """Replay a session under a policy.

    `changes` are by default the timeline's own. Without a `charge`, nothing is read again.
    """
    own = policy.branch.timeline.changes
    return _ReplayLoop(policy, summary, changes or own, editors, charge, observer).run()


class _ReplayLoop:
    def __init__(
        self,
        policy: Policy,
        summary: SummarySize,
        changes: Changes,
        editors: Sequence[Editor],
        charge: Charge | None,
        observer: Observer | None,
    ) -> None:
        self.policy, self.summary, self.changes = policy, summary, changes
        self.editors, self.charge, self.observer = editors, charge, observer
        self.branch: Branch = policy.branch
        self.timeline, self.ledger = self.branch.timeline, self.branch.ledger
        self.depths = self.ledger.tree.depths
        self.compactions: list[Compaction] = []
        self.edits: dict[Position, list[Edit]] = {}  # the editors'
        self.rereads: list[Reread] = []
        self.cancelled: list[Position] = []
        self.reused: dict[Position, Decision] = {}  # recorded compactions that the policy made
        self.awaited: Depth = -1  # of the latest of those
        self.written: set[Depth] = set()  # compactions whose tail some branch has cached

    def run(self) -> Replay:
        timeline, ledger, policy, changes = self.timeline, self.ledger, self.policy, self.changes
        depths, request_at, reaches = self.depths, ledger.request_at, timeline.reaches
        checks = policy.compacts or self.observer
        points = self.branch.checkpoints_at(policy.checks_inside_runs) if checks else {}
        usages = self.branch.usages if checks else {}
        charge, uses = self.charge, ledger.evidence.by_reply if self.charge else {}
        before = {*timeline.resizes, *changes.edits, *changes.cache_resets}
        after = {*timeline.summarised, *changes.summaries}
        rows, idle_up_to = list[float](), policy.idle_up_to
        for position, context in ledger.tree.walk(
            Context(VisibleContext.under(changes)), Context.fork
        ):
            if position in before:
                self._before_step(position, context)
            if position in reaches:
                if self.editors or context.just_compacted or context.changed_from is not None:
                    self._before_request(position, context)
                amended, added_tail = context.amendments, 0.0
                if amended.items and amended.items[-1][0] >= reaches[position]:
                    added_tail = amended.tokens_from(reaches[position])
                rows += (
                    context.kept,
                    context.dropped - amended.tokens,
                    context.summary,
                    context.readable,
                    added_tail,
                    context.after_recorded,
                )
                context.readable = UNBROKEN
                context.after_recorded = context.just_compacted = False
                context.request, context.sent = request_at[position], depths[position]
                if charge and (position in uses or charge.cautious or context.view.dropped):
                    self._read_again(position, context, charge)
            if position in usages:
                total, valid, surplus = usages[position]
                growth = 0 if surplus is None else round(surplus + context.offset)
                context.usage_sum += total and total + growth
                context.usage_count += 1
                if valid:
                    context.usage_tokens, context.usage_depth = valid + growth, depths[position]
            if position in after:
                self._after_step(position, context)
            if position in points:
                for point in points[position]:
                    if (
                        context.usage_tokens + point.unbilled > idle_up_to
                        or context.usage_depth <= context.compacted_at
                        or point.next_prompt + context.offset > point.window
                    ):
                        self._check(point, context)
        kept, dropped, summary, readable, added, recorded = np.array(rows, float).reshape(-1, 6).T
        contexts = Contexts(kept.astype(int), dropped, summary, readable, added, recorded > 0)
        edits = {position: tuple(made) for position, made in self.edits.items()}
        return Replay(
            timeline, contexts, self.compactions, edits, self.rereads, charge, self.cancelled
        )

    def _before_step(self, position: Position, context: Context) -> None:
        step = self.ledger.steps[position]
        if context.kept and (resize := self.timeline.resizes.get(position)):
            context.dropped += float(resize.before(context.kept))
        if step.rescale != 1.0:
            context.amendments = context.amendments.rescaled(step.rescale)
        for edit in step.edits:
            context.amendments.remove(self.depths[edit.target], rereads_too=False)
            context.view.edited[edit.target] = frozenset()
        for edit in self.changes.edits.get(position, ()):
            apply_edit(self.timeline, context, edit, position)
        if position in self.changes.cache_resets:
            context.readable = -UNBROKEN

    def _before_request(self, position: Position, context: Context) -> None:
        if context.just_compacted and context.readable > -UNBROKEN:
            if context.compacted_at in self.written:
                context.readable = UNBROKEN
            self.written.add(context.compacted_at)
        if self.ledger.steps[position].kind == kinds.REPLY and self.ledger.tree.is_active(position):
            request = NextRequest(position, self.timeline, context)
            for editor in self.editors:
                for edit in editor.edits_before(request):
                    self.edits.setdefault(position, []).append(edit)
                    apply_edit(self.timeline, context, edit, position)
        if context.changed_from is not None:
            break_cache(self.timeline, context, context.changed_from, position)
            context.changed_from = None

    def _read_again(self, reply: Position, context: Context, charge: Charge) -> None:
        """Read again what a reply needs and lacks. It stays with the message before the reply."""
        ledger, kept, view = self.ledger, context.kept, context.view
        rereads = ledger.evidence.rereads(reply, kept, view, charge)
        if charge.cautious:
            cut = ledger.first_sight.read_again(reply, self.changes, self.edits.get(reply, ()))
            rereads += [
                ledger.evidence.reread(reply, result, [], kept, view, charge)
                for result in cut
                if result not in view.reread and self.depths[result] >= kept
            ]
        for each in rereads:
            size, times = ledger.steps[each.message].size, charge.times
            by_pi, in_summary = estimate(size.chars) + CALL_TOKENS, size.in_summary + CALL_TOKENS
            depth = self.depths[reply] - 1
            context.amendments.add(
                Amendment(depth, True, each.tokens, times * by_pi, times * in_summary)
            )
            self.rereads.append(each)

    def _after_step(self, position: Position, context: Context) -> None:
        step, summaries = self.ledger.steps[position], self.changes.summaries
        if step.kind == kinds.RESET:
            self._start_from(context, position, position, 0.0)
        elif step.kind != kinds.COMPACTION or (
            position in summaries and self.policy.keeps_recorded
        ):
            if summary := summaries[position]:
                self._compact_for_stage(position, summary, context)
        elif (
            self.policy.keeps_recorded
            or position in self.reused
            or not self.ledger.tree.is_active(position)
        ):
            self._compact_as_recorded(position, step, context)

    def _check(self, point: Checkpoint, context: Context) -> None:
        if self.awaited > point.depth:
            return  # a compaction is already on its way
        decision = self.policy.check(point, context)
        if self.observer and (point.kind == RUN_END or decision.cut is not None):
            self.observer(point, context, decision)
        if decision.cancels:
            self.cancelled.append(point.position)
        if decision.cut is None:
            return
        if (same := self._same_as_recorded(point, context, decision.cut)) is not None:
            self.reused[same], self.awaited = decision, self.depths[same]
        else:
            self._apply(self._new_compaction(point, context, decision), context, decision.from_hook)

    def _same_as_recorded(self, point: Checkpoint, context: Context, cut: Depth) -> Position | None:
        """Find a recorded compaction that does just this, as its real size and cost are known."""
        if self.policy.uses_hindsight or self.summary.source == "given":
            return None
        branch = self.branch
        for depth in range(point.depth + 1, len(branch.steps)):
            step, position = branch.steps[depth], branch.positions[depth]
            if step.kind == kinds.REPLY:
                break
            if step.kind == kinds.COMPACTION and step.first_kept >= 0:
                same_start = branch.same_cut(context.kept, self.timeline.kept_before[position])
                same_cut = branch.same_cut(cut, self.depths[step.first_kept])
                return position if same_start and same_cut else None
        return None

    def _new_compaction(
        self, point: Checkpoint, context: Context, decision: Decision
    ) -> Compaction:
        branch, ledger, cut = self.branch, self.ledger, decision.cut
        assert cut is not None
        request = branch.payer(point, context.request)
        written = self.policy.summarise(point, context, decision, self.summary)
        return Compaction(
            after=point.position,
            first_kept=branch.positions[cut],
            recorded=False,
            billed_to=point.position if request is None else ledger.requests[request],
            summary=written.tokens,
            input_tokens=written.input_tokens,
            output_tokens=written.output_tokens,
            cost=written.cost,
            estimated=True,
            reason=decision.reason,
            from_hook=decision.from_hook,
            tokens_before=self.policy.context_tokens(point.depth, context),
        )

    def _compact_for_stage(self, position: Position, summary: Summary, context: Context) -> None:
        decision = Decision(BY_A_STAGE, self.depths[summary.first_kept])
        if self.depths[summary.first_kept] <= context.kept:  # the policy has been there first
            return
        point = self._point_at(position, context)
        if self.observer:
            self.observer(point, context, decision)
        compaction = self._new_compaction(point, context, decision)
        if summary.tokens is not None:
            compaction.summary, compaction.cost, compaction.from_hook = summary.tokens, 0.0, True
            compaction.input_tokens = compaction.output_tokens = 0
        self._apply(compaction, context)
        context.view.summary = summary.keeps

    def _point_at(self, position: Position, context: Context) -> Checkpoint:
        ledger, request = self.ledger, context.request
        model = ledger.steps[position if request is None else ledger.requests[request]].model
        depth, window = self.depths[position], ledger.window_of(model)
        return Checkpoint(position, depth, RECORDED_POINT, model, window, None)

    def _compact_as_recorded(self, position: Position, step: Step, context: Context) -> None:
        ledger, first_kept = self.ledger, step.kept_from(position)
        cut = self.depths[first_kept]
        if self.changes.summaries and cut < context.kept:  # a stage has cut deeper already
            return
        if self.observer and ledger.tree.is_active(position) and position not in self.reused:
            self.observer(self._point_at(position, context), context, Decision("recorded", cut))
        written = self.policy.summarise_as_recorded(position, context)
        decision = self.reused.get(position) or Decision("recorded")
        compaction = Compaction(
            after=position,
            first_kept=first_kept,
            recorded=True,
            billed_to=position,
            summary=written.tokens,
            input_tokens=written.input_tokens,
            output_tokens=written.output_tokens,
            cost=written.cost,
            estimated=not (step.usage and step.usage.tokens),
            reason=decision.reason,
        )
        self._apply(compaction, context, decision.from_hook)

    def _apply(self, compaction: Compaction, context: Context, drops_tail: bool = False) -> None:
        if drops_tail:
            drop_previous_tail(self.branch, compaction, context)
        now, cut = self.depths[compaction.after], self.depths[compaction.first_kept]
        if self.ledger.tree.is_active(compaction.after):
            branch, start = self.branch, min(context.kept, cut)
            compaction.kept_estimate = branch.estimate_between(context, cut, now + 1, now)
            compaction.summarised_estimate = branch.estimate_between(context, start, cut, now)
        held = context.offset - context.summary
        self._start_from(context, compaction.first_kept, compaction.after, compaction.summary)
        compaction.summarised_tokens = held - (context.offset - context.summary)
        self.compactions.append(compaction)
        context.compactions += 1
        context.readable = UNBROKEN if compaction.recorded else self.policy.cached_after(context)
        context.after_recorded, context.just_compacted = (
            compaction.recorded,
            not compaction.recorded,
        )

    def _start_from(
        self, context: Context, first_kept: Position, now: Position, summary: float
    ) -> None:
        cut = self.depths[first_kept]
        keeps_nothing = cut > self.depths[now]  # and the step at the cut may yet resize the rest
        dropped = (
            self.timeline.whole[now] if keeps_nothing else self.timeline.dropped(first_kept, now)
        )
        context.kept, context.dropped = cut, dropped
        context.summary, context.compacted_at = summary, self.depths[now]
        context.amendments = Amendments(context.amendments.between(cut))
        context.view.forget_before(cut, self.depths)
        context.view.summary = frozenset()
