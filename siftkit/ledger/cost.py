"""The cost of a scenario. Every figure in dollars that siftkit simulates comes from here."""

from functools import cached_property
from typing import Any, Final

import numpy as np
from msgspec import Struct

from siftkit.ledger.estimates import SUMMARY_WRAPPER_TOKENS
from siftkit.ledger.timeline import Timeline
from siftkit.tokens.local import Floats

# Whether a compaction came since the previous request.
INTACT: Final = 0
SIMULATED: Final = 1
RECORDED: Final = 2

# Pi's instructions around the conversation in a summary request, at 4.5 characters a token.
_FIRST_SUMMARY_TOKENS = (912 + 310) / 4.5
_NEXT_SUMMARY_TOKENS = (1331 + 310) / 4.5
_TURN_PREFIX_TOKENS = (696 + 310) / 4.5
MOST_INSTRUCTION_TOKENS = _FIRST_SUMMARY_TOKENS + _TURN_PREFIX_TOKENS  # that a cut can avoid


class Contexts(Struct):
    """What a schedule leaves in the context at each row; or, for one row, under many schedules."""

    kept: Any  # depth of the first kept step
    dropped: Any  # tokens before it
    summary: Any
    rewritten: Any


class Priced(Struct):
    prompt: Any
    plain: Any
    read: Any
    write: Any
    cost: Any


def price_rows(timeline: Timeline, row: Any, contexts: Contexts) -> Priced:
    """`row` is one index or an array of them."""
    ledger, rows = timeline.ledger, timeline.rows
    request, head, output = rows.request[row], rows.head[row], rows.output[row]
    held = rows.whole[row] - contexts.dropped
    prompt = np.maximum(np.rint(head + contexts.summary + held), 1)
    read = np.minimum(np.maximum(np.rint(_read(timeline, row, contexts, held)), 0), prompt)
    uncached = prompt - read
    plain = np.where(ledger.writes[request], np.minimum(ledger.plain[request], uncached), uncached)
    write = uncached - plain
    cost = ledger.price(request, plain, output, read, write)
    as_recorded = (
        (prompt == ledger.prompt[request])
        & (read == ledger.read[request])
        & (output == ledger.output[request])
    )
    return Priced(prompt, plain, read, write, np.where(as_recorded, ledger.cost[request], cost))


def _read(timeline: Timeline, row: Any, contexts: Contexts, held: Any) -> Any:
    """The cache is a prefix: it ends at the recorded miss or the scenario's first change."""
    rows = timeline.rows
    head, front, tail = rows.head[row], rows.front[row], rows.tail[row]
    stable = head + contexts.summary
    heals = (contexts.kept > rows.cause[row]) & (contexts.rewritten != RECORDED)
    tail = np.where(heals, rows.healed[row], tail)
    if len(timeline.break_keys) > 1:
        first = np.searchsorted(timeline.break_keys, row * timeline.stride + contexts.kept)
        in_context = timeline.break_keys[first] < (row + 1) * timeline.stride
        tail = np.maximum(tail, timeline.break_tails[first] * in_context)
    read = np.where(
        (front >= 0) & ~heals, np.minimum(front, stable), stable + np.maximum(held - tail, 0)
    )
    return np.where(
        (contexts.rewritten == SIMULATED) & ~rows.follows[row], np.minimum(read, head), read
    )


def summary_input(spoken: Any, previous_summary: Any, has_history: Any, splits_turn: Any) -> Any:
    """Tokens sent to have a summary written. None of them is cached."""
    updating = previous_summary - SUMMARY_WRAPPER_TOKENS + _NEXT_SUMMARY_TOKENS
    history = np.where(previous_summary > 0, updating, _FIRST_SUMMARY_TOKENS * has_history)
    return np.rint(spoken + history + _TURN_PREFIX_TOKENS * splits_turn)


class Compaction(Struct):
    after: int  # the step that it follows; a recorded one is its own step
    first_kept: int
    recorded: bool
    billed_to: int
    summary: float
    input_tokens: int
    output_tokens: int
    cost: float
    estimated: bool
    tokens_before: int  # Pi's figure
    kept_tokens: float = 0.0
    summarised_tokens: float = 0.0
    reason: str = ""


class Outcome:
    """A timeline under one schedule of compactions, priced."""

    def __init__(
        self, timeline: Timeline, contexts: Contexts, compactions: list[Compaction]
    ) -> None:
        self.timeline, self.contexts, self.compactions = timeline, contexts, compactions
        self.priced = price_rows(timeline, np.arange(len(timeline.rows.step)), contexts)

    def by_step(self, values: Any) -> Floats:
        steps = len(self.timeline.ledger.steps)
        return np.bincount(self.timeline.rows.step, values, steps).astype(float)

    @cached_property
    def costs(self) -> Floats:
        """Dollars by step."""
        costs: Floats = self.by_step(self.priced.cost) + self.timeline.ledger.other_charges
        for compaction in self.compactions:
            costs[compaction.billed_to] += compaction.cost
        return costs

    @cached_property
    def tokens(self) -> Floats:
        """Tokens by step, of the requests that a scenario can change."""
        tokens = self.by_step(self.priced.prompt + self.timeline.rows.output)
        for compaction in self.compactions:
            tokens[compaction.billed_to] += compaction.input_tokens + compaction.output_tokens
        return tokens

    @property
    def overflows(self) -> Any:
        """By row, whether the prompt exceeds the window."""
        return self.priced.prompt > self.timeline.ledger.window[self.timeline.rows.request]
