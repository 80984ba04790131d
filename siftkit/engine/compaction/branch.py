"""This lays out the active branch of a session for the policies. Lists are indexed by depth."""

from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from siftkit.engine.compaction.checkpoint import IN_RUN, RUN_END, RUN_START, Checkpoint
from siftkit.engine.compaction.context import Context
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.arrays import Depths, Flags, Floats, Ints
from siftkit.engine.ledger.timeline import Timeline
from siftkit.engine.ledger.trace import Depth, Position, Request, Size
from siftkit.tokens.pi import estimate

_PASSED_OVER = (kinds.METADATA, kinds.COMPACTION, kinds.USAGE)
_TURNS = (kinds.USER, kinds.BASH, kinds.CUSTOM)


class RunningSums:
    """This keeps running sums of a size that recorded edits change as the session goes on."""

    def __init__(self, sizes: list[float], edits: list[tuple[Depth, Depth, float]]) -> None:
        self._sizes = sizes
        self._edits = edits  # the depth at which each is made, its target, and the new size
        self._made = [made for made, _, _ in edits]
        self._start_over()

    def _start_over(self) -> None:
        self._applied, self._current = 0, np.array([0.0, *self._sizes])
        self._sums: Floats = np.cumsum(self._current)
        self._valid = len(self._sums)  # how many of the sums are up to date

    def sums(self, now: Depth) -> Floats:
        """Return for each depth the total of the steps before it, after the edits up to `now`."""
        return self._updated(now, len(self._sums))

    def so_far(self, now: Depth) -> Floats:
        """Return `sums` only through the step at `now`, so that an edit costs little."""
        return self._updated(now, now + 2)

    def _updated(self, now: Depth, length: int) -> Floats:
        due = bisect_right(self._made, now)
        if due < self._applied:
            self._start_over()
        for _, target, size in self._edits[self._applied : due]:
            self._current[target + 1] = size
            self._valid = min(self._valid, target + 1)
        self._applied = due
        if self._valid < length:
            stale = self._sums[self._valid - 1 : length]
            stale[1:] = self._current[self._valid : length]
            stale.cumsum(out=stale)
            self._valid = length
        return self._sums[:length]


