"""The cheapest schedule in hindsight, by dynamic programming over the whole session.

A *state* is the latest compaction: when it came and where it cut. What a request costs depends
on nothing earlier, so each request is priced once for all live states, by the ledger itself.
`entry[m, s]` is the least cost of reaching state s with at most m compactions.
"""

from bisect import bisect_right
from typing import Any

import numpy as np

from siftkit.compaction.branch import RUN_END, Branch, Checkpoint
from siftkit.compaction.parameters import Parameters
from siftkit.compaction.policy import Context, Decision, Policy
from siftkit.compaction.replay import SummarySize
from siftkit.ledger import trace as kinds
from siftkit.ledger.cost import INTACT, SIMULATED, TURN_PREFIX_TOKENS, Contexts, price_rows

_OVERFLOW_PENALTY = 1e5  # dollars: fewer overflows always win, and none is required if possible
_EARLIER_CUTS_TRIED = 16
_EARLIER_CUTS_KEPT = 3
_PRUNE_EVERY = 8
_KEPT, _DROPPED, _START, _SUMMARY, _REWRITTEN, _SPENT, _ID, _LATEST = range(8)

Schedule = dict[int, int]  # the depth of each compaction, and of its cut


class Scheduled(Policy):
    checks_runs = checks_run_ends = True
    resummarises_tail = False  # as under DP, which could otherwise beat it
    reuses_recorded = False

    def __init__(self, branch: Branch, schedule: Schedule) -> None:
        super().__init__(branch)
        self._waiting = dict(schedule)

    def check(self, point: Checkpoint, context: Context) -> Decision:
        cut = self._waiting.pop(point.depth, None)
        return Decision("not-in-plan" if cut is None else "optimal", cut)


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
                fork[position] = None if step.kind == kinds.COMPACTION else fork[step.parent]
        rows: dict[int, list[tuple[int, bool]]] = {}
        for row, position in enumerate(self.timeline.rows.step.tolist()):
            if (depth := fork[position]) is not None:
                rows.setdefault(depth, []).append((row, tree.is_active(position)))
        return rows, sorted(depth for depth in rows if not all(active for _, active in rows[depth]))

    def _matters(self, point: Checkpoint) -> bool:
        """Waiting for the next request is never worse, unless something is billed meanwhile."""
        if point.kind != RUN_END:
            return True
        end = (
            self.ledger.tree.depths[point.next_reply]
            if point.next_reply
            else len(self.branch.steps)
        )
        billed = any(depth in self.rows_at for depth in range(point.depth + 1, end))
        return billed or point.depth in self.fork_depths

    def run(self) -> Schedule:
        request = None
        for depth, position in enumerate(self.branch.positions):
            if resize := self.timeline.resizes.get(position):
                self.states[_DROPPED] += resize.before(self.states[_KEPT].astype(int))
            rows = self.rows_at.get(depth, ())
            for row, active in rows:
                if active:
                    self._pay(row, self.states[_REWRITTEN])
                    request = self.timeline.rows.request[row]
                    self.states[_REWRITTEN] = INTACT
                    if row % _PRUNE_EVERY == 0:
                        self._prune()
            if depth in self.points and request is not None:
                self._compact(depth, request)
            self._pay_side_branches([row for row, active in rows if not active])
        return self._schedule()

    def _pay_side_branches(self, rows: list[int]) -> None:
        steps, tree = self.ledger.steps, self.ledger.tree
        for row in rows:
            above = steps[self.timeline.rows.step[row]].parent
            while not tree.is_active(above) and above not in self.timeline.heads:
                above = steps[above].parent
            self._pay(row, self.states[_REWRITTEN] if tree.is_active(above) else INTACT)

    def _pay(self, row: int, rewritten: Any) -> None:
        states = self.states
        contexts = Contexts(
            states[_KEPT].astype(int), states[_DROPPED], states[_SUMMARY], rewritten
        )
        priced = price_rows(self.timeline, row, contexts)
        overflows = priced.prompt > self.ledger.window[self.timeline.rows.request[row]]
        states[_SPENT] += priced.cost + _OVERFLOW_PENALTY * overflows

    def _compact(self, now: int, request: int) -> None:
        states, timeline, positions = self.states, self.timeline, self.branch.positions
        kept, start = states[_KEPT].astype(int), states[_START].astype(int)
        totals = self.entry[:-1] + states[_SPENT]
        layers = np.arange(len(totals))
        new_states, new_entries = [], []
        cuts = self._promising_cuts(now, request)
        for cut in cuts:
            tokens = self.branch.summary_request(now, kept, start, cut, states[_SUMMARY])
            price = self.ledger.price(request, tokens, self.summary.output, 0, 0)
            reached = totals + np.where(kept < cut, price, np.inf)
            best = reached.argmin(axis=1)
            new_entries.append([np.inf, *reached[layers, best]])
            dropped = timeline.dropped(positions[cut], positions[now])
            state_id, is_latest = len(self.origins), cut == cuts[-1]
            new_states.append(
                (cut, dropped, now + 1, self.summary.tokens, SIMULATED, 0, state_id, is_latest)
            )
            self.origins.append((now, cut, states[_ID, best].astype(np.int32)))
        if cuts:
            self.states = np.hstack([states, np.array(new_states).T])
            self.entry = np.hstack([self.entry, np.array(new_entries).T])

    def _promising_cuts(self, now: int, request: int) -> list[int]:
        """The latest cut that keeps enough, and earlier ones that are cheaper by the next request.

        An earlier cut only makes later requests dearer, so it must win at once or never.
        """
        branch, ledger = self.branch, self.ledger
        estimates, spoken = branch.estimates.sums(now), branch.spoken.sums(now)
        reach = int(estimates.searchsorted(estimates[now + 1] - self.keep, side="right")) - 1
        end = bisect_right(self.cuts, min(reach, now))
        tried = self.cuts[max(0, end - _EARLIER_CUTS_TRIED) : end][::-1]
        to_summarise = float(ledger.price(request, 1, 0, 0, 0))
        to_keep = (
            float(ledger.price(request, 0, 0, 0, 1)) if ledger.writes[request] else to_summarise
        )
        promising, least = [], np.inf
        for cut in tried:
            asked = spoken[cut] + TURN_PREFIX_TOKENS * (branch.openers[cut] != cut)
            cost = to_summarise * asked - to_keep * self.timeline.before[branch.positions[cut]]
            if cost < least:
                promising.append(cut)
                least = cost
        return sorted({*promising[:1], *promising[-_EARLIER_CUTS_KEPT:]})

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
