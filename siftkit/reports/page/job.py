"""All that the page needs of one session, from one simulation that the reports' jobs share."""

from collections import Counter

from msgspec import Struct

from siftkit.history.job import Case, Job
from siftkit.reports.compare import CompareJob, SessionComparison
from siftkit.reports.page.context import ContextSizes, context_sizes
from siftkit.reports.savings.job import SavingsJob, SessionSavings
from siftkit.reports.sections import SectionsJob, SessionSections
from siftkit.scenario.choices import Scenario
from siftkit.settings.model import Values


class SessionPage(Struct):
    has_sift: bool
    model: str  # the one with the most requests
    savings: dict[str, SessionSavings]  # by grouping
    sections: SessionSections
    comparison: SessionComparison
    context: ContextSizes


class PageJob(Job[SessionPage], frozen=True):
    chosen: dict[str, Values]
    result = SessionPage
    defaults = SavingsJob.defaults  # the other parts set every stage themselves

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [own, *SectionsJob().scenarios(own), *CompareJob(self.chosen).scenarios(own)]

    def run(self, case: Case) -> SessionPage:
        steps, requests = case.trace.steps, case.simulation.ledger.requests
        models = Counter(steps[at].model for at in requests if case.counted[at])
        return SessionPage(
            case.scenario.stage("sift") is not None,
            max(models, key=models.__getitem__, default=""),
            {by: SavingsJob(by).run(case) for by in ("source", "tool", "session")},
            SectionsJob().run(case),
            CompareJob(self.chosen, best_cost=False).run(case),
            context_sizes(case),
        )
