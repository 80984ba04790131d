"""This finds the recorded cache misses, and why each happened."""

from collections.abc import Iterator
from typing import Final

from msgspec import Struct

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.bill import Prices
from siftkit.engine.ledger.prices import price_usage, tier_for
from siftkit.engine.ledger.trace import Position, Step, Trace
from siftkit.session.usage import Usage

AFTER_COMPACTION: Final = "compaction"
HISTORY_CHANGED: Final = "history-changed"
EXPIRED: Final = "expired"

_NOISE_TOKENS = 1024
_SHORTEST_LIFETIME = 300
_NEW_CONTEXT = kinds.NEW_CONTEXTS | {kinds.BRANCH_SUMMARY}


class Miss(Struct, frozen=True, gc=False):
    """A miss is a request that paid again for a prompt that had been sent before."""

    position: Position
    cause: str
    gap_seconds: float
    tokens: int
    cost: float


def every_miss(trace: Trace, prices: Prices) -> Iterator[Miss]:
    """Find every cache miss, in the order of the file."""
    steps = trace.steps
    previous, previous_prompt, caches = 0, 0, False
    level = previous_level = trace.thinking_level
    for position, step in enumerate(steps):
        usage = step.usage and step.usage.request
        if step.thinking_level:
            level = step.thinking_level
        elif usage and step.kind in (kinds.REPLY, kinds.WARM) and (prompt := usage.prompt):
            caches = caches or prompt > usage.input
            reusable = min(previous_prompt, prompt)
            missed = reusable - usage.cache_read
            is_summed = step.usage and step.usage.last_prompt  # which hides what each request read
            if missed > _NOISE_TOKENS and caches and step.kind == kinds.REPLY and not is_summed:
                gap = step.time - steps[previous].time
                cause = _recorded_cause(steps[previous : position + 1], level != previous_level)
                if not cause and prompt < previous_prompt:
                    cause = HISTORY_CHANGED
                cause = cause or _likely_cause(steps[previous:position], gap, missed / reusable)
                cost = missed * _premium(step.model, usage, prices)
                # A recorded total may be less than its own parts.
                cost = min(cost, prices.charge(step.model, usage)[0])
                yield Miss(position, cause, gap, missed, cost)
            previous, previous_prompt, previous_level = position, prompt, level


def cache_misses(trace: Trace, prices: Prices) -> Iterator[Miss]:
    """Find the cache misses that Pi counts."""
    return (miss for miss in every_miss(trace, prices) if miss.cause != AFTER_COMPACTION)


def _recorded_cause(span: list[Step], thinking_changed: bool) -> str:
    """Name the cause of a miss. `span` runs from the previous request to this one."""
    between = {step.kind for step in span}
    if between & _NEW_CONTEXT:
        return AFTER_COMPACTION
    if span[0].model != span[-1].model:
        return "model-switch"
    if thinking_changed:
        return "thinking-change"
    return "prompt-change" if between & {kinds.SYSTEM, kinds.EDIT} else ""


def _likely_cause(span: list[Step], gap: float, missed_share: float) -> str:
    if gap > _SHORTEST_LIFETIME:
        return EXPIRED if missed_share > 0.5 else "unexplained"
    return "new-turn" if any(step.kind == kinds.USER for step in span) else "unexplained"


def _premium(model: str, usage: Usage, prices: Prices) -> float:
    tiers = prices.tiers(model)
    if not tiers:
        return 0.0
    cost, uncached = usage.cost, usage.input + usage.cache_write
    paid, read_rate = cost.input + cost.cache_write, tiers[0].cache_read / 1e6
    if prices.given(model) or not paid:
        tier, scale = tier_for(tiers, usage.prompt), prices.scale(model, usage)
        fresh = Usage(usage.input, 0, 0, usage.cache_write, usage.cache_write_1h)
        paid, read_rate = price_usage((tier,), fresh) * scale, read_rate * scale
    elif usage.cache_read:
        read_rate = cost.cache_read / usage.cache_read
    return max(0.0, paid / uncached - read_rate)
