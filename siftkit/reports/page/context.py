"""One session's context size by request, recorded and simulated, small enough to draw."""

from typing import Any

import numpy as np
from msgspec import Struct

from siftkit.compaction.policies.pi import threshold_of
from siftkit.history.job import Case
from siftkit.ledger.cost import Replay
from siftkit.ledger.ledger import Ledger
from siftkit.ledger.loss import FULL
from siftkit.ledger.misses import cache_misses
from siftkit.settings.model import Settings

SPANS = 240  # a longer session is cut into this many, and each keeps its extremes

Point = tuple[int, int]  # a request's number, from 1, and tokens


class Marks(Struct):
    """`count` is exact, though a long session keeps only one point in each span."""

    count: int
    points: list[Point]


class ContextSizes(Struct):
    requests: int
    recorded: list[Point]
    simulated: list[Point]
    limits: dict[str, list[Point]]  # the window, then the policy's thresholds
    recorded_compactions: Marks
    simulated_compactions: Marks
    cache_misses: Marks


def context_sizes(case: Case) -> ContextSizes:
    """Over the counted requests of every branch; the simulated sizes are after retrievals."""
    simulation = case.simulation
    ledger, run = simulation.ledger, simulation.replay(case.scenario, FULL)
    counted = case.is_counted[ledger.requests]
    numbers = np.cumsum(counted)
    simulated = run.peak
    total = int(counted.sum())

    def line(tokens: Any) -> list[Point]:
        sent = counted & (tokens > 0)
        return _extremes(numbers[sent], tokens[sent], total)

    def marks(positions: list[int], tokens: Any) -> Marks:
        requests = [_request_up_to(ledger, position) for position in positions]
        points = [
            (int(numbers[request]), int(tokens[request]))
            for request in requests
            if request is not None and counted[request]
        ]
        highest = {_span(point[0], total): point for point in sorted(points, key=lambda p: p[1])}
        return Marks(len(positions), sorted(highest.values()))

    misses = [m.position for m in cache_misses(case.trace, case.prices) if case.counted[m.position]]
    return ContextSizes(
        total,
        line(ledger.prompt),
        line(simulated),
        {name: _corners(line(each)) for name, each in _limits(ledger, case.settings).items()},
        marks(_compacted_after(case, simulation.recorded), ledger.prompt),
        marks(_compacted_after(case, run), simulated),
        marks(misses, ledger.prompt),
    )


def _limits(ledger: Ledger, settings: Settings) -> dict[str, Any]:
    limits = {"window": ledger.window}
    if settings.policy in ("dp", "dp+pi"):
        limits["DP force threshold"] = ledger.window * settings.dp_force_threshold
        limits["DP check threshold"] = ledger.window * settings.dp_check_threshold
    if settings.policy in ("pi", "dp+pi", "recorded"):
        by_model = [threshold_of(ledger, settings, name) for name in ledger.model_names]
        limits["Pi's threshold"] = np.array(by_model, float)[ledger.model]
    return limits


def _compacted_after(case: Case, run: Replay) -> list[int]:
    return [each.after for each in run.compactions if case.counted[each.billed_to]]


def _request_up_to(ledger: Ledger, position: int) -> int | None:
    while position >= 0 and position not in ledger.request_at:
        position = ledger.steps[position].parent
    return ledger.request_at.get(position)


def _span(number: Any, total: int) -> Any:
    return (number - 1) * SPANS // total


def _extremes(numbers: Any, tokens: Any, total: int) -> list[Point]:
    """Both ends, and the lowest and the highest request of each span."""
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
