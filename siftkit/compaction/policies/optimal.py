"""The cheapest schedule in hindsight, by dynamic programming over the whole session.

A *state* is the latest compaction: when it came and where it cut. What a request costs depends
on nothing earlier, so each request is priced once for all live states, by the ledger itself.
`entry[m, s]` is the least cost of reaching state s with at most m compactions.
"""

from bisect import bisect_right
from typing import Any

import numpy as np

from siftkit.compaction.branch import RUN_END, Branch, Checkpoint
from siftkit.compaction.context import Context
from siftkit.compaction.parameters import Parameters
from siftkit.compaction.policy import Decision, Policy
from siftkit.compaction.summaries import SummarySize
from siftkit.ledger import trace as kinds
from siftkit.ledger.cost import MOST_INSTRUCTION_TOKENS, UNBROKEN, Contexts, price_rows

_OVERFLOW_PENALTY = 1e5  # dollars: fewer overflows always win, and none is required if possible
_CUTS_TRIED = 12
_PRUNE_EVERY = 3
_KEPT, _DROPPED, _START, _SUMMARY, _READABLE, _SPENT, _ID, _LATEST = range(8)

Schedule = dict[int, int]  # the depth of each compaction, and of its cut


class Scheduled(Policy):
    checks_runs = checks_run_ends = True
    reuses_recorded = False

    def __init__(self, branch: Branch, schedule: Schedule) -> None:
        super().__init__(branch)
        self._waiting = dict(schedule)

    def check(self, point: Checkpoint, context: Context) -> Decision:
        cut = self._waiting.pop(point.depth, None)
        # As a hook, like DP, which could otherwise beat it.
        return Decision("not-in-plan" if cut is None else "optimal", cut, from_hook=True)


def best_schedule(
    branch: Branch, parameters: Parameters, summary: SummarySize, limit: int
) -> Schedule:
    return _Search(branch, parameters, summary, limit).run() if limit else {}


