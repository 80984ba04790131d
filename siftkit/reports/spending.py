"""What was really spent, summed by group."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from siftkit.engine.ledger.bill import END_OF_NAME, TOOLS_AND_SUMMARIES, GivenPrice, model_label
from siftkit.engine.ledger.misses import cache_misses
from siftkit.engine.ledger.prices import RATE_NAMES
from siftkit.engine.ledger.trace import COMPACTION, Position, Step
from siftkit.history.bill_job import BilledSession
from siftkit.history.calendar import Zone
from siftkit.notes import Note, Rank
from siftkit.reports import words
from siftkit.reports.report import Row, Table
from siftkit.session.names import PI
from siftkit.settings import values

Key = TypeVar("Key", bound=Hashable)

GROUPS: dict[str, Callable[[Step, Zone], str]] = {
    "session": lambda step, zone: "",
    "model": lambda step, zone: model_label(step),
    "day": lambda step, zone: zone.day(step.time),
    "week": lambda step, zone: zone.week(step.time),
    "month": lambda step, zone: zone.month(step.time),
}
_EXAMPLE_RATES = values.price(values.PRICE_EXAMPLE).rates
_ONLY_FOR_NOTES = (
    "summed_replies",
    "overcharge",
    "priced",
    "unpriced",
    "partial_replies",
    "unbilled_summaries",
)


class Unpriced(Struct, array_like=True, gc=False):
    """A model's tokens without a price, and in how many sessions it uses each rate."""

    tokens: int = 0
    rates: dict[str, int] = {}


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
    summed_replies: int = 0  # whose usage is that of a whole turn
    overcharge: float = 0.0  # for cached tokens that were recorded as input too
    priced: dict[str, int] = {}  # requests, by model
    unpriced: dict[str, Unpriced] = {}  # by model
    partial_replies: int = 0  # whose output was counted before they had ended
    unbilled_summaries: int = 0  # for which the agent paid, but kept no usage

    @property
    def is_lower_bound(self) -> bool:
        return bool(self.partial_replies or self.unbilled_summaries)

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.output_tokens

    @property
    def is_mostly_unpriced(self) -> bool:
        return 2 * self.unpriced_tokens > self.tokens

    @property
    def is_unknown(self) -> bool:
        """Say whether there are replies, but no usage to give them a cost."""
        return bool(self.replies_without_usage) and not (self.cost or self.tokens)

    def fields(self) -> Row:
        return {name: each for name, each in asdict(self).items() if name not in _ONLY_FOR_NOTES}


def spending(session: BilledSession, by: str = "session") -> dict[str, Spending]:
    group_of, steps, zone = GROUPS[by], session.trace.steps, session.zone
    groups = spending_by(session, lambda position: group_of(steps[position], zone))
    return groups or ({"": Spending()} if by == "session" else {})


def spending_by(session: BilledSession, group_of: Callable[[Position], Key]) -> dict[Key, Spending]:
    trace, prices = session.trace, session.prices
    groups: defaultdict[Key, Spending] = defaultdict(Spending)
    rates_used: dict[str, list[str]] = {}
    for position, (step, counted) in enumerate(zip(trace.steps, session.counted, strict=True)):
        usage = step.usage
        if counted and not (usage and usage.output) and step.lacks_usage:
            groups[group_of(position)].replies_without_usage += 1
        if counted and not usage and step.kind == COMPACTION and trace.agent != PI:
            groups[group_of(position)].unbilled_summaries += 1
        if counted and usage:
            sums = groups[group_of(position)]
            cost, basis = prices.charge(step.model, usage)
            sums.requests += 1
            sums.partial_replies += usage.is_partial
            sums.input_tokens += usage.input
            sums.output_tokens += usage.output
            sums.cache_read_tokens += usage.cache_read
            sums.cache_write_tokens += usage.cache_write
            if not step.outside_pi_total:
                sums.recorded_cost += cost if basis == "recorded" else usage.cost.billed
            if step.subagents:
                sums.subagent_cost += cost
            sums.cost += cost
            if usage.last_prompt:
                sums.summed_replies += 1
            elif usage.repeated_input and basis == "recorded":
                sums.overcharge += cost - usage.request.cost.billed
            if basis != "unpriced" and usage.tokens:
                sums.priced[step.model] = sums.priced.get(step.model, 0) + 1
            if basis == "list":
                sums.list_priced_tokens += usage.tokens
            elif basis == "given":
                sums.repriced_tokens += usage.tokens
            elif basis == "unpriced":
                sums.unpriced_tokens += usage.tokens
                if step.model not in sums.unpriced:
                    rates_used = rates_used or prices.rates_used()
                    sums.unpriced[step.model] = Unpriced(
                        0, dict.fromkeys(rates_used[step.model], 1)
                    )
                sums.unpriced[step.model].tokens += usage.tokens
    for miss in cache_misses(trace, prices):
        if session.counted[miss.position]:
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
    return f"{said}.{mostly_unpriced(spent)}"


