"""A timeline has a session's sizes before anything is compacted, edited or read again.

Sizes are kept for the whole history, as if nothing were ever summarised. A context is then
`whole - dropped`, so one timeline serves every policy and every charge for loss.
"""

from array import array
from copy import copy

import numpy as np
from msgspec import Struct

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.arrays import Floats
from siftkit.engine.ledger.cache_rules import LONG
from siftkit.engine.ledger.changes import FROM_THE_START, Changes
from siftkit.engine.ledger.ledger import Ledger
from siftkit.engine.ledger.misses import EXPIRED, every_miss
from siftkit.engine.ledger.resize import ContextSums, Deltas, Resize
from siftkit.engine.ledger.trace import Depth, Position, Size, Step

_UNAVOIDABLE = float("inf")
_BY_COMPACTION = -1.0
_REACHES_MESSAGES = -1.0


class Rows(Struct):
    """These arrays give the sizes of each request, and where its cached prefix ends."""

    whole: Floats  # every message so far
    head: Floats  # system prompt, tools and surplus
    tail: Floats  # the messages past the end of the cache
    front: Floats  # tokens read where the cache ended before the messages; else negative
    # A recorded miss that an edit or a compaction caused is avoided by a context without that:
    missed_at: Floats  # one that starts past this depth
    tail_if_avoided: Floats


class _Path:
    """This holds the history along one branch. Lists are indexed by depth."""

    def __init__(self, head: float) -> None:
        self.sizes = array("d")  # which numpy can rescale in place
        self.in_summary = array("d")
        self.summary_change = array("d")  # what the changes add to `in_summary`
        self.borrows = False
        self.sums = ContextSums(self.sizes, 0)  # kept up only if the session has a rescale
        self.whole = 0.0
        self.head = head
        self.kept: Depth = 0  # in the recorded context
        self.lone_summary = 0.0  # its tokens, if the last compaction kept no message beside it
        self.resize: Resize | None = None
        self.previous: Step | None = None  # the last request; the rest is all since that
        self.sent: Depth = 0
        self.missed_at: float | None = None
        self.cause_removed = False
        self.waited = 0.0  # seconds that recorded compactions took

    def fork(self) -> "_Path":
        """Start a side branch. It borrows the lists, as a copy at every fork would be quadratic."""
        twin = copy(self)
        twin.borrows, twin.sums = True, self.sums.branch()
        return twin

    def own_lists(self) -> None:
        """Copy the borrowed lists, before a change to what they already hold."""
        if self.borrows:
            self.sizes, self.in_summary = self.sizes[:], self.in_summary[:]
            self.summary_change, self.borrows = self.summary_change[:], False

    def return_to(self, depth: Depth) -> None:
        """Drop what a side branch has appended."""
        del self.sizes[depth:], self.in_summary[depth:], self.summary_change[depth:]


