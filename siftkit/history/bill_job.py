"""The simplest kind of job, which reads what sessions were billed and simulates nothing.

It is apart from `job.py` so that `stats` can start without numpy.
"""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Generic, TypeVar

from msgspec import Struct

from siftkit.engine.ledger.bill import Prices
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.history.calendar import Zone
from siftkit.scenario.choices import Scenario
from siftkit.scenario.measured import MeasuredSession, outline_session
from siftkit.session.model import Session
from siftkit.settings.model import Values
from siftkit.stages.stage import Stage

Result = TypeVar("Result")


class BilledSession:
    """Holds one session's steps and prices.

    A step is `counted` unless it is out of scope, or another session pays for it.
    """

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


class BillJob(Struct, Generic[Result], frozen=True):
    """Works out what one report needs to know of each session, from its recorded usage.

    A job's fields and its result are cached, so they hold numbers and names only.
    """

    result: ClassVar[Any]  # the type that `run` returns
    defaults: ClassVar[Values] = {}  # settings that hold unless the user gives others
    staged_defaults: ClassVar[tuple[str, ...]] = ()  # those that hold on a staged session too
    session_type: ClassVar[type[BilledSession]] = BilledSession  # what `run` is given
    needs_sizes: ClassVar[bool] = False  # of messages, which take most of the time to measure
    needs_uses: ClassVar[bool] = False  # where the model later quoted a tool result
    is_slow: ClassVar[bool] = False  # so that even the smallest file is worth a worker

    def run(self, session: Any) -> Result:
        """Return the result for one session."""
        raise NotImplementedError

    def scenarios(self, own: Scenario) -> Iterable[Scenario]:
        """List the scenarios that `run` will price, so that their stages see the text first."""
        return ()

    def measure(
        self, session: Session, catalogue: Catalogue, tokenizer: str | None
    ) -> tuple[Session, MeasuredSession]:
        """Return the session as it was recorded, and the numbers that this kind of job reads."""
        return outline_session(session, catalogue, tokenizer)

    def with_notes(
        self,
        session: Session,
        measured: MeasuredSession,
        stage_lists: list[tuple[Stage, ...]],
        mapper: Callable[..., Iterable[Any]],
    ) -> MeasuredSession:
        """Return the measurements together with the notes that these stages take of the text."""
        return measured


class NoJob(BillJob[None], frozen=True):
    """Computes nothing. It serves to learn which sessions there are, and who pays for what."""

    result = None

    def run(self, session: BilledSession) -> None:
        return None
