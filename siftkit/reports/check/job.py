"""Measuring one session against the budgets."""

from collections.abc import Iterator
from itertools import compress

from msgspec import Struct

from siftkit.history.job import Case, Job
from siftkit.ledger import trace as kinds
from siftkit.ledger.changes import FROM_THE_START
from siftkit.ledger.loss import FULL
from siftkit.ledger.misses import cache_misses
from siftkit.ledger.trace import Step
from siftkit.reports.caveats import overflow_lines
from siftkit.reports.savings.by_result import risky_edits
from siftkit.reports.scenarios import scenario_of
from siftkit.reports.spending import spending
from siftkit.scenario.choices import ALL_THREE, RAN, Scenario
from siftkit.session.prompt import TOOL_PREFIX
from siftkit.settings.budgets import Budgets
from siftkit.settings.model import Values

_LEAST_REQUESTS_BETWEEN_COMPACTIONS = 2
_MONEY = ("cost", "cache_miss_cost", "savings_percent")


class Reading(Struct, frozen=True):
    value: float
    line: int


class Readings(Struct):
    """By measure. One that happens many times has a reading for each; one that is absent, none."""

    values: dict[str, list[Reading]]
    unjudgeable: dict[str, str]  # why
    has_requests: bool
    without_window: list[str] = []  # models that no catalogue lists


class CheckJob(Job[Readings], frozen=True):
    budgets: Budgets
    scenario: Values | None  # by default the stages that ran, else all three extensions
    result = Readings

    def scenarios(self, own: Scenario) -> list[Scenario]:
        judged = [self._judged(own)] if self.budgets.min_savings_percent is not None else []
        return judged + ([_sifted(own)] if self.budgets.max_risky_edits is not None else [])

    def _judged(self, own: Scenario) -> Scenario:
        if self.scenario is None and own.values.get(RAN):
            return own
        return scenario_of(ALL_THREE if self.scenario is None else self.scenario, own)

    def run(self, case: Case) -> Readings:
        readings = Readings({}, {}, any(step.kind == kinds.REPLY for step in _own_steps(case)))
        _money(case, self.budgets, readings)
        _context(case, self.budgets, readings)
        _sections(case, self.budgets, readings)
        steps = case.trace.steps
        damaged = sorted({problem.line for problem in case.trace.problems if problem.damage})
        readings.values["damaged_lines"] = [Reading(len(damaged), line) for line in damaged] or [
            Reading(0, 1)
        ]
        if self.budgets.max_risky_edits is not None:
            risky = risky_edits(case, _sifted(case.scenario))
            lines = [steps[reply].line for reply, _ in risky if case.counted[reply]]
            readings.values["risky_edits"] = _tally(lines, self.budgets.max_risky_edits)
        if self.budgets.min_savings_percent is not None:
            _savings(case, self._judged(case.scenario), readings)
        return readings


def _sifted(own: Scenario) -> Scenario:
    return own.only(own.but({"sift": True, "slim": False, "mask": False}).stages)


def _own_steps(case: Case) -> list[Step]:
    return list(compress(case.trace.steps, case.counted))


def _tally(lines: list[int], limit: int | None) -> list[Reading]:
    """A count, at the line where it passes the limit."""
    return [Reading(len(lines), lines[min(limit or 0, len(lines) - 1)] if lines else 1)]


def _money(case: Case, budgets: Budgets, readings: Readings) -> None:
    steps, prices, spent = case.trace.steps, case.simulation.ledger.prices, spending(case)[""]
    charges = [
        (step.line, prices.charge(step.model, step.usage)[0])
        for step in _own_steps(case)
        if step.usage
    ]
    misses = [
        (steps[miss.position].line, miss.cost)
        for miss in cache_misses(case.trace, prices)
        if case.counted[miss.position]
    ]
    readings.values["cost"] = [Reading(spent.cost, _line_past(charges, budgets.max_cost))]
    readings.values["cache_miss_cost"] = [
        Reading(spent.missed_cost, _line_past(misses, budgets.max_cache_miss_cost))
    ]
    if spent.prompt_tokens:
        worst = max(misses, key=lambda miss: miss[1], default=(1, 0))[0]
        readings.values["cache_hit_percent"] = [
            Reading(100 * spent.cache_read_tokens / spent.prompt_tokens, worst)
        ]
    unbilled = [step.line for step in _own_steps(case) if step.lacks_usage]
    if unbilled:
        why = f"the reply at line {unbilled[0]} records no usage"
        readings.unjudgeable |= dict.fromkeys(
            (*_MONEY, "cache_hit_percent", "context_percent", "context_tokens", "overflows"), why
        )
    elif spent.unpriced_tokens:
        readings.unjudgeable |= dict.fromkeys(
            _MONEY, f"{spent.unpriced_tokens:,} tokens are unpriced; give --price"
        )


