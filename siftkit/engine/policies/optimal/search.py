"""This finds the cheapest schedule in hindsight, by dynamic programming over the whole session.

A *state* is the latest compaction: when it came and where it cut. What a request costs depends
on nothing earlier, so a block of requests is priced at once for all live states, by the ledger
itself. `entry[m, s]` is the least cost of reaching state s with at most `fewest + m` compactions.
"""

from bisect import bisect_left, bisect_right

import numpy as np
from msgspec import Struct

from siftkit.engine.compaction.branch import Branch
from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.compaction.summaries import SummarySize
from siftkit.engine.ledger.arrays import Amounts, Floats, Ints
from siftkit.engine.ledger.cost import UNBROKEN, Contexts, price_rows
from siftkit.engine.ledger.loss import CALL_TOKENS
from siftkit.engine.ledger.trace import Depth
from siftkit.engine.policies.optimal.hindsight import Candidates, Hindsight, RowBlock
from siftkit.engine.policies.pi_compaction import summary_request

_OVERFLOW_PENALTY = 1e5  # dollars: fewer overflows always win, and none is required if possible
# With a higher limit, the count so far stays within half of this of the limit's share so far.
_MOST_COUNTS = 24
# Enough to try. Loss is only estimated, which errs by more than a coarse search does.
_MOMENTS, _MOMENTS_WITH_LOSS = 1000, 64
_KEPT, _DROPPED, _START, _SUMMARY, _FIRST_ROW, _SPENT, _ID, _LATEST = range(8)

Schedule = dict[Depth, Depth]  # the depth of each compaction, and of its cut


def best_schedule(
    branch: Branch, parameters: Parameters, summary: SummarySize, limit: int, with_loss: bool
) -> Schedule:
    """Find the cheapest schedule with at most `limit` compactions.

    Loss is estimated: a message that is cut is read again at its next use, and then stays.
    """
    if not limit or not (session := Hindsight(branch, parameters)).moments:
        return {}
    return _Search(session, summary, min(limit, len(session.moments)), with_loss).run()


class _Origins(Struct):
    """This records how the states that one block added were reached."""

    first_id: int
    fewest: int
    depths: Ints
    cuts: Ints
    predecessors: Ints  # by count, less one, and state


