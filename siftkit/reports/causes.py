"""This splits a session's bill into causes, so that each dollar has exactly one."""

from msgspec import Struct

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.bill import Prices
from siftkit.engine.ledger.misses import AFTER_COMPACTION, Miss, every_miss
from siftkit.engine.ledger.prices import USUAL_RATES, price_usage, tier_for
from siftkit.engine.ledger.trace import Step, Tier
from siftkit.history.bill_job import BilledSession
from siftkit.session.usage import Usage

OLD_CONTEXT, NEW_INPUT, OUTPUT = "carrying old context", "new input", "output"
MISSES, TIER, SUMMARIES, SUBAGENTS = "cache misses", "dearer price tier", "summaries", "subagents"
MEANINGS = {
    OLD_CONTEXT: "Sending the conversation so far again with every request",
    NEW_INPUT: "Prompts, files and tool results, the first time they are sent",
    OUTPUT: "What the model wrote: replies, thinking and tool calls",
    MISSES: "The extra paid when old context was not found in the provider's cache",
    TIER: "The extra paid because the model's rates rise once the context is large",
    SUMMARIES: "Summarising the conversation, and caching the shorter context afresh",
    SUBAGENTS: "All that was spent by agents that a session started",
}


class Causes(Struct, array_like=True):
    """Holds a bill by cause, and the figures that explain how other views divide it."""

    costs: dict[str, float] = {}
    every_miss_cost: float = 0.0  # with the misses that follow a summary
    whole_tier_cost: float = 0.0  # with what the tier added to cache misses
    unbilled_summaries: int = 0  # whose usage was not recorded


def causes_of(session: BilledSession) -> Causes:
    """Split the cost of the session's counted requests."""
    trace, prices = session.trace, session.prices
    misses = {miss.position: miss for miss in every_miss(trace, prices)}
    costs: dict[str, float] = dict.fromkeys(MEANINGS, 0.0)
    causes, earlier_prompt = Causes(costs), 0
    for position, step in enumerate(trace.steps):
        usage, old_tokens = step.usage, 0
        if usage and step.kind in (kinds.REPLY, kinds.WARM) and usage.prompt:
            old_tokens, earlier_prompt = earlier_prompt, usage.request.prompt
        if not session.counted[position]:
            continue
        is_summary = step.kind in (kinds.COMPACTION, kinds.BRANCH_SUMMARY)
        if not usage:
            causes.unbilled_summaries += is_summary
        elif step.subagents or is_summary:
            costs[SUBAGENTS if step.subagents else SUMMARIES] += prices.charge(step.model, usage)[0]
        else:
            _add_request(causes, step, usage, prices, old_tokens, misses.get(position))
    return causes


def _add_request(
    causes: Causes, step: Step, usage: Usage, prices: Prices, old_tokens: int, miss: Miss | None
) -> None:
    """Add one request. `old_tokens` is the size of the prompt before it.

    A miss costs what `stats` says. The rest is priced at the lowest tier, and what is then left
    over is the dearer tier's.
    """
    cost, basis = prices.charge(step.model, usage)
    if not cost:
        return
    tiers, prompt = prices.tiers(step.model) or (USUAL_RATES,), usage.request.prompt
    tier, billed = tier_for(tiers, prompt), usage.cost
    paid = [billed.cache_read, billed.input + billed.cache_write, billed.output]
    if basis != "recorded" or not any(paid):
        paid = _priced(tier, usage)
    if not any(paid):  # a charge with no tokens to explain it
        paid = [0.0, cost, 0.0]
    scale = cost / sum(paid)
    read, uncached, output = (scale * each for each in paid)

    uncached_tokens = usage.input + usage.cache_write
    if basis != "recorded":
        uncached_tokens -= usage.repeated_input
    grown = max(prompt - old_tokens, 0)
    new_share = grown / uncached_tokens if grown < uncached_tokens else 1.0
    missed = miss.cost if miss else 0.0
    resent = max(uncached * (1 - new_share) - missed, 0.0)
    parts = {OLD_CONTEXT: read + resent, NEW_INPUT: uncached * new_share, OUTPUT: output}

    if tier is not tiers[0]:
        read_share, uncached_share, output_share = (
            low / high if low < high else 1.0
            for low, high in zip(_priced(tiers[0], usage), _priced(tier, usage), strict=True)
        )
        lowest = read * read_share + uncached * uncached_share + output * output_share
        causes.whole_tier_cost += max(cost - lowest, 0.0)
        if miss:  # what is left of the missed tokens' cost is that of reading them from the cache
            rate = tiers[0].cache_read * prices.scale(step.model, usage) / 1e6
            resent = min(resent, miss.tokens * rate)
        else:
            resent *= uncached_share
        whole = sum(parts.values())
        parts[OLD_CONTEXT] = read * read_share + resent
        parts[NEW_INPUT] *= uncached_share
        parts[OUTPUT] *= output_share
        parts[TIER] = max(whole - sum(parts.values()), 0.0)

    # This is 1, unless the recorded parts of the cost disagree with its total.
    fit = (cost - missed) / (sum(parts.values()) or 1.0)
    for cause, amount in parts.items():
        causes.costs[cause] += fit * amount
    if miss:
        causes.costs[SUMMARIES if miss.cause == AFTER_COMPACTION else MISSES] += missed
        causes.every_miss_cost += missed


def _priced(tier: Tier, usage: Usage) -> list[float]:
    """Price the cached part of the prompt, the rest of it, and the output."""
    read, output = usage.cache_read * tier.cache_read / 1e6, usage.output * tier.output / 1e6
    return [read, max(price_usage((tier,), usage) - read - output, 0.0), output]
