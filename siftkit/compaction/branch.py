"""The active branch as a policy sees it. Lists are indexed by depth."""

from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import accumulate
from typing import Any, Final

import numpy as np
from msgspec import Struct

from siftkit.ledger import trace as kinds
from siftkit.ledger.cost import summary_input
from siftkit.ledger.timeline import Timeline
from siftkit.ledger.trace import Bulk
from siftkit.tokens.local import Floats
from siftkit.tokens.pi import estimate

RUN_START: Final = "run start"
IN_RUN: Final = "in run"
RUN_END: Final = "run end"

_PASSED_OVER = (kinds.METADATA, kinds.COMPACTION, kinds.USAGE)
_TURNS = (kinds.USER, kinds.BASH, kinds.CUSTOM)


class Checkpoint(Struct, frozen=True, gc=False):
    """A moment just after a step, at which a policy may compact."""

    position: int
    depth: int
    kind: str
    window: int
    next_reply: int | None


class Tally:
    """Running sums of a size that context edits change as the session goes on."""

    def __init__(self, sizes: list[float], edits: list[tuple[int, int, float]]) -> None:
        self._sizes = sizes
        self._edits = edits  # the depth at which each is made, its target, and the new size
        self._made = [made for made, _, _ in edits]
        self._start_over()

    def _start_over(self) -> None:
        self._applied, self._current = 0, np.array([0.0, *self._sizes])
        self._sums: Floats = np.cumsum(self._current)

    def sums(self, now: int) -> Floats:
        """Element d is the total of the steps before depth d, after the edits up to `now`."""
        due = bisect_right(self._made, now)
        if due < self._applied:
            self._start_over()
        if due > self._applied:
            for _, target, size in self._edits[self._applied : due]:
                self._current[target + 1] = size
            self._applied, self._sums = due, np.cumsum(self._current)
        return self._sums


