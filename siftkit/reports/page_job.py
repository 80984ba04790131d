"""All that the page needs of one session, from one simulation that the reports' jobs share."""

from collections import Counter

from msgspec import Struct

from siftkit.history.job import Case, Job
from siftkit.reports.compare import CompareJob, SessionComparison
from siftkit.reports.page_context import ContextSizes, context_sizes
from siftkit.reports.savings_job import SavingsJob, SessionSavings
from siftkit.reports.sections import SectionsJob, SessionSections
from siftkit.settings.model import Settings, Values

SessionKey = tuple[float, int]


def session_key(case: Case) -> SessionKey:
    """Tells sessions apart inside a job, which is not told their files."""
    return case.trace.started, len(case.trace.steps)


class SessionPage(Struct):
    key: SessionKey
    settings: Settings
    model: str  # the one with the most requests
    savings: dict[str, SessionSavings]  # by grouping
    sections: SessionSections
    comparison: SessionComparison
    context: ContextSizes


class PageJob(Job[SessionPage], frozen=True):
    scenarios: dict[str, Values]
    result = SessionPage
    defaults = SavingsJob.defaults  # the other parts set every stage themselves

    def needs_sift(self, settings: Settings) -> bool:
        return True

    def run(self, case: Case) -> SessionPage:
        steps, requests = case.trace.steps, case.simulation.ledger.requests
        models = Counter(steps[at].model for at in requests if case.counted[at])
        return SessionPage(
            session_key(case),
            case.settings,
            max(models, key=models.__getitem__, default=""),
            {by: SavingsJob(by).run(case) for by in ("source", "tool", "session")},
            SectionsJob().run(case),
            CompareJob(self.scenarios, best_cost=False).run(case),
            context_sizes(case),
        )
