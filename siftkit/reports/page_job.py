"""All that the page needs of one session, from one simulation that the reports' jobs share."""

from collections import Counter

from msgspec import Struct

from siftkit.history.job import Case, Job
from siftkit.reports import scenarios
from siftkit.reports.caveats import caveats
from siftkit.reports.compare import SessionComparison, Standing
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
            _comparison(case, self.scenarios),
            context_sizes(case),
        )


def _comparison(case: Case, chosen: dict[str, Values]) -> SessionComparison:
    """As `CompareJob`, but with no best cost, whose search takes longer than all the rest."""
    simulation, standings = case.simulation, {}
    for name, values in chosen.items():
        settings = scenarios.settings_of(values, case.settings)
        outcome = simulation.outcome(settings, retrievals=True)
        prompts = outcome.priced.prompt[case.mask[outcome.timeline.rows.step]]
        standings[name] = Standing(
            score=scenarios.score(case, simulation.branch(settings, retrievals=True), outcome),
            cost_before_retrievals=case.total(simulation.outcome(settings).costs),
            best_cost=None,
            peak=int(prompts.max(initial=0)),
            prompt_tokens=int(prompts.sum()),
            requests=len(prompts),
        )
    return SessionComparison(case.total(simulation.recorded.costs), standings, caveats(case))
