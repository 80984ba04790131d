"""What each part of the prompt cost: its tokens in every request, at the rates that each paid.

The cache is a prefix, so a token's rate in a request follows from its place alone. Rates are summed
over the requests once, and no part needs a replay of its own.
"""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.arrays import Floats
from siftkit.engine.ledger.cost import Replay
from siftkit.engine.ledger.ledger import Ledger
from siftkit.engine.ledger.trace import Depth, Position, Step
from siftkit.history.job import SessionInScope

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
_MOST_SCALE = 1000  # sums of sizes at scales further apart would lose precision


class PartCost(Struct, gc=False):
    """Sums the tokens and cost of a part of the prompt over the requests that carried it."""

    tokens: float = 0.0
    cost: float = 0.0


class MessageCost(Struct, gc=False):
    """Says what a message, or one kind of content in a reply, cost while it was in context."""

    position: Position
    kind: str
    size: float  # when it was new
    requests: int
    share: PartCost


class TokenRates:
    """Gives the dollars that one token cost in each request. Uncounted requests pay nothing."""

    def __init__(self, session: SessionInScope) -> None:
        ledger = self.ledger = session.simulation.ledger
        self.recorded = session.simulation.recorded
        self.counted: Floats = session.is_counted[ledger.positions].astype(float)
        self.plain, self.output, self.read, self.write = (
            self.counted * ledger.price(_EVERY, plain, output, read, write, ledger.prompt)
            for plain, output, read, write in np.eye(4).tolist()
        )
        written = ledger.write / np.maximum(ledger.plain + ledger.write, 1)
        self.uncached: Floats = self.plain + written * (self.write - self.plain)

    def in_system_prompt(self) -> Floats:
        """Return each request's rate for a token of the system prompt.

        That comes first, so what is not read of it from the cache is written, if anything is.
        """
        fresh = np.where(self.ledger.write > 0, self.write, self.plain)
        return fresh + cached_share(self.recorded) * (self.read - fresh)


def cached_share(run: Replay) -> Floats:
    """Return, for each request, how much of the system prompt was read from the cache."""
    rows = run.timeline.rows
    return np.where(rows.front < 0, 1.0, np.minimum(rows.front / np.maximum(rows.head, 1), 1.0))


def tier_premiums(ledger: Ledger) -> Floats:
    """Return what each request paid above the same tokens at the lowest price tier."""
    buckets = ledger.plain, ledger.output, ledger.read, ledger.write
    return ledger.price(_EVERY, *buckets) - ledger.price(_EVERY, *buckets, 0)


def carried(rates: TokenRates) -> Iterator[MessageCost]:
    """Yield all that the counted requests held beside the system prompt, in file order."""
    recorded = rates.recorded
    sums = _MessageSums(recorded, rates).by_step() + _summary_sums(recorded, rates)
    for position in np.flatnonzero(sums[1] > 0).tolist():
        step, (requests, tokens, cost) = rates.ledger.steps[position], sums[:, position].tolist()
        size = step.summary or step.size.tokens
        for kind, part in _portions(step).items():
            if part:
                share = PartCost(tokens * part, cost * part)
                yield MessageCost(position, kind, size * part, round(requests), share)


def _portions(step: Step) -> dict[str, float]:
    if step.kind != kinds.REPLY:
        return {_KINDS.get(step.kind, "extension"): 1.0}
    text = max(0.0, round(1 - step.thinking_share - step.call_share, 9))
    return {"thinking": step.thinking_share, ARGUMENTS: step.call_share, "reply": text}


def nearest(steps: list[Step], is_wanted: Callable[[Step], bool]) -> list[Position]:
    """Return, for each step, the latest wanted step on its branch (it may be itself), or -1."""
    found: list[Position] = []
    for position, step in enumerate(steps):
        inherited = found[step.parent] if step.parent >= 0 else -1
        found.append(position if is_wanted(step) else inherited)
    return found


def _summary_sums(recorded: Replay, rates: TokenRates) -> Floats:
    """Requests, tokens and dollars by step, of the summary that a compaction left."""
    ledger, size = recorded.ledger, recorded.contexts.summary
    read = (recorded.priced.read - recorded.timeline.rows.head).clip(0, size)
    cost = read * rates.read + (size - read) * rates.uncached
    latest = nearest(ledger.steps, lambda step: step.kind == kinds.COMPACTION)
    made_by = np.array(latest, int)[ledger.positions].clip(0)
    columns = rates.counted * (size > 0), rates.counted * size, cost
    return np.array([np.bincount(made_by, each, len(ledger.steps)) for each in columns], float)


