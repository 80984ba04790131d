"""A job: what one report needs to know of each session."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from msgspec import Struct

from siftkit.engine.ledger.bill import Prices
from siftkit.history.calendar import Zone
from siftkit.scenario.choices import Scenario
from siftkit.scenario.prepare import MeasuredSession
from siftkit.settings.model import Values

if TYPE_CHECKING:
    from siftkit.engine.ledger.arrays import Flags, Floats
    from siftkit.scenario.simulation import Simulation

Result = TypeVar("Result")


class SessionInScope:
    """One session. A step is `counted` unless it is out of scope, or is paid for elsewhere."""

    def __init__(
        self,
        measured: MeasuredSession,
        scenario: Scenario,
        counted: list[bool],
        zone: Zone | None = None,
    ) -> None:
        self.zone = zone or Zone()
        self.measured, self.trace, self.counted = measured, measured.trace, counted
        self.scenario, self.settings = scenario, scenario.settings
        self.prices = Prices(self.trace, self.settings.price)

    @cached_property
    def simulation(self) -> "Simulation":
        from siftkit.scenario.simulation import Simulation

        return Simulation(self.measured, self.scenario)

    @cached_property
    def is_counted(self) -> "Flags":
        import numpy as np

        return np.array(self.counted, bool)

    def total(self, by_step: "Floats") -> float:
        return float(by_step[self.is_counted].sum())


class Job(Struct, Generic[Result], frozen=True):
    """Its fields and its result are cached, so they hold numbers and names only."""

    result: ClassVar[Any]
    defaults: ClassVar[Values] = {}
    staged_defaults: ClassVar[tuple[str, ...]] = ()  # those that hold on a staged session too
    needs_sizes: ClassVar[bool] = True
    needs_uses: ClassVar[bool] = True  # if it has scenarios

    def scenarios(self, own: Scenario) -> Iterable[Scenario]:
        """Those that it will price, so that their stages see the text first."""
        return ()

    def run(self, session: SessionInScope) -> Result:
        raise NotImplementedError
