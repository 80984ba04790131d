"""What `tune` needs of each session: a profile of it, and its score under many settings."""

from collections import Counter
from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec import Struct

from siftkit.history.job import Case, Job
from siftkit.ledger.loss import DOUBLED, FULL
from siftkit.ledger.misses import every_miss
from siftkit.ledger.windows import Window
from siftkit.reports.caveats import Caveats, caveats
from siftkit.reports.savings.by_result import by_result
from siftkit.reports.savings.saving import Saving
from siftkit.reports.tune.levers import every_stage
from siftkit.scenario.choices import Scenario
from siftkit.session.prompt import TOOL_PREFIX
from siftkit.settings.model import Values
from siftkit.stages.stage import Phase

if TYPE_CHECKING:  # a cached run needs no numpy, so two more imports wait
    from siftkit.ledger.cost import Replay

LEAST_GAP = 10  # requests between two compactions


class ModelInUse(Struct, array_like=True):
    listed_window: int | None
    window: Window  # in this session


class Profile(Struct, array_like=True):
    caveats: Caveats
    requests: int
    models: dict[str, ModelInUse]  # by the name in Pi's settings
    alone: dict[str, float]  # what each stage saves under the recorded compactions
    tools: dict[str, Saving]  # of the first stage that works on results
    missed_cost: dict[str, float]  # by cause
    tier_cost: float  # paid above the lowest price tier
    declared: list[str]
    called: list[str]


class ProfileJob(Job[Profile], frozen=True):
    now: Values
    result = Profile

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [*every_stage(own), own.but(self.now)]

    def run(self, case: Case) -> Profile:
        from siftkit.reports.attribution import tier_premiums

        ledger, steps = case.simulation.ledger, case.trace.steps
        *alone, now = self.scenarios(case.scenario)
        on_results = next((each for each in alone if each.stages[-1].phase == Phase.RESULT), None)
        counted = case.is_counted[ledger.positions]
        models = {}
        for number in sorted(set(ledger.model[counted].tolist())):
            facts = ledger.facts(name := ledger.model_names[number])
            listed = facts.window if facts.is_listed else None
            models[ledger.settings_key(name)] = ModelInUse(listed, ledger.windows[name])
        missed: Counter[str] = Counter()
        for miss in every_miss(case.trace, case.prices):
            missed[miss.cause] += miss.cost * case.counted[miss.position]  # type: ignore[assignment]
        parts = ledger.part_names
        return Profile(
            caveats(case, now),
            int(counted.sum()),
            models,
            {each.stages[-1].name: _own_saving(case, each) for each in alone},
            by_result(case, on_results, "tool") if on_results else {},
            dict(missed),
            float(tier_premiums(ledger)[counted].sum()),
            sorted(
                name.removeprefix(TOOL_PREFIX) for name in parts if name.startswith(TOOL_PREFIX)
            ),
            sorted({step.tool for step in steps} - {""}),
        )


def _own_saving(case: Case, scenario: Scenario) -> float:
    without = scenario.only(scenario.stages[:-1])
    return case.total(case.simulation.costs(without) - case.simulation.costs(scenario))


class Pace(Struct, array_like=True, gc=False):
    """How often one replay compacts."""

    compactions: int
    gaps: int  # between two of them
    short_gaps: int
    overflows: int


class Tried(Struct, array_like=True, gc=False):
    cost: float  # after loss
    cost_if_loss_doubled: float
    before_loss: Pace
    after_loss: Pace
    least_kept: int | None
    rereads: int


class TryJob(Job[list[Tried]], frozen=True):
    states: list[Values]
    result = list[Tried]

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [own.but(state | {"compact_at": None}) for state in self.states]

    def run(self, case: Case) -> list[Tried]:
        """Smaller sizes go first: one that never makes Pi compact stands for all larger ones."""
        from siftkit.compaction.policies.pi import threshold_of

        simulation, results = case.simulation, dict[int, Tried]()
        ledger = simulation.ledger
        settled: dict[object, Tried] = {}
        order = sorted(
            range(len(self.states)), key=lambda at: self.states[at]["compact_at"] or 1e18
        )
        scenarios = self.scenarios(case.scenario)
        for index in order:
            scenario, size = scenarios[index], self.states[index]["compact_at"]
            key = simulation.key(scenario)
            if key in settled:
                results[index] = settled[key]
                continue
            thresholds = (
                threshold_of(ledger, scenario.settings, each) for each in ledger.model_names
            )
            is_lower = size and size < max(thresholds, default=0)
            results[index], runs = _tried(
                case, scenario.but({"compact_at": size}) if is_lower else scenario
            )
            reasons = {each.reason for run in runs for each in run.compactions}
            if not is_lower or "threshold" not in reasons:
                settled[key] = results[index]
        return [results[index] for index in range(len(self.states))]


def _tried(case: Case, scenario: Scenario) -> "tuple[Tried, list[Replay]]":
    simulation = case.simulation
    cost = doubled = case.total(simulation.costs(scenario))
    runs = [simulation.replay(scenario), after := simulation.replay(scenario, FULL)]
    if after.rereads:
        doubled = max(cost, case.total(simulation.costs(scenario, DOUBLED)))
        runs.append(simulation.replay(scenario, DOUBLED))
    tails = [each.kept_estimate for each in after.on_active_branch if case.counted[each.billed_to]]
    rereads = sum(case.counted[each.reply] for each in after.rereads)
    pace = _pace(case, after)
    before = pace if runs[0] is after else _pace(case, runs[0])
    simulation.forget(scenario)
    return Tried(cost, doubled, before, pace, min(tails, default=None), rereads), runs


def _pace(case: Case, run: "Replay") -> Pace:
    made = [each for each in run.on_active_branch if case.counted[each.billed_to]]
    gaps = []
    if made[1:]:
        replies, depths = (
            case.simulation.branch(case.scenario.only()).replies,
            run.ledger.tree.depths,
        )
        gaps = [replies[depths[b.after]] - replies[depths[a.after]] for a, b in pairwise(made)]
    return Pace(
        sum(case.counted[each.billed_to] for each in run.compactions),
        len(gaps),
        sum(gap < LEAST_GAP for gap in gaps),
        int(case.is_counted[run.ledger.positions[run.overflows]].sum()),
    )
