"""What each part of the prompt cost: its tokens in every request, at the rates that each paid.

The cache is a prefix, so a token's rate in a request follows from its place alone. Rates are summed
over the requests once, and no part needs a replay of its own.
"""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct

from siftkit.history.job import Case
from siftkit.ledger import trace as kinds
from siftkit.ledger.arrays import Floats, Ints
from siftkit.ledger.cost import Replay
from siftkit.ledger.ledger import Ledger
from siftkit.ledger.trace import Depth, Position, Step

RESULT, ARGUMENTS, SUMMARY, PROMPT = "result", "arguments", "summary", "prompt"
_KINDS = {
    kinds.RESULT: RESULT,
    kinds.USER: "user",
    kinds.BASH: "shell",
    kinds.BRANCH_SUMMARY: SUMMARY,
    kinds.SUMMARY_MESSAGE: SUMMARY,
    kinds.COMPACTION: SUMMARY,
    kinds.PI_DOCS: PROMPT,
}
_EVERY = slice(None)


class Share(Struct, gc=False):
    """Summed over the requests that carried it."""

    tokens: float = 0.0
    cost: float = 0.0


class Carried(Struct, gc=False):
    """A message, or one kind of content in a reply."""

    position: Position
    kind: str
    size: float  # when it was new
    requests: int
    share: Share


class Rates:
    """Dollars for one token, by request. A request that is not counted pays nothing."""

    def __init__(self, case: Case) -> None:
        ledger = self.ledger = case.simulation.ledger
        self.recorded = case.simulation.recorded
        self.counted: Floats = case.is_counted[ledger.positions].astype(float)
        self.plain, self.output, self.read, self.write = (
            self.counted * ledger.price(_EVERY, plain, output, read, write, ledger.prompt)
            for plain, output, read, write in np.eye(4).tolist()
        )
        written = ledger.write / np.maximum(ledger.plain + ledger.write, 1)
        self.uncached: Floats = self.plain + written * (self.write - self.plain)

    def in_system_prompt(self) -> Floats:
        """It comes first, so what is not read of it is written, if anything is."""
        fresh = np.where(self.ledger.write > 0, self.write, self.plain)
        return fresh + cached_share(self.recorded) * (self.read - fresh)


def cached_share(run: Replay) -> Floats:
    """By request, how much of the system prompt was read from the cache."""
    rows = run.timeline.rows
    return np.where(rows.front < 0, 1.0, np.minimum(rows.front / np.maximum(rows.head, 1), 1.0))


def tier_premiums(ledger: Ledger) -> Floats:
    """By request, what it paid above the same tokens at the lowest price tier."""
    buckets = ledger.plain, ledger.output, ledger.read, ledger.write
    return ledger.price(_EVERY, *buckets) - ledger.price(_EVERY, *buckets, 0)


def carried(rates: Rates) -> Iterator[Carried]:
    """All that the counted requests held beside the system prompt, in file order."""
    recorded = rates.recorded
    sums = _MessageSums(recorded, rates).by_step() + _summary_sums(recorded, rates)
    for position in np.flatnonzero(sums[1] > 0).tolist():
        step, (requests, tokens, cost) = rates.ledger.steps[position], sums[:, position].tolist()
        size = step.summary or step.size.tokens
        for kind, part in _portions(step).items():
            if part:
                share = Share(tokens * part, cost * part)
                yield Carried(position, kind, size * part, round(requests), share)


def _portions(step: Step) -> dict[str, float]:
    if step.kind != kinds.REPLY:
        return {_KINDS.get(step.kind, "extension"): 1.0}
    text = max(0.0, round(1 - step.thinking_share - step.call_share, 9))
    return {"thinking": step.thinking_share, ARGUMENTS: step.call_share, "reply": text}


def nearest(steps: list[Step], is_wanted: Callable[[Step], bool]) -> list[Position]:
    """For each step, the latest wanted one on its branch, itself included; else -1."""
    found: list[Position] = []
    for position, step in enumerate(steps):
        inherited = found[step.parent] if step.parent >= 0 else -1
        found.append(position if is_wanted(step) else inherited)
    return found


