"""One job gathers what the page needs of a session, so that its reports share a simulation."""

from collections import Counter

from msgspec import Struct

from siftkit.advice.pi.levers import every_stage
from siftkit.advice.today import States
from siftkit.engine.ledger.loss import FULL
from siftkit.history.job import Job, SessionInScope
from siftkit.reports.caveats import caveats
from siftkit.reports.compare import CompareJob, SessionComparison
from siftkit.reports.page.privacy import without_commands
from siftkit.reports.savings.job import SavingsJob, SessionSavings
from siftkit.reports.sections import SectionsJob, SessionSections
from siftkit.reports.tune.job import ProfileJob, SessionProfile
from siftkit.scenario.choices import DEFAULT_COMPRESSOR, Scenario, stage_from
from siftkit.settings.model import Values


class SessionFigures(Struct):
    """Holds one session's results for each of the reports on the page."""

    model: str  # the one with the most requests
    has_prompts: bool  # whose sizes can be drawn
    sources: SessionSavings
    tools: SessionSavings
    sections: SessionSections
    comparison: SessionComparison
    profile: SessionProfile | None


class PageJob(Job[SessionFigures], frozen=True):
    """Runs the jobs of `savings`, `sections`, `compare` and `tune` on one session."""

    chosen: dict[str, Values]
    now: States | None  # None if there can be no advice
    result = SessionFigures
    defaults = SavingsJob.defaults  # the other parts set every stage themselves

    def scenarios(self, own: Scenario) -> list[Scenario]:
        found = [own, *SectionsJob().scenarios(own), *CompareJob(self.chosen).scenarios(own)]
        return found + (ProfileJob(self.now).scenarios(own) if self.now else [])

    def run(self, session: SessionInScope) -> SessionFigures:
        steps, requests = session.trace.steps, session.simulation.ledger.requests
        models = Counter(steps[at].model for at in requests if session.counted[at])
        profile = ProfileJob(self.now).run(session) if self.now else None
        return SessionFigures(
            max(models, key=models.__getitem__, default=""),
            bool(models),
            without_commands(SavingsJob("source").run(session)),
            without_commands(_by_tool(session, profile)),
            SectionsJob().run(session),
            CompareJob(self.chosen, best_cost=False, edit_loss=False).run(session),
            profile,
        )


def _by_tool(session: SessionInScope, profile: SessionProfile | None) -> SessionSavings:
    """Split the saving by tool. With sift's usual options, the advice has done so already."""
    own, sift = session.scenario, stage_from({}, DEFAULT_COMPRESSOR)
    alone, profiled = own.only([sift]), (each.stages for each in every_stage(own))
    if profile and own.stages[:1] == alone.stages and alone.stages in profiled:
        found = caveats(session, alone, shown=session.simulation.replay(alone, FULL))
        return SessionSavings(profile.tools, {sift.label: sift.title}, (), found)
    return SavingsJob("tool").run(session)