class Timeline:
    """A timeline applies the rewrites and the changes of the prompt. The replay does the rest."""

    def __init__(self, ledger: Ledger, changes: Changes) -> None:
        self.ledger, self.changes = ledger, changes
        count = len(ledger.steps)
        self.before = [0.0] * count  # by position, the whole history just before that step
        self.whole = [0.0] * count  # and with it
        self.heads: dict[Position, float] = {}  # of each request
        self.reaches: dict[Position, Depth] = {}  # where its tail starts
        self.resizes: dict[Position, Resize] = {}
        # By recorded compaction: the tokens that it summarises, and the change in them.
        self.summarised: dict[Position, tuple[float, float]] = {}
        self.kept_before: dict[Position, Depth] = {}  # and where the context began
        self._last_resize: list[Resize | None] = [None] * count
        self._has_rescales = any(step.rescale != 1.0 for step in ledger.steps)
        self._expiries: set[Position] = set()  # that a longer lifetime might prevent
        if ledger.retention == LONG:
            misses = every_miss(ledger.trace, ledger.prices)
            self._expiries = {miss.position for miss in misses if miss.cause == EXPIRED}
        self.rows = Rows(*np.array(self._walk(), float).reshape(-1, 6).T)

    def size(self, position: Position) -> Size:
        rewrite = self.changes.rewrites.get(position)
        return rewrite.size if rewrite else self.ledger.steps[position].size

    def dropped(self, first_kept: Position, now: Position) -> float:
        """Give the size, after step `now`, of the messages before step `first_kept`."""
        return self.before[first_kept] + self._resized(self.ledger.tree.depths[first_kept], now)

    def through(self, last: Position, now: Position) -> float:
        """Give the size, after step `now`, of the messages up to and including step `last`."""
        depth = self.ledger.tree.depths[last]
        return self.whole[last] + self._resized(depth + 1, now, since=depth)

    def _resized(self, depth: Depth, now: Position, since: Depth | None = None) -> float:
        total, resize = 0.0, self._last_resize[now]
        while resize is not None and resize.depth > (depth if since is None else since):
            total += float(resize.before(depth))
            resize = resize.earlier
        return total

    def _walk(self) -> list[tuple[float, ...]]:
        changes, steps, rows = self.changes, self.ledger.steps, []
        rewrites, before, whole = changes.rewrites, self.before, self.whole
        last_resize, eventful = self._last_resize, {*changes.head, *changes.cache_neutral}
        start, depths = _Path(changes.head.get(FROM_THE_START, 0.0)), self.ledger.tree.depths
        has_rescales = self._has_rescales
        for position, path in self.ledger.tree.walk(start, _Path.fork):
            step = steps[position]
            if len(path.sizes) > depths[position]:
                path.return_to(depths[position])
            if position in eventful:
                path.head += changes.head.get(position, 0.0)
                path.cause_removed |= position in changes.cache_neutral
            if step.edits or step.rescale != 1.0:
                self._resize(path, position, step)
            if step.overhead is not None:
                rows.append(self._request(path, position, step, step.overhead))
            elif step.kind in kinds.NEW_CONTEXTS:
                self._new_context(path, position, step)
            size = rewrites[position].size if position in rewrites else step.size
            before[position] = path.whole
            path.whole = whole[position] = path.whole + size.tokens
            last_resize[position] = path.resize
            path.sizes.append(size.tokens)
            if has_rescales:
                path.sums.append(size.tokens)
            path.in_summary.append(size.in_summary)
            path.summary_change.append(size.in_summary - step.size.in_summary)
        return rows

    def _resize(self, path: _Path, position: Position, step: Step) -> None:
        path.own_lists()
        depth, sums = len(path.sizes), path.sums
        if not step.edits and step.recount == 1.0:
            path.resize = Resize(depth, path.resize, copy(sums), sums.scale * (step.rescale - 1))
            path.whole += sums.tokens * (step.rescale - 1)
            np.frombuffer(path.sizes)[path.kept :] *= step.rescale
            sums.scale *= step.rescale
        else:
            deltas = self._resize_each(path, step)
            path.resize = Resize(depth, path.resize, deltas)
            path.whole += float(deltas.amounts.sum())
            if step.rescale != 1.0:
                self._sum_afresh(path)
            elif self._has_rescales:
                sums.edit(deltas)
        self.resizes[position] = path.resize
        if path.sums.is_worn_out:
            self._sum_afresh(path)

    def _sum_afresh(self, path: _Path) -> None:
        if self._has_rescales:
            path.sums = ContextSums(path.sizes, path.kept)

    def _resize_each(self, path: _Path, step: Step) -> Deltas:
        """Apply edits or another tokenizer's count, and return what changed."""
        depths = self.ledger.tree.depths
        touched = [depths[edit.target] for edit in step.edits]
        if step.rescale != 1.0:
            touched.append(path.kept if step.recount == 1.0 else 0)
        start = min(touched)
        sizes = np.frombuffer(path.sizes)
        old = sizes[start:].copy()
        if step.rescale != 1.0:
            sizes[path.kept :] *= step.rescale
            if step.recount != 1.0:
                sizes[: path.kept] *= step.recount
        for edit in step.edits:
            depth, size = depths[edit.target], edit.size
            if depth < path.sent and size.tokens != path.sizes[depth]:
                path.missed_at = max(depth, path.missed_at or _BY_COMPACTION)
            path.sizes[depth], path.in_summary[depth] = size.tokens, size.in_summary
            path.summary_change[depth] = 0.0
        changed = np.flatnonzero(sizes[start:] != old)
        return Deltas(start + changed, sizes[start + changed] - old[changed])

    def _new_context(self, path: _Path, position: Position, step: Step) -> None:
        cut = self.ledger.tree.depths[step.kept_from(position)]
        span = slice(path.kept, cut)
        self.summarised[position] = sum(path.in_summary[span]), sum(path.summary_change[span])
        self.kept_before[position], path.kept = path.kept, cut
        path.lone_summary = step.summary if step.first_kept == kinds.NOTHING_KEPT else 0.0
        self._sum_afresh(path)
        if step.kind == kinds.RESET:  # no scenario avoids it
            path.previous = None
        elif path.missed_at is None:
            path.missed_at = _BY_COMPACTION
        before = self.ledger.steps[step.parent]
        if step.parent >= 0 and before.kind == kinds.RESULT:  # the run was waiting for it
            path.waited += max(step.time - before.time, 0.0)

    def _request(
        self, path: _Path, position: Position, step: Step, overhead: float
    ) -> tuple[float, ...]:
        sizes, usage, reach = path.sizes, step.usage, step.reach
        assert usage is not None
        # A cache warm repeats the previous request, without what has come since.
        unsent = sum(sizes[path.sent :]) if step.kind == kinds.WARM else 0.0
        head = self.heads[position] = overhead + path.head
        if reach == kinds.FRONT:
            read = usage.request.cache_read
            share = 1.0 if read >= overhead else read / overhead
            tail, front = 0.0, max(read + path.head * share, 0.0) if read else 0.0
            if path.lone_summary and read > overhead and path.missed_at is None:
                # The cache ended inside the summary, so all that the summary replaced was cached.
                tail = sum(sizes[path.kept :]) + max(overhead + path.lone_summary - read, 0.0)
        else:
            partly = min(step.overreach, sizes[reach - 1] + 0.25) if reach else step.overreach
            tail, front = sum(sizes[reach:]) - unsent + partly, _REACHES_MESSAGES
        missed_at, tail_if_avoided = _UNAVOIDABLE, 0.0
        retention = self._retention_effect(path, position) if self.ledger.retention else 0
        if retention < 0:
            tail, front = 0.0, 0.0
        elif (
            path.missed_at is not None or path.cause_removed or retention
        ) and self.ledger.is_warm(path.previous, position, path.waited):
            fresh = sum(sizes[path.sent :])
            tail_if_avoided = fresh if front >= 0 else min(tail, fresh)
            if path.missed_at is None:
                tail, front, reach = tail_if_avoided, _REACHES_MESSAGES, path.sent
            else:
                missed_at = path.missed_at
        self.reaches[position] = reach if front < 0 else len(sizes)
        path.previous, path.missed_at, path.cause_removed, path.waited = step, None, False, 0.0
        if step.kind != kinds.WARM:
            path.sent = len(sizes)
        return path.whole - unsent, head, tail, front, missed_at, tail_if_avoided

    def _retention_effect(self, path: _Path, position: Position) -> int:
        """Return 1 if another lifetime may prevent this miss, -1 if it causes one, else 0."""
        ledger, step = self.ledger, self.ledger.steps[position]
        rule = ledger.cache_rule(step.model)
        if not rule.can_retain or path.previous is None or step.usage is None:
            return 0
        if ledger.facts(step.model).long_cache:
            return -(
                rule.long_seconds >= step.time - path.previous.time > ledger.lifetime(step.model)
            )
        return int(
            position in self._expiries and (rule.has_breakpoints or not step.usage.cache_write)
        )