class _Saved(Struct, gc=False):
    """What a step changed, to be put back when the walk leaves its branch."""

    depth: Depth
    kept: Depth
    scale: float
    sizes: list[tuple[Depth, Floats]]


class _MessageSums:
    """Walks the tree with the sizes of one branch, and charges each message for its requests.

    A request is noted only at the depths where its prompt starts and ends. A message is charged
    when its size is about to change or the walk leaves it, so a side branch costs its own length
    and not that of all that it shares.
    """

    def __init__(self, recorded: Replay, rates: TokenRates) -> None:
        self.ledger, self.rates = recorded.ledger, rates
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
        self.length: Depth = 0  # of the branch
        self.kept: Depth = 0  # where the context starts; sizes from there on count `scale` times
        self.scale = 1.0
        self.saved: list[_Saved] = []
        self.scales: list[float] = []  # of the requests that are not yet noted
        self.noted = 0
        # The sum of these past a depth is what its message owes: requests, and tokens and dollars
        # for each token of its size.
        self.owed = np.zeros((count + 1, 3), order="F")
        self.sums = np.zeros((count, 3))

    def by_step(self) -> Floats:
        """Returns the requests, tokens and dollars of each step."""
        ledger = self.ledger
        for position in ledger.tree.order:
            step, depth = ledger.steps[position], ledger.tree.depths[position]
            if depth < self.length:
                self._return_to(depth)
            if step.edits or step.rescale != 1.0 or step.kind in kinds.NEW_CONTEXTS:
                self._change_context(position, step)
            self.positions[depth], self.sizes[depth] = position, step.size.tokens / self.scale
            self.length = depth + 1
            if position in ledger.request_at:
                self.scales.append(self.scale)
        self._charge(0, self.length)
        return self.sums.T

    def _return_to(self, depth: Depth) -> None:
        self._charge(depth, self.length)
        while self.saved and self.saved[-1].depth >= depth:
            saved = self.saved.pop()
            self.kept, self.scale = saved.kept, saved.scale
            for first, sizes in reversed(saved.sizes):
                self._charge(first, first + len(sizes))
                self.sizes[first : first + len(sizes)] = sizes
        self.length = depth

    def _change_context(self, position: Position, step: Step) -> None:
        depths = self.ledger.tree.depths
        self.saved.append(_Saved(self.length, self.kept, self.scale, []))
        self.scale *= step.rescale
        if step.rescale != 1.0 and step.recount != 1.0:
            self._resize(0, self.sizes[: self.kept] * step.recount)
        is_new = step.kind in kinds.NEW_CONTEXTS
        if self.scale != 1.0 and (is_new or not 1 / _MOST_SCALE < self.scale < _MOST_SCALE):
            self._resize(self.kept, self.sizes[self.kept : self.length] * self.scale)
            self.scale = 1.0
        for edit in step.edits:
            self._resize(depths[edit.target], np.array([edit.size.tokens / self.scale]))
        if is_new:
            self.kept = depths[step.kept_from(position)]

    def _resize(self, first: Depth, sizes: Floats) -> None:
        end = first + len(sizes)
        self._charge(first, end)
        self.saved[-1].sizes.append((first, self.sizes[first:end].copy()))
        self.sizes[first:end] = sizes

    def _charge(self, first: Depth, end: Depth) -> None:
        """Charges the messages at these depths for the requests so far, at their present sizes."""
        self._note_requests()
        if first == end:
            return
        owed, sizes = self.owed, self.sizes[first:end]
        beyond = owed[end + 1 : self.length + 1].sum(axis=0)
        due = np.cumsum(owed[end:first:-1], axis=0)[::-1] + beyond
        self.sums[self.positions[first:end]] += due * np.column_stack([sizes > 0, sizes, sizes])
        owed[first] += due[0]
        owed[first + 1 : end], owed[end] = 0.0, -beyond

    def _note_requests(self) -> None:
        if not self.scales:
            return
        rates, scales = self.rates, np.array(self.scales)
        new = slice(self.noted, self.noted + len(scales))
        self.noted, self.scales = new.stop, []
        counted, premium = rates.counted[new], rates.uncached[new] - rates.read[new]
        as_if_cached = np.column_stack([counted, counted * scales, rates.read[new] * scales])
        np.add.at(self.owed, self.end[new], as_if_cached)
        np.subtract.at(self.owed, self.start[new], as_if_cached)
        np.add.at(self.owed[:, 2], self.end[new], premium * scales)
        np.subtract.at(self.owed[:, 2], self.reach[new], premium * scales)
        partly_cached = self.positions[self.reach[new] - 1]  # the cache ended inside the message
        np.add.at(self.sums[:, 2], partly_cached, premium * self.overreach[new])