class Branch:
    """A branch answers a policy's questions about the session, and works each out on first use."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline, self.ledger = timeline, timeline.ledger
        self.positions = self.ledger.tree.active
        self.steps = [self.ledger.steps[position] for position in self.positions]
        self.kinds = [step.kind for step in self.steps]
        self.plans: dict[object, Any] = {}  # for a policy that searches before it replays
        self._checkpoints_at: dict[bool, dict[Position, list[Checkpoint]]] = {}

    @cached_property
    def checkpoints(self) -> list[Checkpoint]:
        points: list[Checkpoint] = []
        replies = [depth for depth, kind in enumerate(self.kinds) if kind == kinds.REPLY]
        in_run, trusted = False, -1
        for depth, following in zip(replies, [*replies[1:], None], strict=False):
            step, position = self.steps[depth], self.positions[depth]
            terms = step.model, self.ledger.window_of(step.model)
            before = depth - 1
            while before >= 0 and self.kinds[before] in _PASSED_OVER:
                before -= 1
            if depth != replies[0]:
                kind = IN_RUN if in_run else RUN_START
                head = self.timeline.heads.get(position)
                prompt = 0.0 if head is None else head + self.timeline.before[position]
                moment = self.positions[before], before, kind
                unbilled = float("inf")
                if in_run and trusted >= 0 and not self.edited_between(trusted, before):
                    sums = self.estimates_with_system.so_far(before)
                    unbilled = sums.item(before + 1) - sums.item(trusted + 1)
                points.append(Checkpoint(*moment, *terms, position, prompt, unbilled))
            if position in self.usages and self.usages[position][1]:
                trusted = depth
            in_run = step.stop == "toolUse"
            if not in_run:
                next_reply = following and self.positions[following]
                points.append(Checkpoint(position, depth, RUN_END, *terms, next_reply))
        return points

    def checkpoints_at(self, inside_runs: bool) -> dict[Position, list[Checkpoint]]:
        if inside_runs not in self._checkpoints_at:
            points = self._checkpoints_at[inside_runs] = {}
            for point in self.checkpoints:
                if inside_runs or point.kind == RUN_END:
                    points.setdefault(point.position, []).append(point)
        return self._checkpoints_at[inside_runs]

    @cached_property
    def usages(self) -> dict[Position, tuple[int, int, float | None]]:
        """Give three figures for each reply.

        They are its total tokens, the same or 0 if the reply failed, and by how much the
        timeline's whole history exceeds its prompt.
        """
        timeline, found = self.timeline, {}
        for position, step in zip(self.positions, self.steps, strict=True):
            if step.kind == kinds.REPLY and (usage := step.usage and step.usage.request):
                total = usage.tokens if usage.total_tokens is None else usage.total_tokens
                head = timeline.heads.get(position)
                surplus = None if head is None else head + timeline.before[position] - usage.prompt
                found[position] = total, 0 if step.failed else total or usage.tokens, surplus
        return found

    @cached_property
    def _sizes(self) -> list[Size]:
        return list(map(self.timeline.size, self.positions))

    @cached_property
    def _edits(self) -> list[tuple[Depth, Depth, Size]]:
        """List the recorded edits. A scenario's own are amendments to its context."""
        tree, steps = self.ledger.tree, self.ledger.steps
        return [
            (tree.depths[position], tree.depths[edit.target], edit.size)
            for position in self.timeline.resizes
            if tree.is_active(position)
            for edit in steps[position].edits
            if steps[edit.target].kind != kinds.PI_DOCS
        ]

    @cached_property
    def _edit_depths(self) -> list[int]:
        return [made for made, _, _ in self._edits]

    def edited_between(self, after: Depth, now: Depth) -> bool:
        made = self._edit_depths
        return bool(made) and bisect_right(made, after) < bisect_right(made, now)

    @cached_property
    def estimates(self) -> RunningSums:
        """Sum the messages at four characters a token, without the system prompt."""
        return self._estimates(with_system=False)

    @cached_property
    def estimates_with_system(self) -> RunningSums:
        return self._estimates(with_system=True)

    def _estimates(self, with_system: bool) -> RunningSums:
        added = self.timeline.changes.prompt_chars
        sizes: list[float] = [
            estimate(size.chars + added.get(at, 0)) if with_system or kind != kinds.SYSTEM else 0
            for at, size, kind in zip(self.positions, self._sizes, self.kinds, strict=True)
        ]
        return RunningSums(
            sizes, [(made, at, estimate(size.chars)) for made, at, size in self._edits]
        )

    @cached_property
    def in_summary(self) -> RunningSums:
        edits = [(made, target, size.in_summary) for made, target, size in self._edits]
        return RunningSums([size.in_summary for size in self._sizes], edits)

    @cached_property
    def dp_sums(self) -> list[int]:
        """Give running sums of the DP extension's sizes, which ignore edits."""
        added = self.timeline.changes.prompt_chars
        sizes = [
            estimate(
                size.chars + added.get(position, 0) if step.json_chars is None else step.json_chars
            )
            + (step.kind in (kinds.CUSTOM_ENTRY, kinds.BRANCH_SUMMARY))
            for position, step, size in zip(self.positions, self.steps, self._sizes, strict=True)
        ]
        return [0, *accumulate(sizes)]

    @cached_property
    def cuts(self) -> list[int]:
        return [depth for depth, kind in enumerate(self.kinds) if kind in kinds.CUT_POINTS]

    @cached_property
    def openers(self) -> Ints:
        """Find for each depth the message that opened its turn, or -1."""
        marks = (
            depth if kind in kinds.TURN_OPENERS else -1 for depth, kind in enumerate(self.kinds)
        )
        return np.array(list(accumulate(marks, max)), int)

    @cached_property
    def turns(self) -> list[int]:
        """Count, at each depth, the user's prompts and shell commands and extensions' messages."""
        return list(accumulate(int(kind in _TURNS) for kind in self.kinds))

    @cached_property
    def replies(self) -> list[int]:
        return list(accumulate(int(kind == kinds.REPLY) for kind in self.kinds))

    def payer(self, point: Checkpoint, previous: Request | None) -> Request | None:
        """Choose the request to bill a summary with: the one that waits for it, else the last."""
        if point.kind == RUN_END or point.next_reply is None:
            return previous
        return self.ledger.request_at.get(point.next_reply, previous)

    def cuts_between(self, first: Depth, last: Depth) -> tuple[int, int]:
        """Find the slice of `cuts` that lies within these depths."""
        return bisect_left(self.cuts, first), bisect_right(self.cuts, last)

    def same_cut(self, one: Depth, other: Depth) -> bool:
        return bisect_left(self.cuts, one) == bisect_left(self.cuts, other)

    def splits_turn(self, kept: Depths, cut: Depths) -> Flags:
        splits: Flags = (self.openers[cut] != cut) & (self.openers[cut] >= kept)
        return splits

    def estimate_between(self, context: Context, start: Depth, end: Depth, now: Depth) -> int:
        """Estimate these messages at four characters a token, with the scenario's amendments."""
        sums = self.estimates.so_far(now)
        amended = sum(each.estimate for each in context.amendments.between(start, end))
        return int(sums[end] - sums[start]) + amended
