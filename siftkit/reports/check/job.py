"""Measuring one session against the budgets."""

from collections.abc import Iterator
from itertools import compress

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import FROM_THE_START
from siftkit.engine.ledger.misses import cache_misses
from siftkit.engine.ledger.trace import Step
from siftkit.history.job import Job, SessionInScope
from siftkit.reports import words
from siftkit.reports.check.readings import BudgetReading, BudgetReadings, tally
from siftkit.reports.check.windows import read_context, read_savings
from siftkit.reports.savings.by_result import risky_edits
from siftkit.reports.scenarios import scenario_of
from siftkit.reports.spending import Spending, price_options, spending, unpriced_models
from siftkit.reports.unpriced_cuts import UnpricedCuts
from siftkit.scenario.choices import ALL_THREE, DEFAULT_COMPRESSOR, RAN, Scenario
from siftkit.session.names import PI
from siftkit.session.prompt import DOCS, TOOL_PREFIX
from siftkit.settings.budgets import Budgets
from siftkit.settings.model import Values
from siftkit.stages.carried import CarriedStage
from siftkit.stages.stage import built_in

_LEAST_REQUESTS_BETWEEN_COMPACTIONS = 2
_MONEY = ("cost", "cache_miss_cost", "savings_percent")
_PROMPTS = ("cache_hit_percent", "context_percent", "context_tokens", "overflows")


class CheckJob(Job[BudgetReadings], frozen=True):
    """Measures in one session all that the budgets limit."""

    budgets: Budgets
    scenario: Values | None  # by default the stages that ran, else all three extensions
    result = BudgetReadings

    def scenarios(self, own: Scenario) -> list[Scenario]:
        judged = [self._judged(own)] if self.budgets.min_savings_percent is not None else []
        return judged + ([_sifted(own)] if self.budgets.max_risky_edits is not None else [])

    def _judged(self, own: Scenario) -> Scenario:
        if self.scenario is None and own.values.get(RAN):
            return own
        return scenario_of(ALL_THREE if self.scenario is None else self.scenario, own)

    def run(self, session: SessionInScope) -> BudgetReadings:
        own = _own_steps(session)
        # A run in which every request failed, for want of a key say, keeps any budget.
        readings = BudgetReadings(
            any(step.lacks_usage or (step.usage and step.usage.tokens) for step in own)
        )
        _money(session, self.budgets, readings)
        read_context(session, own, readings)
        _counts(session, self.budgets, readings)
        _sections(session, self.budgets, readings)
        steps = session.trace.steps
        damaged = sorted({problem.line for problem in session.trace.problems if problem.damage})
        readings.values["damaged_lines"] = [
            BudgetReading(len(damaged), line) for line in damaged
        ] or [BudgetReading(0, 1)]
        if self.budgets.max_risky_edits is not None:
            risky = risky_edits(session, _sifted(session.scenario))
            lines = [steps[reply].line for reply, _ in risky if session.counted[reply]]
            readings.values["risky_edits"] = tally(lines, self.budgets.max_risky_edits)
        if self.budgets.min_savings_percent is not None:
            judged = self._judged(session.scenario)
            read_savings(session, judged, readings)
            readings.cuts = _unpriced_cuts(session, judged)
        return readings


def _unpriced_cuts(session: SessionInScope, scenario: Scenario) -> dict[str, UnpricedCuts]:
    if session.trace.lacks_hidden_shares:  # an older format cannot tell a cut from a tidying
        return {}
    return {
        stage.label: UnpricedCuts.of(
            session.trace.steps, session.simulation.own_changes(scenario.stages, stage)
        )
        for stage in scenario.stages
        if isinstance(stage, CarriedStage)
    }


def _sifted(own: Scenario) -> Scenario:
    switches = {each.name: each.name == DEFAULT_COMPRESSOR for each in built_in()}
    return own.only(own.but(switches).stages)


def _own_steps(session: SessionInScope) -> list[Step]:
    return list(compress(session.trace.steps, session.counted))


