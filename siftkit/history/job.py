"""Jobs that simulate. A job works out what one report needs to know of each session."""

from functools import cached_property
from typing import ClassVar, TypeVar

import numpy as np

from siftkit.engine.ledger.arrays import Flags, Floats
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.history.bill_job import BilledSession, BillJob
from siftkit.scenario.measured import MeasuredSession
from siftkit.scenario.prepare import prepare, with_notes, with_uses
from siftkit.scenario.simulation import Simulation
from siftkit.session.model import Session
from siftkit.stages.inspection import Mapper
from siftkit.stages.stage import Stage

Result = TypeVar("Result")


class SessionInScope(BilledSession):
    """Gives a job one session's simulation, and adds up the steps that count."""

    @cached_property
    def simulation(self) -> Simulation:
        return Simulation(self.measured, self.scenario)

    @cached_property
    def is_counted(self) -> Flags:
        return np.array(self.counted, bool)

    def total(self, by_step: Floats) -> float:
        """Add up a figure over the counted steps."""
        return float(by_step[self.is_counted].sum())


class Job(BillJob[Result], frozen=True):
    """Simulates each session. A subclass sets `result`, and defines `scenarios` and `run`."""

    session_type = SessionInScope
    needs_sizes = True
    needs_uses: ClassVar[bool] = True

    def run(self, session: SessionInScope) -> Result:
        raise NotImplementedError

    def measure(
        self, session: Session, catalogue: Catalogue, tokenizer: str | None
    ) -> tuple[Session, MeasuredSession]:
        return prepare(session, catalogue, tokenizer)

    def with_notes(
        self,
        session: Session,
        measured: MeasuredSession,
        stage_lists: list[tuple[Stage, ...]],
        mapper: Mapper,
    ) -> MeasuredSession:
        if stage_lists and self.needs_uses:
            measured = with_uses(session, measured)
        for stages in stage_lists:
            measured = with_notes(session, measured, stages, mapper)
        return measured
