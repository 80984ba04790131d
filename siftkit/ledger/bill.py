"""What was really spent: each charge, the cache misses, and who pays for a fork's copies."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from siftkit.ledger import trace as kinds
from siftkit.ledger.prices import price_usage, tier_for
from siftkit.ledger.trace import Step, Tier, Trace
from siftkit.session.usage import Usage

TOOLS_AND_SUMMARIES = "Tools/summaries"
_MISS_NOISE_TOKENS = 1024

Basis = Literal["recorded", "list", "given", "unpriced"]


class Prices:
    """The rates for a session: its own, or one set given for every model."""

    def __init__(self, trace: Trace, given: Tier | None) -> None:
        self._models = trace.models
        self.given = given

    def tiers(self, model: str) -> tuple[Tier, ...]:
        if self.given:
            return (self.given,)
        return self._models[model].tiers if model in self._models else ()

    def charge(self, model: str, usage: Usage) -> tuple[float, Basis]:
        if not self.given and ((billed := usage.cost.billed) or not usage.tokens):
            return billed, "recorded"
        if tiers := self.tiers(model):
            return price_usage(tiers, usage), "given" if self.given else "list"
        return 0.0, "unpriced"

    def scale(self, model: str, usage: Usage) -> float:
        """This request's charge over the usual one: a service tier, say, or a router's total."""
        tiers = self.tiers(model)
        usual = price_usage(tiers, usage) if tiers else 0.0
        return self.charge(model, usage)[0] / usual if usual else 1.0


def model_label(step: Step) -> str:
    """As in Pi's own breakdown."""
    return step.model if step.kind in kinds.OWN_REQUESTS else TOOLS_AND_SUMMARIES


def cache_misses(trace: Trace, prices: Prices) -> Iterator[tuple[int, int, float]]:
    """Position, tokens and dollars of each miss, by Pi's rule."""
    previous, caches = 0, False
    for position, step in enumerate(trace.steps):
        usage = step.usage
        if step.kind in (kinds.COMPACTION, kinds.BRANCH_SUMMARY):
            previous = 0
        elif usage and step.kind in (kinds.REPLY, kinds.WARM) and (prompt := usage.prompt):
            caches = caches or prompt > usage.input
            missed = min(previous, prompt) - usage.cache_read
            if missed > _MISS_NOISE_TOKENS and caches and step.kind == kinds.REPLY:
                yield position, missed, missed * _miss_premium(step.model, usage, prices)
            previous = prompt


def _miss_premium(model: str, usage: Usage, prices: Prices) -> float:
    tiers = prices.tiers(model)
    if not tiers:
        return 0.0
    cost, uncached = usage.cost, usage.input + usage.cache_write
    paid, read_rate = cost.input + cost.cache_write, tiers[0].cache_read / 1e6
    if prices.given or not paid:
        tier, scale = tier_for(tiers, usage.prompt), prices.scale(model, usage)
        fresh = Usage(usage.input, 0, 0, usage.cache_write, usage.cache_write_1h)
        paid, read_rate = price_usage((tier,), fresh) * scale, read_rate * scale
    elif usage.cache_read:
        read_rate = cost.cache_read / usage.cache_read
    return max(0.0, paid / uncached - read_rate)


class Fingerprint(Struct, array_like=True, gc=False):
    position: int
    identity: str
    content: str


def fingerprints(trace: Trace) -> list[Fingerprint]:
    prints = []
    for position, step in enumerate(trace.steps):
        if step.identity or step.stamp:
            usage = step.usage
            tokens = f"{usage.prompt}+{usage.output}" if usage else ""
            identity = step.identity and f"{step.identity} {tokens}"
            prints.append(Fingerprint(position, identity, step.stamp and f"{step.stamp} {tokens}"))
    return prints


class Owners:
    """Bills a copied entry to the first session shown. Show the oldest first."""

    def __init__(self) -> None:
        self._identities: set[str] = set()
        self._contents: dict[str, bool] = {}  # whether that copy had an id

    def inherited(self, prints: Sequence[Fingerprint]) -> list[int]:
        copies = [each.position for each in prints if self._seen(each)]
        self._identities.update([each.identity for each in prints if each.identity])
        for each in prints:
            if each.content and (not each.identity or each.content not in self._contents):
                self._contents[each.content] = bool(each.identity)
        return copies

    def _seen(self, mark: Fingerprint) -> bool:
        if mark.identity in self._identities:
            return True
        had_id = self._contents.get(mark.content)
        return had_id is not None and not (had_id and mark.identity)
