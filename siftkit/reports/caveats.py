"""What a simulated figure assumed, and when it is shaky."""

from collections.abc import Iterable

from msgspec import Struct

from siftkit.compaction.replay import summary_size
from siftkit.history.job import Case
from siftkit.ledger import trace as kinds
from siftkit.ledger.changes import FROM_THE_START, Changes
from siftkit.ledger.cost import Outcome
from siftkit.ledger.trace import Bulk
from siftkit.reports import words
from siftkit.reports.report import summed
from siftkit.reports.spending import Spending, pricing_notes, spending
from siftkit.session.prompt import DOCS
from siftkit.stages.slim import ASSUMED_DOCS, known_prompts

_SHAKY_UNEXPLAINED_SHARE = 0.15
_SHAKY_ESTIMATED_SHARE = 0.4
_SHAKY_FROM_TOKENS = 5000
_SHAKY_SESSIONS_SHOWN = 10
_WINDOW_SOURCES = {
    "given": "as given",
    "catalogue": "from the catalogue",
    "default": "not in the catalogue",
    "disproved": "from the largest prompt",
}


class Caveats(Struct):
    spent: Spending
    windows: list[tuple[int, str]] = []
    summary: tuple[int, str] | None = None  # where a compaction was simulated
    estimated_summaries: int = 0
    estimated_summary_cost: float = 0.0
    assumed_docs: bool = False
    assumed_rates: list[str] = []
    shaky: list[str] = []
    overflow_lines: list[int] = []


def overflow_lines(case: Case, outcome: Outcome) -> list[int]:
    positions = outcome.timeline.rows.step[outcome.overflows].tolist()
    return [case.trace.steps[position].line for position in positions if case.counted[position]]


def estimated_prompt_tokens(case: Case) -> tuple[float, float]:
    """Over all requests: the prompt tokens that only a local count sized, and all of them."""
    simulation = case.simulation
    guessed = {
        position: Bulk(0.0, step.bulk.chars, step.bulk.spoken)
        for position, step in enumerate(case.trace.steps)
        if step.bulk.tokens and not step.measured
    }
    recorded, without = simulation.recorded, simulation.price(Changes(bulks=guessed))
    guess = recorded.priced.prompt - without.priced.prompt + recorded.contexts.summary
    return case.total(recorded.by_step(guess)), case.total(recorded.by_step(recorded.priced.prompt))


def caveats(case: Case, *scenarios: Outcome, slim: bool = False) -> Caveats:
    """The first scenario is the one whose overflows are flagged."""
    ledger, settings = case.simulation.ledger, case.settings
    used = [ledger.model_names[number] for number in sorted(set(ledger.model.tolist()))]
    found = Caveats(spending(case)[""], shaky=shaky_reasons(case))
    found.windows = sorted(
        {(ledger.windows[name].tokens, ledger.windows[name].source) for name in used}
    )
    if any(not each.recorded for outcome in scenarios for each in outcome.compactions):
        size = summary_size(ledger, settings.summary_tokens)
        found.summary = size.output, size.source
        if not settings.price:
            found.assumed_rates = [
                name for name in used if "input" in case.trace.models[name].assumed_rates
            ]
    for compaction in case.simulation.recorded.compactions:
        if compaction.estimated and case.counted[compaction.billed_to]:
            found.estimated_summaries += 1
            found.estimated_summary_cost += compaction.cost
    found.assumed_docs = (
        slim and DOCS in settings.sections and DOCS in known_prompts(ledger)[FROM_THE_START]
    )
    found.overflow_lines = overflow_lines(case, scenarios[0]) if scenarios else []
    return found


def shaky_reasons(case: Case) -> list[str]:
    ledger, steps = case.simulation.ledger, case.trace.steps
    reasons = []
    if any(window.source == "disproved" for window in ledger.windows.values()):
        reasons.append("a prompt is larger than the listed window (give --window)")
    peak = float(ledger.prompt.max(initial=0))
    unexplained = sum(abs(step.unexplained) for step in steps)
    if unexplained > max(_SHAKY_UNEXPLAINED_SHARE * peak, _SHAKY_FROM_TOKENS):
        reasons.append(
            f"the prompt moved by {words.tokens(unexplained)} tokens for no recorded reason"
        )
    sizes = [(step.bulk.tokens, step.measured) for step in steps[: max(ledger.requests, default=0)]]
    guessed = sum(size for size, measured in sizes if not measured)
    if guessed > max(_SHAKY_ESTIMATED_SHARE * sum(size for size, _ in sizes), _SHAKY_FROM_TOKENS):
        reasons.append(
            f"{words.tokens(guessed)} tokens of its messages are estimated, not measured"
        )
    if not ledger.requests and any(step.kind == kinds.REPLY for step in steps):
        reasons.append("no reply records its usage")
    return reasons


def notes(sessions: Iterable[tuple[str, Caveats]]) -> list[str]:
    found = list(sessions)
    every = [each for _, each in found]
    lines = [
        _assumptions(every),
        *pricing_notes(summed(Spending(), (each.spent for each in every))),
    ]
    if count := sum(each.estimated_summaries for each in every):
        cost = words.dollars(sum(each.estimated_summary_cost for each in every))
        lines.append(
            f"The bill includes an estimated {cost} for"
            f" {words.counted(count, 'recorded compaction')} without usage."
        )
    if models := sorted({name for each in every for name in each.assumed_rates}):
        lines.append(
            f"The input price of {words.some(models)} is assumed from its other prices; --price"
            " sets it."
        )
    places = [f"{file}:{line}" for file, each in found for line in each.overflow_lines]
    if places:
        lines.append(
            f"{words.counted(len(places), 'request')} would have overflowed the window:"
            f" {words.some(places)}."
        )
    shaky = [f"{file} is shaky: {'; '.join(each.shaky)}." for file, each in found if each.shaky]
    lines += shaky[:_SHAKY_SESSIONS_SHOWN]
    if hidden := len(shaky[_SHAKY_SESSIONS_SHOWN:]):
        lines.append(
            f"{hidden} more sessions are shaky; `siftkit stats --accuracy` lists them all."
        )
    return lines


def _assumptions(every: list[Caveats]) -> str:
    parts = ["the model behaves as it did"]
    windows = sorted({window for each in every for window in each.windows})
    if windows:
        listed = [f"{size:,} ({_WINDOW_SOURCES[source]})" for size, source in windows]
        parts.append(f"window {words.some(listed, 4)}")
    summaries = {each.summary for each in every if each.summary}
    sizes = sorted(
        {
            f"{size:,} tokens" if source != "session" else "the session's own size"
            for size, source in summaries
        }
    )
    if sizes:
        parts.append(f"summaries of {' or '.join(sizes)}")
    if count := sum(each.assumed_docs for each in every):
        parts.append(
            f"a docs section of {ASSUMED_DOCS.tokens:.0f} tokens in"
            f" {words.counted(count, 'session')} with no stored prompt"
        )
    return f"Assumed: {'; '.join(parts)}."
