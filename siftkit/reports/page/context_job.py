"""This job works out the points and marks of a session's context chart."""

from itertools import zip_longest
from typing import Any

import numpy as np

from siftkit.engine.ledger.cost import Replay
from siftkit.engine.ledger.ledger import Ledger
from siftkit.engine.ledger.loss import FULL
from siftkit.engine.ledger.misses import cache_misses
from siftkit.engine.ledger.trace import Position
from siftkit.history.job import Job, SessionInScope
from siftkit.reports.dropped_history import DroppedHistory
from siftkit.reports.page.context import (
    SPANS,
    TIER_LIMIT,
    ContextSizes,
    Point,
    PricedEvent,
    PricedEvents,
)
from siftkit.reports.savings.job import SavingsJob
from siftkit.reports.stats.why import WhyJob
from siftkit.scenario.choices import Scenario
from siftkit.settings.model import Settings, Values

Event = tuple[Position, str, float]  # with its cause and its cost


class ContextSizesJob(Job[ContextSizes | None], frozen=True):
    """Gives the context sizes of the sessions that started at the given moments."""

    started: list[float]
    states: dict[str, Values]  # by agent, on top of the user's own scenario
    result = ContextSizes | None
    defaults = SavingsJob.defaults

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [own.but(self.states.get(own.agent, {}))]

    def run(self, session: SessionInScope) -> ContextSizes | None:
        if session.trace.started not in self.started:
            return None
        return _context_sizes(session, *self.scenarios(session.scenario))


def _context_sizes(session: SessionInScope, scenario: Scenario) -> ContextSizes:
    """Size the counted requests of every branch. The simulated sizes include re-reads."""
    simulation = session.simulation
    ledger, run = simulation.ledger, simulation.replay(scenario, FULL)
    counted = session.is_counted[ledger.requests]
    numbers = np.cumsum(counted)
    total = int(counted.sum())

    def line(tokens: Any) -> list[Point]:
        sent = counted & (tokens > 0)
        return _extremes(numbers[sent], tokens[sent], total)

    def marks(events: list[Event], tokens: Any) -> PricedEvents:
        dearest, sums = {}, dict[str, tuple[int, float]]()
        for position, cause, cost in sorted(events, key=lambda event: event[2]):
            count, so_far = sums.get(cause, (0, 0.0))
            sums[cause] = count + 1, so_far + cost
            if (request := _request_up_to(ledger, position)) is not None and counted[request]:
                number = int(numbers[request])
                dearest[_span(number, total)] = PricedEvent(
                    number, int(tokens[request]), cause, cost
                )
        return PricedEvents([dearest[span] for span in sorted(dearest)], sums)

    misses = [
        (each.position, each.cause, each.cost)
        for each in cache_misses(session.trace, session.prices)
        if session.counted[each.position]
    ]
    limits = _limits(ledger, scenario.settings) | _tier_thresholds(session)
    return ContextSizes(
        total,
        line(ledger.prompt),
        line(run.peak),
        {name: points for name, each in limits.items() if (points := _corners(line(each)))},
        marks(_compactions(session, simulation.recorded), ledger.prompt),
        marks(_compactions(session, run), run.peak),
        marks(misses, ledger.prompt),
        DroppedHistory.of(session, simulation.replay(scenario)),
        WhyJob().run(session),
    )


def _limits(ledger: Ledger, settings: Settings) -> dict[str, Any]:
    limits = {"window": ledger.window}
    by_model = [settings.policy_class.thresholds(ledger, settings, m) for m in ledger.model_names]
    for label in by_model[0] if by_model else ():
        limits[label] = np.array([each[label] for each in by_model], float)[ledger.model]
    return limits


def _tier_thresholds(session: SessionInScope) -> dict[str, Any]:
    """Give each request the sizes above which its model's rates rise, or 0 where they do not."""
    ledger = session.simulation.ledger
    by_model = ([tier.above for tier in session.prices.tiers(m)[1:]] for m in ledger.model_names)
    return {
        f"{TIER_LIMIT} {number} above" if number > 1 else f"{TIER_LIMIT} above": (
            np.array(sizes, float)[ledger.model]
        )
        for number, sizes in enumerate(zip_longest(*by_model, fillvalue=0), 1)
    }


def _compactions(session: SessionInScope, run: Replay) -> list[Event]:
    return [
        (each.after, each.reason, each.cost)
        for each in run.compactions
        if session.counted[each.billed_to]
    ]


def _request_up_to(ledger: Ledger, position: int) -> int | None:
    while position >= 0 and position not in ledger.request_at:
        position = ledger.steps[position].parent
    return ledger.request_at.get(position)


def _span(number: Any, total: int) -> Any:
    return (number - 1) * SPANS // total


def _extremes(numbers: Any, tokens: Any, total: int) -> list[Point]:
    """Keep both ends, and the lowest and the highest request of each span."""
    if len(numbers) > 2 * SPANS:
        spans = _span(numbers, total)
        ranked = np.lexsort((tokens, spans))
        starts = np.flatnonzero(np.diff(spans, prepend=-1))
        # The index before the first start is -1, which is the end of the last span.
        kept = np.unique([0, len(numbers) - 1, *ranked[starts], *ranked[starts - 1]])
        numbers, tokens = numbers[kept], tokens[kept]
    return list(zip(numbers.tolist(), np.rint(tokens).astype(int).tolist(), strict=True))


def _corners(points: list[Point]) -> list[Point]:
    """A limit changes only with the model, so its flat stretches need just their ends."""
    return [
        point
        for at, point in enumerate(points)
        if at in (0, len(points) - 1) or not points[at - 1][1] == point[1] == points[at + 1][1]
    ]