def mostly_unpriced(spent: Spending) -> str:
    """Give a sentence to follow a verdict whose dollars cover the smaller part of the usage."""
    if not (spent.is_mostly_unpriced and spent.cost):
        return ""
    share = f"{words.tokens(spent.unpriced_tokens)} of {words.tokens(spent.tokens)} tokens"
    return f" Most of the usage ({share}) is unpriced, so these dollars leave it out."


def unpriced_models(spent: Spending) -> list[str]:
    """Name the models without a price, the most used first."""
    return [model or TOOLS_AND_SUMMARIES for model in _most_used_first(spent)]


def _most_used_first(spent: Spending) -> list[str]:
    return sorted(spent.unpriced, key=lambda model: (-spent.unpriced[model].tokens, model))


def price_options(spent: Spending) -> str:
    """Give the options that price the unpriced models and no other, with example rates."""
    used: dict[str, tuple[str, set[str]]] = {}  # --price pays no heed to letter case
    for model, name in zip(_most_used_first(spent), unpriced_models(spent), strict=True):
        if any(map(GivenPrice(_EXAMPLE_RATES, name).covers, spent.priced.keys() - {model})):
            name += END_OF_NAME
        rates = used.setdefault(name.lower(), (name, {"input", "output"}))[1]
        rates.update(spent.unpriced[model].rates)
    return " ".join(
        f"--price {shlex.quote(f'{name}:{_example(own)}')}" for name, own in used.values()
    )


def _example(rates: set[str]) -> str:
    return ",".join(f"{at}={getattr(_EXAMPLE_RATES, at):g}" for at in RATE_NAMES if at in rates)


def _lower_bound_note(total: Spending) -> Note:
    replies = words.counted(total.partial_replies, "reply", "replies")
    summaries = words.counted(total.unbilled_summaries, "summary", "summaries")
    lacking = [f"the final output count of {replies}"] * bool(total.partial_replies)
    lacking += [f"the usage of {summaries}"] * bool(total.unbilled_summaries)
    text = f"The bill is a lower bound, as the files lack {' and '.join(lacking)}."
    return Note(text, rank=Rank.MISSING)


def pricing_notes(total: Spending) -> list[str]:
    notes: list[str] = []
    if count := total.list_priced_tokens:
        text = f"{count:,} tokens have no recorded cost, and are priced at list."
        notes.append(
            Note(text, "{n} tokens with no recorded cost are priced at list", Rank.FIGURES, count)
        )
    if count := total.unpriced_tokens:
        models, paste = unpriced_models(total), price_options(total)
        how = "add this, with your own dollars per million tokens:"
        text = (
            f"{count:,} tokens of {words.listed(models)} are unpriced: they have no recorded cost"
            f" and no list price, so the dollars leave them out. To price them, {how} {paste}"
        )
        brief = f"{{n}} tokens of {words.some(models, 2)} are unpriced; {how}"
        notes.append(Note(text, brief, Rank.MISSING, count, paste))
    if total.is_lower_bound:
        notes.append(_lower_bound_note(total))
    if total.overcharge > 0:
        text = (
            f"The recorded {words.dollars(total.cost)} is probably"
            f" {words.dollars(total.cost - total.overcharge)}: a provider counted its cached tokens"
            " as input too, so Pi charged for them twice."
        )
        notes.append(Note(text, rank=Rank.WARNING))
    if count := total.summed_replies:
        text = (
            f"Usage is summed over a whole turn in {words.counted(count, 'reply', 'replies')}."
            " All of it is billed, but cache misses cannot be seen there, and a simulation changes"
            " only the last request of each turn."
        )
        brief = "{n} turn{s} with summed usage: only the last request of each is simulated"
        notes.append(Note(text, brief, Rank.FIGURES, count))
    return notes
