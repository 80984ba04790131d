"""The measures that rest on a context window, which a transcript does not record."""

from typing import TYPE_CHECKING

from siftkit.engine.ledger.loss import CAUTIOUS, FULL
from siftkit.engine.ledger.trace import Step
from siftkit.history.job import SessionInScope
from siftkit.reports import words
from siftkit.reports.caveats import overflow_lines
from siftkit.reports.check.readings import BudgetReading, BudgetReadings, tally
from siftkit.reports.spending import spending
from siftkit.scenario.choices import Scenario

if TYPE_CHECKING:
    from siftkit.engine.ledger.ledger import Ledger

_GUESSED_BECAUSE = {
    "default": "is in no catalogue",
    "prompt": "is larger than the one listed or assumed, as a prompt shows",
    "compactions": "is only guessed, from where Pi compacted",
}
_ENDLESS = 10**12


def read_context(session: SessionInScope, own: list[Step], readings: BudgetReadings) -> None:
    ledger = session.simulation.ledger
    requests = [(step, step.usage.request.prompt) for step in own if step.usage and step.is_request]
    shares = [
        (size, window, step.line)
        for step, size in requests
        if (window := _largest_possible(ledger, step.model))
    ]
    if requests:
        step, size = max(requests, key=lambda request: request[1])
        readings.values["context_tokens"] = [BudgetReading(size, step.line)]
    if shares:
        size, window, line = max(shares, key=lambda share: share[0] / share[1])
        readings.values["context_percent"] = [BudgetReading(100 * size / window, line)]
    too_large = {line for size, window, line in shares if size > window}
    refused = {step.line for step in own if step.too_long}
    readings.values["overflows"] = tally(sorted(too_large | refused), 0)
    if why := _guess(ledger, {step.model for step, _ in requests}):
        readings.doubt(why, "context_percent", "overflows")


def _largest_possible(ledger: "Ledger", model: str) -> int | None:
    """Early compactions suggest a smaller window than the listed one, never a larger."""
    window, listed = ledger.windows[model], ledger.facts(model).window
    if not window.is_guess:
        return window.tokens
    return listed if listed and listed > window.tokens else None


def _guess(ledger: "Ledger", models: set[str]) -> str:
    guessed = sorted(name for name in models if ledger.windows[name].is_guess)
    if not guessed:
        return ""
    source = ledger.windows[guessed[0]].source
    alike = [name for name in guessed if ledger.windows[name].source == source]
    return f"the window of {words.some(alike)} {_GUESSED_BECAUSE[source]}; give --window"


def read_savings(session: SessionInScope, scenario: Scenario, readings: BudgetReadings) -> None:
    simulation = session.simulation
    ledger, bill = simulation.ledger, spending(session)[""].cost
    if not bill or "savings_percent" in readings.doubts:
        return
    guess = _guess(ledger, {session.trace.steps[at].model for at in ledger.requests})
    if guess and _looks_at_the_window(session, scenario):
        readings.doubt(guess, "savings_percent")
        return
    saved = session.total(simulation.recorded.costs - simulation.costs(scenario, CAUTIOUS))
    readings.values["savings_percent"] = [BudgetReading(100 * saved / bill, 1)]
    readings.lacks_cautious = not simulation.knows_cautious(scenario)
    readings.lacks_uses = session.trace.lacks_uses
    run = simulation.replay(scenario, FULL)
    # Whatever the window, it held the largest prompt that was recorded.
    grown = {
        name
        for number, name in enumerate(ledger.model_names)
        if (own := ledger.model == number).any()
        and run.priced.prompt[own].max() > ledger.prompt[own].max()
    }
    if why := _guess(ledger, grown):
        readings.doubt(f"the scenario's prompts grow, and {why}", "scenario_overflows")
    else:
        readings.values["scenario_overflows"] = tally(overflow_lines(session, run), 0)


def _looks_at_the_window(session: SessionInScope, scenario: Scenario) -> bool:
    simulation = session.simulation
    if scenario.settings.policy_class.compacts:
        return True
    if not any(stage.editor(simulation.ledger) for stage in scenario.stages):
        return False
    least = int(simulation.ledger.prompt.max(initial=1))
    narrow, wide = (simulation.replay(scenario.but({"window": w}), FULL) for w in (least, _ENDLESS))
    return narrow.edits != wide.edits