def _money(session: SessionInScope, budgets: Budgets, readings: BudgetReadings) -> None:
    steps, prices, spent = (
        session.trace.steps,
        session.simulation.ledger.prices,
        spending(session)[""],
    )
    charges = [
        (step.line, prices.charge(step.model, step.usage)[0])
        for step in _own_steps(session)
        if step.usage
    ]
    misses = [
        (steps[miss.position].line, miss.cost)
        for miss in cache_misses(session.trace, prices)
        if session.counted[miss.position]
    ]
    readings.values["cost"] = [BudgetReading(spent.cost, _line_past(charges, budgets.max_cost))]
    readings.values["cache_miss_cost"] = [
        BudgetReading(spent.missed_cost, _line_past(misses, budgets.max_cache_miss_cost))
    ]
    if spent.prompt_tokens:
        worst = max(misses, key=lambda miss: miss[1], default=(1, 0))[0]
        readings.values["cache_hit_percent"] = [
            BudgetReading(100 * spent.cache_read_tokens / spent.prompt_tokens, worst)
        ]
    if unbilled := [step.line for step in _own_steps(session) if step.lacks_usage]:
        readings.values.pop("cache_hit_percent", None)
        readings.doubt(f"the reply at line {unbilled[0]} records no usage", *_MONEY, *_PROMPTS)
    if spent.partial_replies:
        replies = words.counted(spent.partial_replies, "reply", "replies")
        readings.doubt(f"it lacks the final output count of {replies}", "cost")
    if spent.unpriced_tokens:
        readings.doubt(_why_unpriced(spent), *_MONEY)


def _why_unpriced(spent: Spending) -> str:
    return (
        f"{spent.unpriced_tokens:,} tokens of {words.some(unpriced_models(spent))} are unpriced;"
        f" give their real rates, as in {price_options(spent)}"
    )


def _line_past(amounts: list[tuple[int, float]], limit: float | None) -> int:
    total = 0.0
    for line, amount in amounts:
        total += amount
        if limit is not None and total > limit:
            return line
    return amounts[-1][0] if amounts else 1


def _counts(session: SessionInScope, budgets: Budgets, readings: BudgetReadings) -> None:
    own, values = _own_steps(session), readings.values
    values["compactions"] = tally(
        [step.line for step in own if step.kind == kinds.COMPACTION], budgets.max_compactions
    )
    values["back_to_back_compactions"] = tally(list(_back_to_back(session)), 0)
    results = [
        BudgetReading(round(step.size.tokens), step.line)
        for step in own
        if step.kind == kinds.RESULT
    ]
    limit = budgets.max_tool_result_tokens
    over = [each for each in results if limit is not None and each.value > limit]
    values["tool_result_tokens"] = over or [
        max(results, key=lambda each: each.value, default=BudgetReading(0, 1))
    ]


def _back_to_back(session: SessionInScope) -> Iterator[int]:
    since: list[float] = []  # requests since the last compaction on each step's branch
    for step, counted in zip(session.trace.steps, session.counted, strict=True):
        requests = since[step.parent] if step.parent >= 0 else float("inf")
        if step.kind == kinds.COMPACTION:
            if counted and requests < _LEAST_REQUESTS_BETWEEN_COMPACTIONS:
                yield step.line
            requests = 0
        since.append(requests + step.is_request)


def _sections(session: SessionInScope, budgets: Budgets, readings: BudgetReadings) -> None:
    ledger = session.simulation.ledger
    unstored = any(
        step.kind == kinds.REPLY
        and session.counted[at]
        and ledger.prompt_before(at) == FROM_THE_START
        for at, step in enumerate(ledger.steps)
    )
    names = ledger.part_names
    readings.parts = sorted({name.removeprefix(TOOL_PREFIX) for name in names} | names)
    for name in budgets.max_section_tokens:
        sizes = [
            BudgetReading(round(part.tokens), ledger.steps[position].line)
            for position, parts in ledger.prompts.items()
            if (part := parts.get(name) or parts.get(TOOL_PREFIX + name))
        ]
        readings.values[f"section:{name}"] = [
            max(sizes, key=lambda each: each.value, default=BudgetReading(0, 0))
        ]
        is_pi = session.trace.agent == PI
        if unstored and (is_pi or name != DOCS):  # no other agent has Pi's docs
            why = "it does not store its system prompt"
            why += ", as Pi does since 0.86" * is_pi
            readings.doubt(why, f"section:{name}")
