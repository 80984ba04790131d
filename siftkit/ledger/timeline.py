"""A session under some changes, before any policy decides where it is compacted.

Sizes are kept for the whole history, as if nothing were ever summarised. A context is then
`whole - dropped`, so one timeline serves every compaction schedule.
"""

from copy import copy
from typing import Any

import numpy as np
from msgspec import Struct

from siftkit.ledger import trace as kinds
from siftkit.ledger.changes import FROM_THE_START, Changes, Retrieval
from siftkit.ledger.ledger import Ledger
from siftkit.ledger.trace import Bulk, Edit, Step
from siftkit.tokens.local import Floats

NO_CAUSE = float("inf")
_COMPACTION_CAUSE = -1.0
_NOT_FRONT = -1.0


class Resize:
    """Messages that are already in the history change size."""

    def __init__(self, depth: int, start: int, deltas: Floats, earlier: "Resize | None") -> None:
        self.depth, self.earlier = depth, earlier
        self._start = start
        self._sums = np.concatenate([[0.0], np.cumsum(deltas)])

    def before(self, depth: Any) -> Any:
        """The change in the messages before that depth, or those depths."""
        return self._sums.take(depth - self._start, mode="clip")


class Rows(Struct):
    """One element per request that the scenario sends, retrievals included."""

    step: Any
    request: Any  # the recorded request whose terms it has
    whole: Any  # every message so far
    head: Any  # system prompt, tools and surplus
    tail: Any  # messages past the cache's reach
    front: Any  # tokens read where the cache stopped short of the messages, else negative
    cause: Any  # the recorded miss heals once the context starts past this depth
    healed: Any  # the tail in that case
    output: Any
    follows: Any  # it follows a retrieval at the same step


class _Path:
    def __init__(self, head: float) -> None:
        self.sizes: list[float] = []
        self.spoken: list[float] = []
        self.respoken: list[float] = []  # what the scenario adds to `spoken`
        self.whole = 0.0
        self.head = head
        self.kept = 0  # in the recorded context
        self.resize: Resize | None = None
        self.previous: Step | None = None
        self.sent = 0  # depth of the previous request
        self.cause: float | None = None
        self.excused = False
        self.waited = 0.0  # seconds that recorded compactions took, since the previous request
        self.breaks: list[int] = []

    def fork(self) -> "_Path":
        twin = copy(self)
        twin.sizes, twin.spoken, twin.respoken = self.sizes[:], self.spoken[:], self.respoken[:]
        twin.breaks = self.breaks[:]
        return twin


