"""What `replay` needs of each session."""

from msgspec import Struct

from siftkit.history.job import Job, SessionInScope
from siftkit.reports.caveats import Caveats
from siftkit.reports.report import Row
from siftkit.reports.savings.saving import Saving
from siftkit.scenario.choices import Scenario


class Explanation(Struct):
    statistics: Row
    parameters: Row
    candidates: list[Row]


class SessionReplay(Struct):
    rows: list[Row]
    policy: str
    other_stages: bool
    saving: Saving
    compactions: int  # in the rows, which are before loss
    compactions_after_loss: int
    recorded_compactions: int
    caveats: Caveats
    explanation: Explanation | None = None


class ReplayJob(Job[SessionReplay], frozen=True):
    explain: int | None = None
    result = SessionReplay
    defaults = {"policy": "dp"}  # noqa: RUF012
    staged_defaults = ("policy",)

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [own]

    def run(self, session: SessionInScope) -> SessionReplay:
        from siftkit.reports.replay.decisions import decisions  # a cached run needs no numpy

        return decisions(session, self.explain)