class Branch:
    """Everything is worked out on first use: the `recorded` and `none` policies need little."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline, self.ledger = timeline, timeline.ledger
        self.positions = self.ledger.tree.active
        self.steps = [self.ledger.steps[position] for position in self.positions]
        self.kinds = [step.kind for step in self.steps]

    @cached_property
    def checkpoints(self) -> list[Checkpoint]:
        points: list[Checkpoint] = []
        replies = [depth for depth, kind in enumerate(self.kinds) if kind == kinds.REPLY]
        in_run = False
        for depth, following in zip(replies, [*replies[1:], None], strict=False):
            step, position = self.steps[depth], self.positions[depth]
            window = self.ledger.window_of(step.model)
            before = depth - 1
            while before >= 0 and self.kinds[before] in _PASSED_OVER:
                before -= 1
            if depth != replies[0]:
                kind = IN_RUN if in_run else RUN_START
                points.append(Checkpoint(self.positions[before], before, kind, window, position))
            in_run = step.stop == "toolUse"
            if not in_run:
                next_reply = following and self.positions[following]
                points.append(Checkpoint(position, depth, RUN_END, window, next_reply))
        return points

    @cached_property
    def checkpoints_at(self) -> dict[int, list[Checkpoint]]:
        points: dict[int, list[Checkpoint]] = {}
        for point in self.checkpoints:
            points.setdefault(point.position, []).append(point)
        return points

    @cached_property
    def _bulks(self) -> list[Bulk]:
        bulks = [self.timeline.bulk(position) for position in self.positions]
        for position, retrievals in self.timeline.changes.retrievals.items():
            if self.ledger.tree.is_active(position):
                depth = self.ledger.tree.depths[position]
                parts = [bulks[depth], *(each.bulk for each in retrievals)]
                bulks[depth] = Bulk(
                    0.0, sum(each.chars for each in parts), sum(each.spoken for each in parts)
                )
        return bulks

    @cached_property
    def _edits(self) -> list[tuple[int, int, Bulk]]:
        depths = self.ledger.tree.depths
        return [
            (depths[position], depths[edit.target], edit.bulk)
            for position in self.timeline.resizes
            if self.ledger.tree.is_active(position)
            for edit in self.timeline.edits_at(position)
            if self.ledger.steps[edit.target].kind != kinds.PI_DOCS
        ]

    @cached_property
    def _edit_depths(self) -> list[int]:
        return [made for made, _, _ in self._edits]

    def edited_between(self, after: int, now: int) -> bool:
        made = self._edit_depths
        return bool(made) and bisect_right(made, after) < bisect_right(made, now)

    @cached_property
    def estimates(self) -> Tally:
        """Pi's estimates of the messages, without the system prompt."""
        return self._estimates(with_system=False)

    @cached_property
    def estimates_with_system(self) -> Tally:
        return self._estimates(with_system=True)

    def _estimates(self, with_system: bool) -> Tally:
        added = self.timeline.changes.prompt_chars
        sizes: list[float] = [
            estimate(bulk.chars + added.get(at, 0)) if with_system or kind != kinds.SYSTEM else 0
            for at, bulk, kind in zip(self.positions, self._bulks, self.kinds, strict=True)
        ]
        return Tally(sizes, [(made, at, estimate(bulk.chars)) for made, at, bulk in self._edits])

    @cached_property
    def spoken(self) -> Tally:
        edits = [(made, target, bulk.spoken) for made, target, bulk in self._edits]
        return Tally([bulk.spoken for bulk in self._bulks], edits)

    @cached_property
    def dp_sums(self) -> list[int]:
        """Running sums of the DP extension's sizes, which ignore edits."""
        added = self.timeline.changes.prompt_chars
        sizes = [
            estimate(
                bulk.chars + added.get(position, 0) if step.dp_chars is None else step.dp_chars
            )
            + (step.kind in (kinds.CUSTOM_ENTRY, kinds.BRANCH_SUMMARY))
            for position, step, bulk in zip(self.positions, self.steps, self._bulks, strict=True)
        ]
        return [0, *accumulate(sizes)]

    @cached_property
    def cuts(self) -> list[int]:
        return [depth for depth, kind in enumerate(self.kinds) if kind in kinds.CUT_POINTS]

    @cached_property
    def openers(self) -> Any:
        """The latest turn opener at or before each depth, or -1."""
        marks = (
            depth if kind in kinds.TURN_OPENERS else -1 for depth, kind in enumerate(self.kinds)
        )
        return np.array(list(accumulate(marks, max)), int)

    @cached_property
    def turns(self) -> list[int]:
        return list(accumulate(int(kind in _TURNS) for kind in self.kinds))

    @cached_property
    def replies(self) -> list[int]:
        return list(accumulate(int(kind == kinds.REPLY) for kind in self.kinds))

    def payer(self, point: Checkpoint, previous: int | None) -> int | None:
        """The request that a summary is billed with: the one that waits for it, else the last."""
        if point.kind == RUN_END or point.next_reply is None:
            return previous
        return self.ledger.request_at.get(point.next_reply, previous)

    def cuts_between(self, first: int, last: int) -> tuple[int, int]:
        """The slice of `cuts` that lies within these depths."""
        return bisect_left(self.cuts, first), bisect_right(self.cuts, last)

    def same_cut(self, one: int, other: int) -> bool:
        return bisect_left(self.cuts, one) == bisect_left(self.cuts, other)

    def splits_turn(self, kept: Any, cut: Any) -> Any:
        return (self.openers[cut] != cut) & (self.openers[cut] >= kept)

    def prompt_estimate(self, position: int) -> int:
        """Pi's estimate of the system prompt in force at this step."""
        latest = self.ledger.prompt_before(position)
        chars = sum(part.chars for part in self.ledger.prompts[latest].values())
        return estimate(chars + self.timeline.changes.prompt_chars.get(latest, 0))

    def summary_request(self, now: int, kept: Any, start: Any, cut: Any, summary: Any) -> Any:
        """Input tokens to summarise from `start` to `cut`, for one context or for many."""
        spoken, splits = self.spoken.sums(now), self.splits_turn(kept, cut)
        history_end = np.where(splits, self.openers[cut], cut)
        has_history = spoken[history_end] > spoken[start]
        return summary_input(
            np.maximum(spoken[cut] - spoken[start], 0), summary, has_history, splits
        )