def _summary_sums(recorded: Replay, rates: Rates) -> Floats:
    """Requests, tokens and dollars by step, of the summary that a compaction left."""
    ledger, size = recorded.ledger, recorded.contexts.summary
    read = (recorded.priced.read - recorded.timeline.rows.head).clip(0, size)
    cost = read * rates.read + (size - read) * rates.uncached
    latest = nearest(ledger.steps, lambda step: step.kind == kinds.COMPACTION)
    made_by = np.array(latest, int)[ledger.positions].clip(0)
    columns = rates.counted * (size > 0), rates.counted * size, cost
    return np.array([np.bincount(made_by, each, len(ledger.steps)) for each in columns], float)


class _MessageSums:
    """Walks the tree with the sizes of one branch, and settles the requests so far whenever a size
    that they saw is about to change."""

    def __init__(self, recorded: Replay, rates: Rates) -> None:
        self.timeline, self.ledger, self.rates = recorded.timeline, recorded.ledger, rates
        ledger, count = self.ledger, len(recorded.ledger.steps)
        requests = [ledger.steps[position] for position in ledger.requests]
        # A cache warm repeats the request of the reply before it.
        sent = nearest(ledger.steps, lambda step: step.is_request and step.overhead is not None)
        # By request, the depths of its first message, its first uncached one, and its end.
        self.end = np.array([ledger.tree.depths[sent[at]] for at in ledger.requests], int)
        self.start = np.minimum(recorded.contexts.kept, self.end)
        self.reach = np.clip(np.array([each.reach for each in requests], int), self.start, self.end)
        self.overreach = np.array([each.overreach for each in requests]) * (self.reach > self.start)
        self.positions, self.sizes = np.zeros(count, int), np.zeros(count)  # by depth
        self.sums = np.zeros((3, count))
        self.settled = 0

    def by_step(self) -> Floats:
        """Requests, tokens and dollars."""
        ledger, resizes, sizes = self.ledger, self.timeline.resizes, self.sizes
        undo: list[tuple[Depth, Floats]] = []
        made, previous = 0, -1
        needed_from = [*np.minimum.accumulate(self.start[::-1])[::-1].tolist(), len(sizes)]
        for position in ledger.tree.order:
            step, depth = ledger.steps[position], ledger.tree.depths[position]
            if step.parent != previous or position in resizes:
                self._settle(made)
            while undo and undo[-1][0] >= depth:
                end, old = undo.pop()
                sizes[end - len(old) : end] = old
            if position in resizes:
                first = min(needed_from[made], depth)
                undo.append((depth, old := sizes[first:depth].copy()))
                deltas = np.diff(resizes[position].before(np.arange(first, depth + 1)))
                sizes[first:depth] = (old + deltas).round(6)
            self.positions[depth], sizes[depth] = position, step.size.tokens
            made, previous = made + (position in ledger.request_at), position
        self._settle(made)
        return self.sums

    def _settle(self, made: int) -> None:
        due, self.settled = slice(self.settled, made), made
        if due.start == made:
            return
        rates, start, reach, end = self.rates, self.start[due], self.reach[due], self.end[due]
        first, last = int(start.min()), int(end.max())
        sizes = self.sizes[first:last]

        def at(depths: Ints, amounts: Floats) -> Floats:
            return np.bincount(depths - first, amounts, last - first + 1).astype(float)

        def since(depths: Ints, amounts: Floats) -> Floats:
            return np.cumsum(at(depths, amounts) - at(end, amounts))[:-1]

        premium = rates.uncached[due] - rates.read[due]
        requests = since(start, rates.counted[due]) * (sizes > 0)
        cost = sizes * (since(start, rates.read[due]) + since(reach, premium))
        cost += at(reach, premium * self.overreach[due])[1:]  # the cache ended inside the message
        self.sums[:, self.positions[first:last]] += requests, requests * sizes, cost