class _Search:
    def __init__(self, session: Hindsight, summary: SummarySize, limit: int, loss: bool) -> None:
        self.session, self.summary, self.limit = session, summary, limit
        self.branch, self.timeline, self.ledger = session.branch, session.timeline, session.ledger
        self.uses = session.uses() if loss else np.zeros((5, 0))
        self.moments = _MOMENTS_WITH_LOSS if loss else _MOMENTS
        self.states = np.zeros((8, 1))
        self.states[_FIRST_ROW] = -1
        self.entry, self.fewest = np.zeros((min(limit, _MOST_COUNTS) + 1, 1)), 0
        self.origins: list[_Origins] = []
        self.next_id = 1

    def run(self) -> Schedule:
        progress = self.session.progress() if self.limit > _MOST_COUNTS else None
        for block in self.session.blocks(self.limit, self.moments):
            if progress is not None:
                self._allow(round(self.limit * progress[block.end - 1]))
            if (depth := block.reset) is not None:
                position = self.branch.positions[depth]
                emptied = depth, self.timeline.dropped(position, position), depth + 1, 0.0
                self.states[[_KEPT, _DROPPED, _START, _SUMMARY]] = np.array(emptied)[:, None]
            self._add_states(block)
            spent = self._pay(block)
            if block.candidates:
                self._reach(block, spent)
                self._prune()
        return self._schedule()

    def _allow(self, count: int) -> None:
        """Move the counts that are tracked, so that they lie around this one."""
        fewest = min(max(count - _MOST_COUNTS // 2, 0), self.limit - _MOST_COUNTS)
        moved = np.arange(len(self.entry)) + fewest - self.fewest
        self.entry, self.fewest = self.entry.take(moved, axis=0, mode="clip"), fewest

    def _add_states(self, block: RowBlock) -> None:
        every = [self.states]
        for each in block.candidates:
            new = np.zeros((len(self.states), len(each.cut)))
            new[_KEPT], new[_DROPPED], new[_START] = each.cut, each.dropped, each.depth + 1
            new[_DROPPED] -= self._still_held(each)
            new[_SUMMARY], new[_FIRST_ROW] = self.summary.tokens, each.row
            new[_ID] = self.next_id + np.arange(len(each.cut))
            new[_LATEST] = np.append(each.depth[1:] != each.depth[:-1], True)
            self.next_id += len(each.cut)
            every.append(new)
        self.states = np.concatenate(every, axis=1)

    def _still_held(self, new: Candidates) -> Amounts:
        """Estimate the re-reads in each tail. The older a message, the likelier it was cut."""
        first, end = self.uses[1].searchsorted([new.cut.min(), new.depth[-1]], side="right")
        if first >= end:
            return 0.0
        _, depth, held_at, last_used, tokens = self.uses[:, first:end, None]
        span = len(self.branch.steps) / (self.limit + 1)
        chance = np.minimum((depth - np.maximum(held_at, last_used)) / span, 1)
        held: Floats = (tokens * chance * ((new.cut < depth) & (depth <= new.depth))).sum(axis=0)
        return held

    def _pay(self, block: RowBlock) -> Floats:
        """Add up what each state has spent before each of the block's rows."""
        session, states = self.session, self.states
        rows = np.arange(block.first, block.end)[:, None]
        requests, kept = session.requests[rows], states[_KEPT].astype(int)
        is_due = rows >= states[_FIRST_ROW]
        read_again = self._read_again(block)
        dropped = states[_DROPPED] + self._resized(block, kept)
        if read_again is not None:
            dropped = dropped + read_again - read_again.cumsum(axis=0)
        readable = np.where(rows == states[_FIRST_ROW], 0.0, UNBROKEN)
        contexts = Contexts(kept, dropped, states[_SUMMARY], readable)
        priced = price_rows(self.timeline, requests, contexts)
        costs, peak = priced.cost, priced.prompt
        if read_again is not None:
            costs += self._reread_costs(requests, priced.prompt, read_again)
            peak, dropped = peak + read_again, dropped - read_again
        costs += _OVERFLOW_PENALTY * (peak > self.ledger.window[requests])
        spent: Floats = np.concatenate([states[None, _SPENT], costs * is_due]).cumsum(axis=0)
        states[_SPENT], states[_DROPPED] = spent[-1], dropped[-1]
        return spent

    def _resized(self, block: RowBlock, kept: Ints) -> Floats:
        """Find by row and state how far the recording resizes what is dropped, in this block."""
        rows, resizes = self.session.resize_rows, self.session.resizes
        due = range(bisect_left(rows, block.first), bisect_left(rows, block.end))
        changes = np.zeros((block.end - block.first if due else 1, len(kept)))
        for index in due:
            is_later = resizes[index].depth >= self.states[_START]
            changes[rows[index] - block.first] += resizes[index].before(kept) * is_later
        return changes.cumsum(axis=0)

    def _read_again(self, block: RowBlock) -> Floats | None:
        """Count the tokens that are read again, by row and state."""
        first, end = self.uses[0].searchsorted([block.first, block.end])
        if first == end:
            return None
        row, _, held_at, last_used, tokens = self.uses[:, first:end, None]
        states = self.states
        is_lost = (held_at < states[_KEPT]) & (last_used < states[_START])
        used, starts = np.unique(row, return_index=True)
        again = np.zeros((block.end - block.first, states.shape[1]))
        again[used.astype(int) - block.first] = np.add.reduceat(
            tokens * (is_lost & (row >= states[_FIRST_ROW])), starts
        )
        return again

    def _reread_costs(self, requests: Ints, prompt: Floats, tokens: Floats) -> Floats:
        """Price one more request, which reads the one before, at the lowest tier."""
        ledger = self.ledger
        cached, written = (each[requests].astype(float) for each in (ledger.caches, ledger.writes))
        again = prompt * ledger.price(requests, 1 - cached, 0, cached, 0)
        again += ledger.price(requests, 0, CALL_TOKENS, 0, 0)
        new = tokens * ledger.price(requests, 1 - written, 0, 0, written)
        costs: Floats = again * (tokens > 0) + new
        return costs

    def _reach(self, block: RowBlock, spent: Floats) -> None:
        """Give each new state its cheapest predecessor, for each count of compactions."""
        states, steps = self.states, []
        kept, start = states[_KEPT].astype(int), states[_START].astype(int)
        for each in block.candidates:
            cut = each.cut[:, None]
            tokens = summary_request(self.branch, each.depth[0], kept, start, cut, states[_SUMMARY])
            price = self.ledger.price(each.payer[:, None], tokens, self.summary.output, 0, 0)
            # Two compactions with no request between would drop the first one's tail for nothing.
            allowed = (states[_FIRST_ROW] < each.row[:, None]) & (kept < cut)
            steps.append(np.where(allowed, price + spent[each.row - block.first], np.inf))
        step, old = np.concatenate(steps), self.entry.shape[1]
        new = np.arange(len(step))
        entry = self.entry = np.hstack([self.entry, np.full((len(self.entry), len(new)), np.inf)])
        best = np.zeros((len(entry) - 1, len(new)), int)
        for count in range(len(best)):
            reached = entry[count] + step
            best[count] = reached.argmin(axis=1)
            entry[count + 1, old:] = reached[new, best[count]]
        ids = states[_ID].astype(np.int32)
        depths, cuts = start[old:] - 1, kept[old:].copy()
        self.origins.append(_Origins(int(ids[old]), self.fewest, depths, cuts, ids[best]))

    def _prune(self) -> None:
        """Forget a state once a newer one, whose context is no larger, has cost no more so far."""
        states = self.states
        totals = self.entry + states[_SPENT]
        rivals = np.where(states[_LATEST] > 0, totals, np.inf)
        best_newer = np.minimum.accumulate(rivals[:, :0:-1], axis=1)[:, ::-1]
        beaten = totals[:, :-1] >= best_newer
        beaten[:, :1] = False  # never having compacted has no summary to carry, so stays a rival
        self.entry[:, :-1][beaten] = np.inf
        alive = np.isfinite(self.entry).any(axis=0)
        self.states, self.entry = states[:, alive], self.entry[:, alive]

    def _schedule(self) -> Schedule:
        state = int(self.states[_ID, (self.entry[-1] + self.states[_SPENT]).argmin()])
        schedule, count = {}, self.limit
        while state:
            found = self.origins[bisect_right(self.origins, state, key=lambda o: o.first_id) - 1]
            at = state - found.first_id
            schedule[int(found.depths[at])] = int(found.cuts[at])
            count = min(count, found.fewest + len(found.predecessors)) - 1
            state = int(found.predecessors[count - found.fewest, at])
        return schedule
