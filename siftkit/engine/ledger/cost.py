"""This prices a scenario. Every figure in dollars that siftkit simulates comes from here."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from siftkit.engine.ledger.arrays import Amounts, Depths, Flags, Floats, Ints, Requests
from siftkit.engine.ledger.ledger import Ledger
from siftkit.engine.ledger.loss import CALL_TOKENS, Charge, Reread
from siftkit.engine.ledger.timeline import Timeline
from siftkit.engine.ledger.trace import Edit, Position

UNBROKEN = float("inf")


class Contexts(Struct):
    """This holds the simulated context at each request, or at one under many schedules."""

    kept: Depths  # of the first kept step
    dropped: Amounts  # tokens before it, less those that edits and re-reads added
    summary: Amounts
    readable: Amounts = UNBROKEN  # tokens past the head that the scenario left cached
    added_tail: Amounts = 0.0  # of the added tokens, those past the end of the recorded cache
    after_recorded: Flags | bool = False  # a recorded compaction has just been made


class PricedRows(Struct):
    """This splits each request's prompt by how it is billed, and gives its cost."""

    prompt: Floats
    plain: Floats
    read: Floats
    write: Floats
    cost: Floats


def price_rows(timeline: Timeline, request: Requests, contexts: Contexts) -> PricedRows:
    ledger, rows = timeline.ledger, timeline.rows
    held = rows.whole[request] - contexts.dropped
    prompt = np.maximum(np.rint(rows.head[request] + contexts.summary + held), 1)
    read = np.minimum(np.maximum(np.rint(_read(timeline, request, contexts, held)), 0), prompt)
    priced = _priced(ledger, request, prompt, read, ledger.output[request])
    as_recorded = (
        (prompt == ledger.prompt[request])
        & (read == ledger.read[request])
        & ledger.keeps_terms[request]
    )
    priced.cost = np.where(as_recorded, ledger.cost[request], priced.cost)
    return priced


def _priced(
    ledger: Ledger, request: Requests, prompt: Floats, read: Floats, output: Amounts
) -> PricedRows:
    uncached = prompt - read
    plain = np.where(ledger.writes[request], np.minimum(ledger.plain[request], uncached), uncached)
    write = uncached - plain
    return PricedRows(prompt, plain, read, write, ledger.price(request, plain, output, read, write))


def _read(timeline: Timeline, request: Requests, contexts: Contexts, held: Amounts) -> Floats:
    """Count the cached tokens, which end at the recorded miss or the scenario's first change."""
    rows = timeline.rows
    head, front = rows.head[request], rows.front[request]
    stable = head + contexts.summary
    avoided = (contexts.kept > rows.missed_at[request]) & np.logical_not(contexts.after_recorded)
    tail = np.where(
        avoided, rows.tail_if_avoided[request], rows.tail[request] + contexts.added_tail
    )
    in_front = np.maximum(
        np.minimum(front, stable), (rows.tail[request] > 0) * (stable + held - tail)
    )
    recorded = np.where((front >= 0) & ~avoided, in_front, stable + np.maximum(held - tail, 0))
    read: Floats = np.minimum(recorded, head + contexts.readable)
    return read


class Compaction(Struct):
    """This describes one compaction of a replay, whether recorded or simulated."""

    after: Position  # the step that it follows; a recorded one is its own step
    first_kept: Position
    recorded: bool
    billed_to: Position
    summary: float
    input_tokens: int
    output_tokens: int
    cost: float
    estimated: bool
    reason: str
    from_hook: bool = False
    tokens_before: int = 0  # Pi's figure
    # By Pi's estimate, on the active branch:
    kept_estimate: int = 0
    summarised_estimate: int = 0
    summarised_tokens: float = 0.0
    # What it removed without showing it to the model that wrote the summary:
    dropped_prompts: int = 0
    dropped_tokens: int = 0
    wiped_summary: bool = False  # the summary before it


class Replay:
    """A replay is one priced run through a session under a scenario."""

    def __init__(
        self,
        timeline: Timeline,
        contexts: Contexts,
        compactions: list[Compaction],
        edits: dict[Position, tuple[Edit, ...]],
        rereads: list[Reread],
        charge: Charge | None,
        cancelled: list[Position],
    ) -> None:
        self.cancelled = cancelled  # the steps after which an extension cancelled a compaction
        self.timeline, self.ledger, self.contexts = timeline, timeline.ledger, contexts
        self.compactions, self.edits, self.rereads = compactions, edits, rereads
        self.priced = price_rows(timeline, slice(None), contexts)
        # By request: its prompt with what was read again for it, and the cost of that.
        self.peak, self.reread_cost = self.priced.prompt, np.zeros(len(self.ledger.requests))
        if rereads and charge:
            self._price_rereads(charge.times)

    def _price_rereads(self, times: int) -> None:
        """Price the re-reads. Those before one reply share one more request."""
        ledger, prompt = self.ledger, self.priced.prompt
        added = np.bincount(self._rereading, [each.tokens for each in self.rereads], len(prompt))
        calls = np.bincount(self._rereading, minlength=len(prompt)) * CALL_TOKENS * times
        self.peak, at = prompt + np.rint(added), np.flatnonzero(calls)
        read = prompt[at] * ledger.caches[at]
        self.reread_cost[at] = _priced(
            ledger, at, self.peak[at], read, calls[at].astype(float)
        ).cost
        if times > 1:
            self.reread_cost[at] += (times - 1) * _priced(ledger, at, prompt[at], read, 0.0).cost

    @cached_property
    def _rereading(self) -> Ints:
        return np.array([self.ledger.request_at[each.reply] for each in self.rereads], int)

    def reread_weights(self) -> Floats:
        """Estimate what each re-read cost, in its own request and in all later ones."""
        ledger, at = self.ledger, self._rereading
        tokens = np.array([each.tokens for each in self.rereads])
        share = tokens / np.bincount(at, tokens)[at]
        cached = ledger.caches.astype(float)
        per_token = ledger.price(slice(None), 1 - cached, 0, cached, 0, 0)
        carried = np.concatenate([[0.0], np.cumsum(per_token)])
        depths = [ledger.tree.depths[each.reply] for each in self.rereads]
        ends = np.searchsorted(np.maximum.accumulate(self.contexts.kept), depths)
        weights: Floats = share * self.reread_cost[at]
        weights += tokens * np.maximum(carried[ends] - carried[at + 1], 0)
        return weights

    def by_step(self, by_request: Amounts | Flags) -> Floats:
        values = np.zeros(len(self.ledger.steps))
        values[self.ledger.positions] = by_request
        return values

    @cached_property
    def costs(self) -> Floats:
        """Give the dollars spent at each step."""
        costs: Floats = self.by_step(self.priced.cost + self.reread_cost)
        costs += self.ledger.other_charges
        for compaction in self.compactions:
            costs[compaction.billed_to] += compaction.cost
        return costs

    @cached_property
    def tokens(self) -> Floats:
        """Give the tokens at each step that a scenario can change, re-reads' requests aside."""
        tokens = self.by_step(self.priced.prompt + self.ledger.output)
        for compaction in self.compactions:
            tokens[compaction.billed_to] += compaction.input_tokens + compaction.output_tokens
        return tokens

    @property
    def overflows(self) -> Flags:
        """Say for each request whether its prompt exceeds the window."""
        return self.peak > self.ledger.window

    @property
    def on_active_branch(self) -> list[Compaction]:
        return [each for each in self.compactions if self.ledger.tree.is_active(each.after)]
