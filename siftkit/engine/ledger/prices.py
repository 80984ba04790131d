"""This learns a model's rates from what the session was charged."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from siftkit.engine.ledger.trace import Tier
from siftkit.session.usage import Usage

if TYPE_CHECKING:
    from siftkit.engine.ledger.arrays import Amounts, Floats

RATE_NAMES = ("input", "output", "cache_read", "cache_write")
LONG_WRITE_FACTOR = 2  # a one-hour cache write costs twice the input rate
# For a rate that neither the session nor a catalogue gives: the commonest proportions.
USUAL_RATES = Tier(input=1.0, output=5.0, cache_read=0.1, cache_write=1.25)

Rates = dict[str, float]


def dollars(
    rates: "Sequence[float] | Floats",
    plain: "Amounts",
    output: "Amounts",
    read: "Amounts",
    write: "Amounts",
    long: "Amounts",
) -> "Amounts":
    """Price tokens, as numbers or arrays. `long` is the part of `write` that is kept an hour."""
    input_rate, output_rate, read_rate, write_rate = rates
    return (
        (plain + LONG_WRITE_FACTOR * long) * input_rate
        + output * output_rate
        + read * read_rate
        + (write - long) * write_rate
    ) / 1e6


def rates_of(tier: Tier) -> tuple[float, float, float, float]:
    return tier.input, tier.output, tier.cache_read, tier.cache_write


def long_writes(usage: Usage) -> int:
    return min(usage.cache_write_1h, usage.cache_write)


def rates_used(usage: Usage) -> list[str]:
    long = long_writes(usage)  # which are priced from the input rate
    tokens = usage.input + long, usage.output, usage.cache_read, usage.cache_write - long
    return [name for name, count in zip(RATE_NAMES, tokens, strict=True) if count]


def tier_for(tiers: Sequence[Tier], prompt: int) -> Tier:
    return next((tier for tier in reversed(tiers) if prompt > tier.above), tiers[0])


def price_usage(tiers: Sequence[Tier], usage: Usage) -> float:
    rates = rates_of(tier_for(tiers, usage.request.prompt))
    plain = max(usage.input - usage.repeated_input, 0)
    buckets = plain, usage.output, usage.cache_read, usage.cache_write, long_writes(usage)
    return float(dollars(rates, *buckets))


def learn_tiers(
    usages: Sequence[Usage], listed: tuple[Tier, ...]
) -> tuple[tuple[Tier, ...], tuple[str, ...]]:
    """Return a model's price tiers, and the names of the rates that had to be assumed."""
    paid = [usage for usage in usages if usage.cost.total or usage.cost.billed]
    if not paid:
        return listed, ()
    floors = [tier.above for tier in listed] if len(listed) > 1 else _floors(paid, bool(listed))
    ceilings = [*floors[1:], float("inf")]
    seen = [
        _observed(
            paid
            if len(floors) == 1
            else [each for each in paid if low < each.request.prompt <= high]
        )
        for low, high in zip(floors, ceilings, strict=True)
    ]
    anywhere = {name for rates in seen for name in rates}
    assumed = () if listed else tuple(name for name in RATE_NAMES if name not in anywhere)
    guides = [tier_for(listed or (USUAL_RATES,), floor + 1) for floor in floors]
    best_known = max(range(len(floors)), key=lambda level: len(seen[level]))
    drift = _factor(seen[best_known], guides[best_known])
    tiers = tuple(
        Tier(**_completed(rates, guide, drift), above=floor)
        for rates, guide, floor in zip(seen, guides, floors, strict=True)
    )
    return tiers, assumed


def _observed(usages: Sequence[Usage]) -> Rates:
    """Take the median of each rate, so that a few requests at a service tier do not set it."""
    samples = {
        "input": [each.cost.input / each.input for each in usages if each.input],
        "output": [each.cost.output / each.output for each in usages if each.output],
        "cache_read": [
            each.cost.cache_read / each.cache_read for each in usages if each.cache_read
        ],
        "cache_write": [
            each.cost.cache_write / each.cache_write
            for each in usages
            if each.cache_write and not each.cache_write_1h
        ],
    }
    rates = {
        name: round(sorted(values)[len(values) // 2] * 1e6, 9)
        for name, values in samples.items()
        if values
    }
    return rates if any(rates.values()) else {}


def _factor(rates: Rates, guide: Tier) -> float | None:
    """Compare these rates with the guide's, on the input side where possible."""
    for name in ("input", "cache_write", "cache_read", "output"):
        if rates.get(name) and getattr(guide, name):
            return float(rates[name] / getattr(guide, name))
    return None


def _completed(rates: Rates, guide: Tier, drift: float | None) -> Any:
    factor = _factor(rates, guide) or drift or 1.0
    return {name: rates.get(name, round(getattr(guide, name) * factor, 9)) for name in RATE_NAMES}


def _floors(paid: Sequence[Usage], is_listed: bool) -> list[int]:
    """Find tiers that no catalogue gives, where all prompts above some size cost more."""
    rated = [each for each in paid if each.output]
    rates = [each.cost.output / each.output for each in rated]
    levels = sorted({round(rate, 10) for rate in set(rates)})
    if len(levels) != 2:
        return [0]
    low, high = (
        [each for each, rate in zip(rated, rates, strict=True) if round(rate, 10) == level]
        for level in levels
    )
    largest_low, least_high = max(each.prompt for each in low), min(each.prompt for each in high)
    if largest_low >= least_high or (is_listed and _uniformly_dearer(low, high)):
        return [0]
    steps = (100_000, 10_000, 1_000, 1)
    round_sizes = (-(-largest_low // step) * step for step in steps)
    return [0, next(size for size in round_sizes if size < least_high)]


def _uniformly_dearer(low: Sequence[Usage], high: Sequence[Usage]) -> bool:
    """Say whether all rates rose alike, as when priority service is turned on midway."""
    cheap, dear = _observed(low), _observed(high)
    return len({round(dear[name] / cheap[name], 3) for name in dear if cheap.get(name)}) <= 1
