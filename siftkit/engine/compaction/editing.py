"""This applies edits during a replay: to the context, to what it shows, and to the cache."""

from collections.abc import Iterable
from typing import Protocol

from msgspec import Struct

from siftkit.engine.compaction.context import Amendment, Context
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.cache_rules import LOOK_BACK
from siftkit.engine.ledger.timeline import Timeline
from siftkit.engine.ledger.trace import Depth, Edit, Position, Step
from siftkit.tokens.pi import estimate


class NextRequest(Struct):
    """This is the request that is about to be sent, as the scenario has shaped it so far."""

    position: Position
    timeline: Timeline
    context: Context

    @property
    def prompt_tokens(self) -> float:
        timeline, position = self.timeline, self.position
        return timeline.heads[position] + timeline.before[position] + self.context.offset

    @property
    def is_cold(self) -> bool:
        """Say whether the messages would have to be written to the cache again anyway."""
        ledger, context = self.timeline.ledger, self.context
        if context.readable <= 0:
            return True
        previous = None if context.request is None else ledger.requests[context.request]
        warm = previous is not None and ledger.is_warm(ledger.steps[previous], self.position)
        missed = ledger.steps[self.position].reach == kinds.FRONT
        return missed and (context.after_recorded or not warm)

    def holds(self, message: Position) -> bool:
        return self.timeline.ledger.tree.depths[message] >= self.context.kept

    def tokens_of(self, message: Position) -> float:
        """Count a message's tokens, with what was read again just after it."""
        depth = self.timeline.ledger.tree.depths[message]
        added = self.context.amendments.tokens_from(depth, depth + 1)
        return _unedited_tokens(self.timeline, message, self.position) + added


class Editor(Protocol):
    """An editor decides edits along the active branch as one replay goes. It may hold state."""

    def edits_before(self, request: NextRequest) -> Iterable[Edit]:
        """Return the edits to make just before that request."""


def _unedited_tokens(timeline: Timeline, message: Position, now: Position) -> float:
    return timeline.through(message, now) - timeline.dropped(message, now)


def apply_edit(timeline: Timeline, context: Context, edit: Edit, now: Position) -> None:
    depth, view = timeline.ledger.tree.depths[edit.target], context.view
    if depth < context.kept:
        return
    hides = edit.keeps is not None
    if edit.keeps is None:
        view.edited.pop(edit.target, None)
    else:
        view.edited[edit.target] = edit.keeps
        if depth in view.reread.values():
            view.reread = {at: where for at, where in view.reread.items() if where != depth}
    was = timeline.size(edit.target)
    change = Amendment(
        depth,
        False,
        edit.size.tokens - _unedited_tokens(timeline, edit.target, now),
        estimate(edit.size.chars) - estimate(was.chars),
        edit.size.in_summary - was.in_summary,
    )
    removed = context.amendments.remove(depth, rereads_too=hides)
    context.amendments.add(change)
    if depth < context.sent and abs(change.tokens - removed) > 1e-6:
        earlier = context.changed_from
        context.changed_from = edit.target if earlier is None else min(earlier, edit.target)


def break_cache(timeline: Timeline, context: Context, changed: Position, now: Position) -> None:
    """Limit what the request at `now` can read, given the first message that changed."""
    ledger = timeline.ledger
    depths, end = ledger.tree.depths, changed
    if depths[changed] < context.kept:
        return
    if ledger.cache_rule(ledger.steps[now].model).has_breakpoints:
        end = _breakpoint(timeline, context, depths[changed], now)
        recent = context.rewritten[-LOOK_BACK:]
        context.rewritten = (*recent, (depths[changed], depths[now]))
    readable = 0.0
    if end >= 0:
        after = context.amendments.tokens_from(depths[end])
        readable = timeline.dropped(end, now) + context.offset - after
    context.readable = min(context.readable, readable)


def _breakpoint(timeline: Timeline, context: Context, changed: Depth, now: Position) -> Position:
    """Find the latest request in reach whose whole prompt is unchanged and cached, or -1."""
    ledger, steps = timeline.ledger, timeline.ledger.steps
    position, passed = steps[now].parent, 0
    while position >= 0 and (depth := ledger.tree.depths[position]) > context.compacted_at:
        step = steps[position]
        passed += _positions_in(step, steps[step.parent])
        if passed > LOOK_BACK:
            break
        if step.is_request and context.kept <= depth <= changed:
            is_stale = any(start < depth < end for start, end in context.rewritten)
            if not is_stale:
                return position if ledger.is_warm(step, now) else -1
        position = step.parent
    return -1


def _positions_in(step: Step, previous: Step) -> int:
    """Count a step's cache positions. Adjacent tool calls share one, as do adjacent results."""
    if step.kind == kinds.REPLY:
        shares = step.thinking_share, step.call_share, 1 - step.thinking_share - step.call_share
        return sum(share > 0.001 for share in shares) * (not step.failed)
    return step.kind in kinds.MESSAGES and not step.kind == previous.kind == kinds.RESULT
