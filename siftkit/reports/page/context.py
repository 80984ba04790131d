"""One session's context size by request, recorded and simulated, small enough to draw."""

from msgspec import Struct

from siftkit.history.job import Case, Job
from siftkit.reports.savings.job import SavingsJob
from siftkit.scenario.choices import Scenario
from siftkit.settings.model import Values

SPANS = 240  # a longer session is cut into this many, and each keeps its extremes

Point = tuple[int, int]  # a request's number, from 1, and tokens


class Mark(Struct, array_like=True):
    request: int
    tokens: int
    cause: str
    cost: float


class Marks(Struct):
    """The sums are exact, though a long session keeps only the dearest mark of each span."""

    drawn: list[Mark]
    by_cause: dict[str, tuple[int, float]]  # how many, and their cost


class ContextSizes(Struct):
    requests: int
    recorded: list[Point]
    simulated: list[Point]
    limits: dict[str, list[Point]]  # the window, then the policy's thresholds
    recorded_compactions: Marks
    simulated_compactions: Marks
    cache_misses: Marks

    @property
    def recorded_peak(self) -> int:
        return max((tokens for _, tokens in self.recorded), default=0)

    @property
    def simulated_peak(self) -> int:
        return max((tokens for _, tokens in self.simulated), default=0)


class ContextJob(Job[ContextSizes | None], frozen=True):
    """Only for the sessions that started at these moments."""

    started: list[float]
    state: Values  # on top of the user's own scenario
    result = ContextSizes | None
    defaults = SavingsJob.defaults

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [own.but(self.state)]

    def run(self, case: Case) -> ContextSizes | None:
        if case.trace.started not in self.started:
            return None
        from siftkit.reports.page.context_lines import context_sizes  # it needs numpy

        return context_sizes(case, *self.scenarios(case.scenario))
