"""This lays a session out for the search: its requests, and the compactions worth trying."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np
from msgspec import Struct

from siftkit.engine.compaction.branch import Branch
from siftkit.engine.compaction.checkpoint import RUN_END, Checkpoint
from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.arrays import Floats, Ints
from siftkit.engine.ledger.loss import CALL_TOKENS
from siftkit.engine.ledger.resize import Resize
from siftkit.engine.ledger.trace import Depth, Position, Request
from siftkit.engine.policies.pi_compaction import MOST_INSTRUCTION_TOKENS

_CUTS_TRIED = 12
_MOMENTS_PER_COMPACTION = 24  # the fewest that thinning leaves
# Larger blocks price more states that are already beaten; smaller ones make more calls to numpy.
_BLOCK_MOMENTS, _BLOCK_ROWS = 24, 256


class CompactionMoment(Struct, gc=False):
    depth: Depth
    row: int  # the first that is priced after it
    next_depth: Depth  # of the next reply
    payer: Request


class Candidates(Struct):
    """These are compactions between which no message is edited, by moment and then by cut."""

    depth: Ints
    row: Ints
    payer: Ints
    cut: Ints
    dropped: Floats


class RowBlock(Struct):
    """A block holds rows that are priced together, and the compactions that may precede them."""

    first: int
    end: int
    reset: Depth | None  # the user empties the context first
    candidates: list[Candidates]


class Hindsight:
    """A *row* is a request whose context depends on the schedule. They are in order of depth."""

    def __init__(self, branch: Branch, parameters: Parameters) -> None:
        self.branch, self.timeline, self.ledger = branch, branch.timeline, branch.ledger
        self._keep, tree = parameters.keep_recent_tokens, self.ledger.tree
        self._cuts: Ints = np.array(branch.cuts, int)
        if parameters.cut_at == "user":
            self._cuts = self._cuts[branch.openers[self._cuts] == self._cuts]
        self._before: Floats = np.array(self.timeline.before)[branch.positions]
        # Those on a side branch come after a compaction at their fork; the active one, before.
        rows = sorted(self._rows())
        self._order = [(depth, is_aside) for depth, is_aside, _ in rows]
        self.requests: Ints = np.array([request for _, _, request in rows], int)
        self.resizes: list[Resize] = [
            each for position, each in self.timeline.resizes.items() if tree.is_active(position)
        ]
        self._resized_at = [each.depth for each in self.resizes]
        self.resize_rows = [self.first_row(depth) for depth in self._resized_at]
        resets = (depth for depth, kind in enumerate(branch.kinds) if kind == kinds.RESET)
        self._resets = {self.first_row(depth): depth for depth in resets}
        self.moments = list(self._moments())

    def first_row(self, depth: Depth, is_aside: bool = False) -> int:
        return bisect_left(self._order, (depth, is_aside))

    def _rows(self) -> Iterator[tuple[Depth, bool, Request]]:
        tree, steps = self.ledger.tree, self.ledger.steps
        fork: dict[Position, Depth | None] = {-1: None}  # None once a side branch has compacted
        fork |= zip(tree.active, range(len(tree.active)), strict=True)
        for position in sorted(set(tree.order).difference(tree.active)):
            step = steps[position]
            fork[position] = None if step.kind in kinds.NEW_CONTEXTS else fork[step.parent]
        for request, position in enumerate(self.ledger.requests):
            if (depth := fork[position]) is not None:
                yield depth, depth != tree.depths[position], request

    def _moments(self) -> Iterator[CompactionMoment]:
        ledger, requests = self.ledger, self.requests.tolist()
        previous, row = None, 0
        for point in {each.depth: each for each in self.branch.checkpoints}.values():
            while row < len(requests) and self._order[row] < (point.depth, True):
                previous = previous if self._order[row][1] else requests[row]
                row += 1
            if row == len(requests) or self._resets.get(row, -1) > point.depth:
                continue
            payer = self.branch.payer(point, previous)
            if payer is not None and self._matters(point, row):
                next_depth = ledger.tree.depths[point.next_reply or point.position]
                yield CompactionMoment(point.depth, row, next_depth, payer)

    def _matters(self, point: Checkpoint, row: int) -> bool:
        """Waiting for the next request is never worse, but for charges, edits or new prices."""
        if point.kind != RUN_END or not point.next_reply:
            return True
        end = self.ledger.tree.depths[point.next_reply]
        return (
            self._order[row][0] < end
            or self.branch.edited_between(point.depth, end)
            or self._terms(point.position) != self._terms(point.next_reply)
        )

    def _terms(self, reply: Position) -> object:
        ledger, request = self.ledger, self.ledger.request_at.get(reply)
        if request is None:
            return None
        return ledger.model[request], round(ledger.scale[ledger.typical(request)], 6)

    def blocks(self, limit: int, enough: int) -> list[RowBlock]:
        """Split the rows into blocks. Moments are thinned where at least `enough` remain."""
        moments, total = (
            self._thinned(max(enough, _MOMENTS_PER_COMPACTION * limit)),
            len(self.requests),
        )
        rows = [each.row for each in moments]
        starts = sorted({0, total, *rows[_BLOCK_MOMENTS::_BLOCK_MOMENTS], *self._resets})
        blocks, steps = [], self.branch.steps
        edits = [depth for depth in self._resized_at if steps[depth].edits]
        for start, stop in pairwise(starts):
            for first in range(start, stop, _BLOCK_ROWS):
                end = min(first + _BLOCK_ROWS, stop)
                own = moments[bisect_left(rows, first) : bisect_left(rows, end)]
                groups = groupby(own, lambda each: bisect_right(edits, each.depth))
                found = [self._promising(list(group)) for _, group in groups if len(self._cuts)]
                found = [each for each in found if len(each.cut)]
                blocks.append(RowBlock(first, end, self._resets.get(first), found))
        return blocks

    def _thinned(self, enough: int) -> list[CompactionMoment]:
        """Keep of each few neighbours the one where least is cached, and so least is lost."""
        moments = self.moments
        few = len(moments) // enough
        if few < 2:
            return moments
        cached = (self.ledger.read / np.maximum(self.ledger.prompt, 1))[self.requests] > 0.5
        return [
            min(moments[start : start + few], key=lambda each: cached[each.row])
            for start in range(0, len(moments), few)
        ]

    def _promising(self, moments: list[CompactionMoment]) -> Candidates:
        """Find each moment's latest cut that keeps enough, and earlier ones that may be cheaper.

        An earlier cut only makes later requests dearer, so it must win by the next or never.
        """
        branch, ledger = self.branch, self.ledger
        now, row, next_depth, payer = np.array(
            [
                (each.depth, each.row, each.next_depth, ledger.typical(each.payer))
                for each in moments
            ]
        ).T
        estimates, text = branch.estimates.sums(now[0]), branch.in_summary.sums(now[0])
        reach = estimates.searchsorted(estimates[now + 1] - self._keep, side="right") - 1
        ends = self._cuts.searchsorted(np.minimum(reach, now), side="right")
        tried = ends[:, None] + np.arange(-_CUTS_TRIED, 0)
        cuts = self._cuts[np.maximum(tried, 0)]
        dropped, by_next_request = self._dropped(cuts, np.array([now, next_depth])[..., None])
        to_summarise = ledger.price(payer, 1, 0, 0, 0)[:, None]
        written = ledger.writes[payer].astype(float)
        to_keep = ledger.price(payer, 1 - written, 0, 0, written)
        costs = to_summarise * text[cuts] - to_keep[:, None] * by_next_request
        least_later = np.minimum.accumulate(costs[:, ::-1], axis=1)[:, ::-1]
        promising = (tried >= 0) & (costs <= least_later + to_summarise * MOST_INSTRUCTION_TOKENS)
        at = promising.nonzero()[0]
        return Candidates(now[at], row[at], payer[at], cuts[promising], dropped[promising])

    def _dropped(self, cuts: Ints, now: Ints) -> Floats:
        """Work out `Timeline.dropped` for many cuts and depths."""
        dropped: Floats = self._before[cuts] + np.zeros(now.shape)
        first, end = (bisect_right(self._resized_at, at) for at in (cuts.min(), now.max()))
        for resize in self.resizes[first:end]:
            dropped += resize.before(cuts) * ((cuts < resize.depth) & (resize.depth <= now))
        return dropped

    def progress(self) -> Floats:
        """Give for each row the share of the session's growth that has come, counted in windows."""
        requests = self.requests
        is_active = np.logical_not([is_aside for _, is_aside in self._order])
        whole = np.maximum.accumulate(self.timeline.rows.whole[requests] * is_active)
        filled = np.cumsum((np.diff(whole, prepend=0) + 1) / self.ledger.window[requests])
        shares: Floats = filled / filled[-1]
        return shares

    def uses(self) -> Floats:
        """Give a column for each message that a reply on the active branch used.

        It has the reply's row and depth, the message's depth, that of its previous use, and the
        tokens to read it again.
        """
        ledger, tree, found = self.ledger, self.ledger.tree, []
        last_used: dict[Position, Depth] = {}
        for reply, groups in ledger.evidence.by_reply.items():
            if tree.is_active(reply) and reply in ledger.request_at:
                row = self.first_row(depth := tree.depths[reply])
                for message, _ in groups:
                    tokens = ledger.steps[message].size.tokens + CALL_TOKENS
                    held_at = tree.depths[message]
                    found.append((row, depth, held_at, last_used.get(message, -1), tokens))
                    last_used[message] = depth
        return np.array(found, float).reshape(-1, 5).T
