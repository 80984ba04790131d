"""This works out what a scenario would have saved in one session."""

from msgspec import Struct
from msgspec.structs import replace

from siftkit.engine.ledger.loss import FULL
from siftkit.history.job import Job, SessionInScope
from siftkit.reports import spending
from siftkit.reports.caveats import Caveats, caveats
from siftkit.reports.savings.achieved import achieved_by_compactor, achieved_by_stage
from siftkit.reports.savings.by_result import by_result, result_counts, up_to
from siftkit.reports.savings.saving import Saving, saved_by_step, stacked
from siftkit.scenario.choices import ALL_THREE, Scenario
from siftkit.session.prompt import TOOL_PREFIX
from siftkit.stages.sift import Sift
from siftkit.stages.slim import Slim
from siftkit.stages.stage import Phase, Stage

COMPACTION, RETENTION = "compaction", "retention"


class SessionSavings(Struct, array_like=True):
    """This holds one session's rows of the `savings` report."""

    rows: dict[str, Saving]
    sources: dict[str, str]  # their titles, by label
    excluded: tuple[str, ...]
    caveats: Caveats


class SavingsJob(Job[SessionSavings], frozen=True):
    """This job splits a session's saving into rows, `by` source or by some group."""

    by: str
    result = SessionSavings
    defaults = ALL_THREE

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [own]

    def run(self, session: SessionInScope) -> SessionSavings:
        scenario, stage = session.scenario, None
        if self.by in ("tool", "kind"):
            stage = _on_results(scenario)
            scenario = up_to(scenario, stage) if stage else scenario.only()
            rows = by_result(session, scenario, self.by) if stage else {}
            titles = {stage.label: stage.title} if stage else {}
        elif self.by == "section":
            stage = scenario.stage(Slim.name)
            scenario = up_to(scenario, stage) if stage else scenario.only()
            rows = _by_section(session, scenario, stage) if isinstance(stage, Slim) else {}
            titles = {stage.label: stage.title} if stage else {}
        else:
            rows = _by_source(session) if self.by == "source" else _by_group(session, self.by)
            titles = {label: title for label, title, _ in _sources(scenario)}
        found = caveats(session, scenario, shown=session.simulation.replay(scenario, FULL))
        excluded = stage.sift_excluded_tools if isinstance(stage, Sift) else ()
        return SessionSavings(rows, titles, excluded, found)


def _on_results(scenario: Scenario) -> Stage | None:
    return next((each for each in scenario.stages if each.phase == Phase.RESULT), None)


def _sources(scenario: Scenario) -> list[tuple[str, str, Scenario]]:
    """List the sources of savings, each with its label, its title and the scenario up to it."""
    stages, settings = scenario.stages, scenario.settings
    sources = [(each.label, each.title, up_to(scenario, each)) for each in stages]
    if not settings.policy_class.keeps_recorded:
        sources.append((COMPACTION, settings.policy_title, scenario.only(stages, policy=True)))
    if settings.cache_retention:
        sources.append((RETENTION, f"{settings.cache_retention} cache retention", scenario))
    return sources


def _by_source(session: SessionInScope) -> dict[str, Saving]:
    scenario = session.scenario
    sources = _sources(scenario)
    on_results = [each for each in scenario.stages if each.phase == Phase.RESULT]
    counts = {each: result_counts(session, up_to(scenario, each), "source") for each in on_results}
    savings = stacked(session, scenario.only(), [each for _, _, each in sources])
    rows = {label: saving for (label, _, _), saving in zip(sources, savings, strict=True)}
    for stage in scenario.stages:
        rows[stage.label].results = counts.get(stage, {}).get("", {})
        rows[stage.label].achieved = achieved_by_stage(session, scenario.stages, stage)
    if COMPACTION in rows and any(step.from_hook for step in session.trace.steps):
        rows[COMPACTION].achieved = achieved_by_compactor(session)
    return rows


def _by_section(session: SessionInScope, scenario: Scenario, slim: Slim) -> dict[str, Saving]:
    before, names = scenario.stages[:-1], slim.sections
    scenarios = [
        scenario.only((*before, replace(slim, sections=names[: count + 1])))
        for count in range(len(names))
    ]
    savings = stacked(session, scenario.only(before), scenarios)
    return {name.removeprefix(TOOL_PREFIX): each for name, each in zip(names, savings, strict=True)}


def _by_group(session: SessionInScope, by: str) -> dict[str, Saving]:
    columns = [each.tolist() for each in saved_by_step(session, session.scenario)]
    rows: dict[str, Saving] = {"": Saving()} if by == "session" else {}
    for step, counted, *values in zip(session.trace.steps, session.counted, *columns, strict=True):
        if counted and (step.usage or any(values)):
            # A summary goes under the model that wrote it, like the simulated ones that replace it.
            name = (
                step.model
                if by == "model" and step.model
                else spending.GROUPS[by](step, session.zone)
            )
            row = rows.get(name) or rows.setdefault(name, Saving())
            row.tokens += values[0]
            row.before_loss += values[1]
            row.after_loss += values[2]
            row.after_edits += values[3]
            row.cautious += values[4]
            if step.usage:
                cost, basis = session.prices.charge(step.model, step.usage)
                row.bill += cost
                row.unpriced += step.usage.tokens * (basis == "unpriced")
    is_unknown = not session.simulation.knows_cautious(session.scenario)
    for row in rows.values():
        row.cautious_unknown = int(is_unknown)
    return rows