def _line_past(amounts: list[tuple[int, float]], limit: float | None) -> int:
    total = 0.0
    for line, amount in amounts:
        total += amount
        if limit is not None and total > limit:
            return line
    return amounts[-1][0] if amounts else 1


def _context(case: Case, budgets: Budgets, readings: Readings) -> None:
    ledger, values = case.simulation.ledger, readings.values
    own = _own_steps(case)
    prompts = [
        (step.usage.prompt, ledger.window_of(step.model), step.line)
        for step in own
        if step.usage and step.is_request
    ]
    if prompts:
        largest, _, line = max(prompts, key=lambda prompt: prompt[0])
        values["context_tokens"] = [Reading(largest, line)]
        size, window, line = max(prompts, key=lambda prompt: prompt[0] / prompt[1])
        values["context_percent"] = [Reading(100 * size / window, line)]
    overflows = [line for size, window, line in prompts if size > window] + [
        step.line for step in own if step.too_long
    ]
    values["overflows"] = _tally(sorted(overflows), 0)
    readings.without_window = [
        name for name, window in ledger.windows.items() if window.source == "default"
    ]
    if any(window.source == "prompt" for window in ledger.windows.values()):
        why = (
            "a prompt is larger than the window that is listed or assumed for its model; give"
            " --window"
        )
        readings.unjudgeable |= dict.fromkeys(("context_percent", "overflows"), why)
    values["compactions"] = _tally(
        [step.line for step in own if step.kind == kinds.COMPACTION], budgets.max_compactions
    )
    values["back_to_back_compactions"] = _tally(list(_back_to_back(case)), 0)
    results = [
        Reading(round(step.size.tokens), step.line) for step in own if step.kind == kinds.RESULT
    ]
    limit = budgets.max_tool_result_tokens
    over = [each for each in results if limit is not None and each.value > limit]
    values["tool_result_tokens"] = over or [
        max(results, key=lambda each: each.value, default=Reading(0, 1))
    ]


def _back_to_back(case: Case) -> Iterator[int]:
    since: list[float] = []  # requests since the last compaction on each step's branch
    for step, counted in zip(case.trace.steps, case.counted, strict=True):
        requests = since[step.parent] if step.parent >= 0 else float("inf")
        if step.kind == kinds.COMPACTION:
            if counted and requests < _LEAST_REQUESTS_BETWEEN_COMPACTIONS:
                yield step.line
            requests = 0
        since.append(requests + step.is_request)


def _sections(case: Case, budgets: Budgets, readings: Readings) -> None:
    ledger = case.simulation.ledger
    unstored = any(
        step.kind == kinds.REPLY and case.counted[at] and ledger.prompt_before(at) == FROM_THE_START
        for at, step in enumerate(ledger.steps)
    )
    for name in budgets.max_section_tokens:
        sizes = [
            Reading(round(part.tokens), ledger.steps[position].line)
            for position, parts in ledger.prompts.items()
            if (part := parts.get(name) or parts.get(TOOL_PREFIX + name))
        ]
        readings.values[f"section:{name}"] = [
            max(sizes, key=lambda each: each.value, default=Reading(0, 0))
        ]
        if unstored:
            readings.unjudgeable[f"section:{name}"] = (
                "it does not store its system prompt, as Pi does since 0.86"
            )


def _savings(case: Case, scenario: Scenario, readings: Readings) -> None:
    simulation = case.simulation
    if bill := spending(case)[""].cost:
        saved = case.total(simulation.recorded.costs - simulation.costs(scenario))
        readings.values["savings_percent"] = [Reading(100 * saved / bill, 1)]
        lines = overflow_lines(case, simulation.replay(scenario, FULL))
        readings.values["scenario_overflows"] = _tally(lines, 0)
