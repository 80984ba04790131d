"""A job: what one report needs to know of each session."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from msgspec import Struct

from siftkit.ledger.trace import Trace
from siftkit.settings.model import Settings, Values

if TYPE_CHECKING:
    from siftkit.stages.simulation import Simulation

Result = TypeVar("Result")


class Case:
    """One session. A step is `counted` unless out of scope or paid for by an older session."""

    def __init__(self, trace: Trace, settings: Settings, counted: list[bool]) -> None:
        self.trace, self.settings, self.counted = trace, settings, counted

    @cached_property
    def simulation(self) -> "Simulation":
        from siftkit.stages.simulation import Simulation

        return Simulation(self.trace, self.settings)

    @cached_property
    def mask(self) -> Any:
        import numpy as np

        return np.array(self.counted, bool)

    def total(self, by_step: Any) -> float:
        return float(by_step[self.mask].sum())


class Job(Struct, Generic[Result], frozen=True):
    """Its fields and its result are cached, so they hold numbers and names only."""

    result: ClassVar[Any]
    defaults: ClassVar[Values] = {}
    needs_sizes: ClassVar[bool] = True
    staged_defaults: ClassVar[tuple[str, ...]] = ()  # those that hold on a staged session too

    def needs_sift(self, settings: Settings) -> bool:
        return False

    def run(self, case: Case) -> Result:
        raise NotImplementedError