class _Search:
    def __init__(
        self, branch: Branch, parameters: Parameters, summary: SummarySize, limit: int
    ) -> None:
        self.branch, self.timeline, self.ledger = branch, branch.timeline, branch.ledger
        self.keep, self.summary = parameters.keep_recent_tokens, summary
        self.cuts = [
            cut for cut in branch.cuts if parameters.cut_at != "user" or branch.openers[cut] == cut
        ]
        self.rows_at, self.fork_depths = self._rows_by_depth()
        self.points = {point.depth: point for point in branch.checkpoints if self._matters(point)}
        self.states = np.zeros((8, 1))
        self.states[_READABLE] = UNBROKEN
        self.entry = np.zeros((min(limit, len(self.points)) + 1, 1))
        self.origins: list[tuple[int, int, Any]] = [(0, 0, None)]  # depth, cut, best predecessors

    def _rows_by_depth(self) -> tuple[dict[int, list[tuple[int, bool]]], list[int]]:
        """Each row under the depth at which its context is settled, and whether it is active."""
        tree, steps = self.ledger.tree, self.ledger.steps
        fork: dict[int, int | None] = {-1: None}  # None once a side branch has its own compaction
        for position, step in enumerate(steps):
            if tree.is_active(position):
                fork[position] = tree.depths[position]
            else:
                fork[position] = None if step.kind in kinds.NEW_CONTEXTS else fork[step.parent]
        rows: dict[int, list[tuple[int, bool]]] = {}
        for row, position in enumerate(self.ledger.requests):
            if (depth := fork[position]) is not None:
                rows.setdefault(depth, []).append((row, tree.is_active(position)))
        return rows, sorted(depth for depth in rows if not all(active for _, active in rows[depth]))

    def _matters(self, point: Checkpoint) -> bool:
        """Waiting for the next request is never worse, but for charges, edits or new prices."""
        if point.kind != RUN_END:
            return True
        end = (
            self.ledger.tree.depths[point.next_reply]
            if point.next_reply
            else len(self.branch.steps)
        )
        billed = any(depth in self.rows_at for depth in range(point.depth + 1, end))
        edited = self.branch.edited_between(point.depth, end)
        repriced = self._terms(point.position) != self._terms(point.next_reply or point.position)
        return billed or edited or repriced or point.depth in self.fork_depths

    def _terms(self, reply: int) -> object:
        ledger, request = self.ledger, self.ledger.request_at.get(reply)
        if request is None:
            return None
        return ledger.model[request], round(ledger.scale[ledger.typical(request)], 6)

    def run(self) -> Schedule:
        request = None
        for depth, position in enumerate(self.branch.positions):
            if resize := self.timeline.resizes.get(position):
                self.states[_DROPPED] += resize.before(self.states[_KEPT].astype(int))
            if self.branch.kinds[depth] == kinds.RESET:
                emptied = depth, self.timeline.dropped(position, position), depth + 1, 0.0
                self.states[[_KEPT, _DROPPED, _START, _SUMMARY]] = np.array(emptied)[:, None]
            rows = self.rows_at.get(depth, ())
            for row in [row for row, active in rows if active]:
                self._pay(row)
                request = row
            payer = self.branch.payer(self.points[depth], request) if depth in self.points else None
            if payer is not None:
                self._compact(depth, self.ledger.typical(payer))
            for row in [row for row, active in rows if not active]:
                self._pay(row)
        return self._schedule()

    def _pay(self, row: int) -> None:
        states = self.states
        kept = states[_KEPT].astype(int)
        contexts = Contexts(kept, states[_DROPPED], states[_SUMMARY], states[_READABLE])
        priced = price_rows(self.timeline, row, contexts)
        overflows = priced.prompt > self.ledger.window[row]
        states[_SPENT] += priced.cost + _OVERFLOW_PENALTY * overflows
        states[_READABLE] = UNBROKEN
        if row % _PRUNE_EVERY == 0:
            self._prune()

    def _compact(self, now: int, request: int) -> None:
        """Add a state for each promising cut here, reached from its cheapest predecessor."""
        cuts, dropped = self._promising_cuts(now, request)
        if not len(cuts):
            return
        states, cut = self.states, cuts[:, None]
        kept, start = states[_KEPT].astype(int), states[_START].astype(int)
        tokens = self.branch.summary_request(now, kept, start, cut, states[_SUMMARY])
        price = self.ledger.price(request, tokens, self.summary.output, 0, 0)
        # Two compactions with no request between would drop the first one's tail for nothing.
        allowed = (states[_READABLE] == UNBROKEN) & (kept < cut)
        reached = self.entry[:-1, None] + np.where(allowed, price + states[_SPENT], np.inf)
        best = reached.argmin(axis=2)  # by layer and cut
        entry = np.full((len(self.entry), len(cuts)), np.inf)
        entry[1:] = np.take_along_axis(reached, best[..., None], axis=2)[..., 0]
        new = np.zeros((len(states), len(cuts)))
        new[_KEPT], new[_DROPPED], new[_START] = cuts, dropped, now + 1
        new[_SUMMARY], new[_READABLE] = self.summary.tokens, 0.0
        new[_ID], new[_LATEST, -1] = len(self.origins) + np.arange(len(cuts)), True
        predecessors = states[_ID, best].astype(np.int32).T
        self.origins += [
            (now, each, row) for each, row in zip(cuts.tolist(), predecessors, strict=True)
        ]
        self.states = np.concatenate([states, new], axis=1)
        self.entry = np.concatenate([self.entry, entry], axis=1)

    def _promising_cuts(self, now: int, request: int) -> tuple[Any, Any]:
        """The latest cut that keeps enough, and earlier ones that may be cheaper at once.

        An earlier cut only makes later requests dearer, so it must win by the next or never.
        Returns their depths, and the tokens that each drops.
        """
        branch, ledger, positions = self.branch, self.ledger, self.branch.positions
        estimates, text = branch.estimates.sums(now), branch.in_summary.sums(now)
        reach = int(estimates.searchsorted(estimates[now + 1] - self.keep, side="right")) - 1
        end = bisect_right(self.cuts, min(reach, now))
        tried = self.cuts[max(0, end - _CUTS_TRIED) : end]
        dropped, by_next_request = (
            np.array([self.timeline.dropped(positions[cut], moment) for cut in tried])
            for moment in (positions[now], self.points[now].next_reply or positions[now])
        )
        to_summarise = ledger.price(request, 1, 0, 0, 0)
        to_keep = ledger.price(request, 0, 0, 0, 1) if ledger.writes[request] else to_summarise
        costs = to_summarise * text[tried] - to_keep * by_next_request
        least_later = np.minimum.accumulate(costs[::-1])[::-1]
        promising = costs <= least_later + to_summarise * MOST_INSTRUCTION_TOKENS
        return np.array(tried, int)[promising], dropped[promising]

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
        layer = len(self.entry) - 1
        state = int(self.states[_ID, (self.entry[layer] + self.states[_SPENT]).argmin()])
        schedule = {}
        while state:
            depth, cut, predecessors = self.origins[state]
            schedule[depth] = cut
            layer -= 1
            state = int(predecessors[layer])
        return schedule