class Timeline:
    def __init__(self, ledger: Ledger, changes: Changes) -> None:
        self.ledger, self.changes = ledger, changes
        count = len(ledger.steps)
        self.before = [0.0] * count  # the whole history just before each step
        self.whole = [0.0] * count  # and with it
        self.resizes: dict[int, Resize] = {}
        self._last_resize: list[Resize | None] = [None] * count
        # By recorded compaction: the tokens that it summarises, and the change in them.
        self.summarised: dict[int, tuple[float, float]] = {}
        self.kept_before: dict[int, int] = {}  # by recorded compaction: where the context began
        self.heads: dict[int, float] = {}  # by request step
        self._rows: list[tuple[float, ...]] = []
        self._breaks: list[tuple[int, float]] = []
        self.stride = count + 1
        self._walk()
        columns = np.array(self._rows, float).reshape(-1, 10).T
        self.rows = Rows(*columns[:2].astype(int), *columns[2:9], columns[9] > 0)  # type: ignore[call-arg]
        # Sorted by row and depth; the last is a sentinel.
        self.break_keys = np.array([key for key, _ in self._breaks] + [np.iinfo(np.int64).max])
        self.break_tails = np.array([tail for _, tail in self._breaks] + [0.0])

    def bulk(self, position: int) -> Bulk:
        return self.changes.bulks.get(position) or self.ledger.steps[position].bulk

    def edits_at(self, position: int) -> tuple[Edit, ...]:
        return self.ledger.steps[position].edits + self.changes.edits.get(position, ())

    def dropped(self, first_kept: int, now: int) -> float:
        """The size, after step `now`, of the messages before step `first_kept`."""
        depth = self.ledger.tree.depths[first_kept]
        total, resize = self.before[first_kept], self._last_resize[now]
        while resize is not None and resize.depth > depth:
            total += resize.before(depth)
            resize = resize.earlier
        return float(total)

    def _walk(self) -> None:
        changes, steps = self.changes, self.ledger.steps
        bulks, before, whole, last_resize = (
            changes.bulks,
            self.before,
            self.whole,
            self._last_resize,
        )
        eventful = {*changes.edits, *changes.retrievals, *changes.head, *changes.harmless}
        for position, path in self.ledger.tree.walk(
            _Path(changes.head.get(FROM_THE_START, 0.0)), _Path.fork
        ):
            step = steps[position]
            if position in eventful or step.edits or step.rescale != 1.0:
                self._eventful(path, position, step)
            elif step.overhead is not None:
                self._request(path, position, step, step.overhead, ())
            if step.kind == kinds.COMPACTION:
                self._compaction(path, position, step)
            recorded = step.bulk
            bulk = bulks.get(position, recorded)
            before[position] = path.whole
            path.whole = whole[position] = path.whole + bulk.tokens
            last_resize[position] = path.resize
            path.sizes.append(bulk.tokens)
            path.spoken.append(bulk.spoken)
            path.respoken.append(bulk.spoken - recorded.spoken)

    def _eventful(self, path: _Path, position: int, step: Step) -> None:
        changes, depths = self.changes, self.ledger.tree.depths
        path.head = changes.head.get(position, path.head)
        path.excused = path.excused or position in changes.harmless
        edits, retrievals = self.edits_at(position), changes.retrievals.get(position, ())
        depth = len(path.sizes)
        touched = [depths[edit.target] for edit in edits]
        if step.rescale != 1.0:
            touched.append(path.kept if step.recount == 1.0 else 0)
        if retrievals:
            touched.append(depth - 1)
        start = min(touched, default=depth)
        old = np.array(path.sizes[start:])
        if step.rescale != 1.0:
            path.sizes[path.kept :] = (old[path.kept - start :] * step.rescale).tolist()
            if step.recount != 1.0:
                path.sizes[: path.kept] = (old[: path.kept] * step.recount).tolist()
        for number, edit in enumerate(edits):
            self._edit(path, depths[edit.target], edit.bulk, recorded=number < len(step.edits))
        deltas = np.array(path.sizes[start:]) - old
        path.whole += float(deltas.sum())
        if step.overhead is not None:
            self._request(path, position, step, step.overhead, retrievals)
        if retrievals:  # they stay in the history as part of the message before the reply
            added = sum(each.call_tokens + each.bulk.tokens for each in retrievals)
            path.sizes[-1] += added
            deltas[-1] += added
            path.whole += added
        if touched:
            path.resize = self.resizes[position] = Resize(depth, start, deltas, path.resize)

    def _edit(self, path: _Path, depth: int, bulk: Bulk, recorded: bool) -> None:
        if depth < path.sent and bulk.tokens != path.sizes[depth]:
            if recorded:
                path.cause = max(depth, _COMPACTION_CAUSE if path.cause is None else path.cause)
            else:
                path.breaks.append(depth)
        path.respoken[depth] = (
            0.0 if recorded else path.respoken[depth] + bulk.spoken - path.spoken[depth]
        )
        path.sizes[depth], path.spoken[depth] = bulk.tokens, bulk.spoken

    def _compaction(self, path: _Path, position: int, step: Step) -> None:
        cut = self.ledger.tree.depths[step.kept_from(position)]
        self.summarised[position] = (
            sum(path.spoken[path.kept : cut]),
            sum(path.respoken[path.kept : cut]),
        )
        self.kept_before[position], path.kept = path.kept, cut
        if path.cause is None:
            path.cause = _COMPACTION_CAUSE
        before = self.ledger.steps[step.parent]
        if step.parent >= 0 and before.kind == kinds.RESULT:  # the run was waiting for it
            path.waited += max(step.time - before.time, 0.0)

    def _request(
        self,
        path: _Path,
        position: int,
        step: Step,
        overhead: float,
        retrievals: tuple[Retrieval, ...],
    ) -> None:
        sizes, usage = path.sizes, step.usage
        assert usage is not None
        request = self.ledger.request_at[position]
        # A cache warm repeats the previous request, without what has come since.
        unsent = sum(sizes[path.sent :]) if step.kind == kinds.WARM else 0.0
        head = self.heads[position] = overhead + path.head
        if step.reach == kinds.FRONT:
            read = usage.cache_read
            share = 1.0 if read >= overhead else read / overhead
            tail, front = 0.0, max(read + path.head * share, 0.0) if read else 0.0
        else:
            partly = (
                min(step.overreach, sizes[step.reach - 1] + 0.25) if step.reach else step.overreach
            )
            tail, front = sum(sizes[step.reach :]) - unsent + partly, _NOT_FRONT
        cause, healed = NO_CAUSE, 0.0
        if (path.cause is not None or path.excused) and self._would_be_warm(path, step, request):
            healed = sum(sizes[path.sent :]) if front >= 0 else min(tail, sum(sizes[path.sent :]))
            if path.cause is None:
                tail, front = healed, _NOT_FRONT
            else:
                cause = path.cause
        if path.breaks:
            self._note_breaks(path)
        outputs = (
            [each.call_tokens for each in retrievals] + [usage.output]
            if retrievals
            else [usage.output]
        )
        whole = path.whole - unsent
        self._rows.append(
            (position, request, whole, head, tail, front, cause, healed, outputs[0], 0)
        )
        for each, output in zip(retrievals, outputs[1:], strict=True) if retrievals else ():
            added = each.call_tokens + each.bulk.tokens
            whole += added
            front = _NOT_FRONT if self.ledger.caches[request] else 0.0
            self._rows.append(
                (position, request, whole, head, added, front, NO_CAUSE, 0.0, output, 1)
            )
        path.previous, path.cause, path.excused, path.waited = step, None, False, 0.0
        if step.kind != kinds.WARM:
            path.sent = len(sizes)

    def _would_be_warm(self, path: _Path, step: Step, request: int) -> bool:
        return bool(self.ledger.caches[request]) and cache_outlives(
            self.ledger, path.previous, step, path.waited
        )

    def _note_breaks(self, path: _Path) -> None:
        depths = sorted(set(path.breaks))
        tails = np.cumsum(path.sizes[depths[0] :][::-1])[::-1]
        key = len(self._rows) * self.stride
        self._breaks += [(key + depth, tails[depth - depths[0]]) for depth in depths]
        path.breaks = []


def cache_outlives(ledger: Ledger, previous: Step | None, step: Step, sooner: float = 0.0) -> bool:
    """Whether what the previous request cached is still there for this one."""
    if previous is None or previous.model != step.model:
        return False
    return step.time - sooner - previous.time <= ledger.trace.models[step.model].cache_seconds
