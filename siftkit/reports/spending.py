"""What was really spent, summed by group."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from siftkit.history.calendar import Zone
from siftkit.history.job import Case
from siftkit.ledger.bill import model_label
from siftkit.ledger.misses import cache_misses
from siftkit.ledger.trace import Position, Step
from siftkit.notes import Note, Rank
from siftkit.reports import words
from siftkit.reports.report import Row, Table

Key = TypeVar("Key", bound=Hashable)

GROUPS: dict[str, Callable[[Step, Zone], str]] = {
    "session": lambda step, zone: "",
    "model": lambda step, zone: model_label(step),
    "day": lambda step, zone: zone.day(step.time),
    "month": lambda step, zone: zone.month(step.time),
}


class Spending(Struct, array_like=True, gc=False):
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
    group_of, steps, zone = GROUPS[by], case.trace.steps, case.zone
    groups = spending_by(case, lambda position: group_of(steps[position], zone))
    return groups or ({"": Spending()} if by == "session" else {})


def spending_by(case: Case, group_of: Callable[[Position], Key]) -> dict[Key, Spending]:
    trace, prices = case.trace, case.prices
    groups: defaultdict[Key, Spending] = defaultdict(Spending)
    for position, (step, counted) in enumerate(zip(trace.steps, case.counted, strict=True)):
        usage = step.usage
        if counted and not (usage and usage.output) and step.lacks_usage:
            groups[group_of(position)].replies_without_usage += 1
        if counted and usage:
            sums = groups[group_of(position)]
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
            sums = groups[group_of(miss.position)]
            sums.cache_misses += 1
            sums.missed_tokens += miss.tokens
            sums.missed_cost += miss.cost
    return dict(groups)


def unknowns(spent: Spending) -> Row:
    """The fields by which a table shows that a cost is not known, where none of it is."""
    return {
        "unpriced_tokens": spent.unpriced_tokens * (not spent.cost),
        "replies_without_usage": spent.replies_without_usage * (not spent.cost),
    }


def known(table: Table) -> Table:
    """Without the costs of rows that have no usage, as $0.00 would read as free."""

    def blanked(row: Row) -> Row:
        if row.get("replies_without_usage") and not (row["cost"] or row["unpriced_tokens"]):
            return row | {each.key: None for each in table.columns if each.style == "dollars"}
        return row

    total = table.total and blanked(table.total)
    return replace(table, rows=list(map(blanked, table.rows)), total=total)


def of_the_bill(amount: float, spent: Spending) -> str:
    """The end of a sentence that says what something cost."""
    said = words.dollars(amount)
    if spent.cost:
        said += f", {words.percent(amount / spent.cost)} of a bill of {words.dollars(spent.cost)}"
    if spent.repriced_tokens:
        said += " at the prices given"
    if spent.replies_without_usage:
        replies = words.counted(spent.replies_without_usage, "reply", "replies")
        said += f". The cost of {replies} without usage is unknown"
    return said + "."


def pricing_notes(total: Spending) -> list[str]:
    notes: list[str] = []
    if count := total.list_priced_tokens:
        text = f"{count:,} tokens were recorded at $0 and are priced at list."
        notes.append(
            Note(text, "{n} tokens recorded at $0 are priced at list", Rank.FIGURES, count)
        )
    if count := total.unpriced_tokens:
        text = (
            f"{count:,} tokens are unpriced: they were recorded at $0 and have no list price."
            " They are left out of the dollars; --price gives them one."
        )
        brief = "{n} tokens are unpriced and left out; --price gives them a price"
        notes.append(Note(text, brief, Rank.MISSING, count))
    return notes
