"""What was really spent, summed by group."""

from collections.abc import Callable

from msgspec import Struct

from siftkit.history.calendar import Zone
from siftkit.history.job import Case
from siftkit.ledger.bill import model_label
from siftkit.ledger.misses import cache_misses
from siftkit.ledger.trace import Step

GROUPS: dict[str, Callable[[Step, Zone], str]] = {
    "session": lambda step, zone: "",
    "model": lambda step, zone: model_label(step),
    "day": lambda step, zone: zone.day(step.time),
    "month": lambda step, zone: zone.month(step.time),
}


class Spending(Struct, gc=False):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    recorded_cost: float = 0.0
    cost: float = 0.0
    subagent_cost: float = 0.0
    repriced_tokens: int = 0
    replies_without_usage: int = 0
    list_priced_tokens: int = 0
    unpriced_tokens: int = 0
    cache_misses: int = 0
    missed_tokens: int = 0
    missed_cost: float = 0.0

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens


def spending(case: Case, by: str = "session") -> dict[str, Spending]:
    trace, group_of = case.trace, GROUPS[by]
    prices = case.prices
    groups: dict[str, Spending] = {"": Spending()} if by == "session" else {}
    for step, counted in zip(trace.steps, case.counted, strict=True):
        usage = step.usage
        if counted and not (usage and usage.output) and step.lacks_usage:
            groups.setdefault(group_of(step, case.zone), Spending()).replies_without_usage += 1
        if counted and usage:
            name = group_of(step, case.zone)
            sums = groups.get(name) or groups.setdefault(name, Spending())
            cost, basis = prices.charge(step.model, usage)
            sums.requests += 1
            sums.input_tokens += usage.input
            sums.output_tokens += usage.output
            sums.cache_read_tokens += usage.cache_read
            sums.cache_write_tokens += usage.cache_write
            if not step.outside_pi_total:
                sums.recorded_cost += cost if basis == "recorded" else usage.cost.billed
            if step.subagents:
                sums.subagent_cost += cost
            sums.cost += cost
            if basis == "list":
                sums.list_priced_tokens += usage.tokens
            elif basis == "given":
                sums.repriced_tokens += usage.tokens
            elif basis == "unpriced":
                sums.unpriced_tokens += usage.tokens
    for miss in cache_misses(trace, prices):
        if case.counted[miss.position]:
            sums = groups[group_of(trace.steps[miss.position], case.zone)]
            sums.cache_misses += 1
            sums.missed_tokens += miss.tokens
            sums.missed_cost += miss.cost
    return groups


def pricing_notes(total: Spending) -> list[str]:
    notes = []
    if total.list_priced_tokens:
        notes.append(
            f"{total.list_priced_tokens:,} tokens were recorded at $0 and are priced at list."
        )
    if total.unpriced_tokens:
        notes.append(
            f"{total.unpriced_tokens:,} tokens are unpriced: they were recorded at $0 and have no"
            " list price."
            " They are left out of the dollars; --price gives them one."
        )
    return notes
