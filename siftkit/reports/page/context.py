"""These classes hold what one session's context chart shows."""

from msgspec import Struct

from siftkit.reports.dropped_history import DroppedHistory
from siftkit.reports.stats.why import SessionCauses

SPANS = 240  # a longer session is cut into this many, and each keeps its extremes
TIER_LIMIT = "dearer tier"  # the name of a price tier's threshold begins so

Point = tuple[int, int]  # a request's number, from 1, and tokens


class PricedEvent(Struct, array_like=True):
    """A cache miss or a compaction is drawn at its request, with its cause and its cost."""

    request: int
    tokens: int
    cause: str
    cost: float


class PricedEvents(Struct):
    """All the events of one kind are summed, but only the dearest of each span is drawn."""

    drawn: list[PricedEvent]
    by_cause: dict[str, tuple[int, float]]  # how many, and their cost


class ContextSizes(Struct):
    """Holds a session's context size by request, thinned until it is small enough to draw."""

    requests: int
    recorded: list[Point]
    simulated: list[Point]
    limits: dict[str, list[Point]]  # the window, the policy's thresholds, then dearer tiers
    recorded_compactions: PricedEvents
    simulated_compactions: PricedEvents
    cache_misses: PricedEvents
    destroyed: DroppedHistory  # by the simulated compactions
    bill: SessionCauses

    @property
    def recorded_peak(self) -> int:
        return max((tokens for _, tokens in self.recorded), default=0)

    @property
    def simulated_peak(self) -> int:
        return max((tokens for _, tokens in self.simulated), default=0)
