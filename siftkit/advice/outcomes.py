"""One job replays a session under many states, and keeps the few numbers that advice needs."""

from itertools import pairwise
from math import inf
from operator import ge

import numpy as np
from msgspec import Struct

from siftkit.engine.compaction.policy import policy_of
from siftkit.engine.ledger.cost import Replay
from siftkit.engine.ledger.loss import CAUTIOUS, CAUTIOUS_DOUBLED, DOUBLED, FULL
from siftkit.history.job import Job, SessionInScope
from siftkit.scenario.choices import Scenario
from siftkit.settings.model import Values

LEAST_GAP = 10  # requests between two compactions
MOST_OVERRUN = 1.5  # times the size at which the agent wanted to compact

_SIZES: Values = {"compact_at": None, "model_reserve_tokens": ()}


class CompactionRecord(Struct, array_like=True, gc=False):
    """This says how one replay compacted, and what harm that did."""

    compactions: int
    gaps: int  # between two of them
    short_gaps: int
    overflows: int
    dropped_prompts: int
    overrun_to: int  # the largest prompt, if cancelled compactions let it grow too far
    aborts: bool  # the agent would give up, as the summaries come too close together


class SessionOutcome(Struct, array_like=True, gc=False):
    """This is how one session fares in one state."""

    cost: float  # with reading again what the model later quoted
    cautious_cost: float
    cost_if_loss_doubled: float
    without_rereads: CompactionRecord
    with_rereads: CompactionRecord
    least_kept: int | None
    rereads: int


class OutcomesJob(Job[list[SessionOutcome]], frozen=True):
    """This job gives a session's outcome in each of the states, if it is that agent's."""

    agent: str
    states: list[Values]
    result = list[SessionOutcome]

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [own.but(state) for state in self.states if own.agent == self.agent]

    def run(self, session: SessionInScope) -> list[SessionOutcome]:
        """Replay the smaller sizes first, as one that is never reached stands for all larger."""
        simulation, scenarios = session.simulation, self.scenarios(session.scenario)
        sizes = [thresholds_of(session, each) for each in scenarios]
        known: dict[object, list[tuple[list[float], bool, SessionOutcome]]] = {}
        outcomes: dict[int, SessionOutcome] = {}
        for index in sorted(range(len(scenarios)), key=sizes.__getitem__):
            sizeless = simulation.key(scenarios[index].but(_SIZES))
            alike = known.setdefault((sizeless, scenarios[index].settings.policy), [])
            for other, is_reached, outcome in alike:
                if other == sizes[index] or (not is_reached and all(map(ge, sizes[index], other))):
                    outcomes[index] = outcome
                    break
            else:
                outcomes[index], is_reached = _outcome(session, scenarios[index], sizes[index])
                alike.append((sizes[index], is_reached, outcomes[index]))
        return [outcomes[index] for index in range(len(scenarios))]


def thresholds_of(session: SessionInScope, scenario: Scenario) -> list[float]:
    """List the size at which the session's own agent would compact on each of its models."""
    ledger = session.simulation.branch(scenario.only()).ledger
    policy, settings = policy_of(session.trace.agent), scenario.settings
    by_model = (policy.thresholds(ledger, settings, model) for model in ledger.model_names)
    return [min(each.values(), default=inf) for each in by_model]


def _outcome(
    session: SessionInScope, scenario: Scenario, thresholds: list[float]
) -> tuple[SessionOutcome, bool]:
    """Give the outcome, and say whether the context ever reached a threshold."""
    simulation = session.simulation
    charge, twice = (CAUTIOUS, CAUTIOUS_DOUBLED) if scenario.stages else (FULL, DOUBLED)
    cost = session.total(simulation.costs(scenario))
    cautious = doubled = session.total(simulation.costs(scenario, charge))
    plain, usual, charged = (simulation.replay(scenario, each) for each in (None, FULL, charge))
    runs = [plain, usual, charged]
    if charged.rereads:
        doubled = max(cautious, session.total(simulation.costs(scenario, twice)))
        runs.append(simulation.replay(scenario, twice))
    tails = [
        each.kept_estimate for each in usual.on_active_branch if session.counted[each.billed_to]
    ]
    conduct = _conduct(session, usual, thresholds)
    outcome = SessionOutcome(
        cost,
        cautious,
        doubled,
        conduct if plain is usual else _conduct(session, plain, thresholds),
        conduct,
        min(tails, default=None),
        sum(session.counted[each.reply] for each in usual.rereads),
    )
    simulation.forget(scenario)
    return outcome, any(
        run.cancelled or any(each.reason == "threshold" for each in run.compactions) for run in runs
    )


def _conduct(session: SessionInScope, run: Replay, thresholds: list[float]) -> CompactionRecord:
    ledger = run.ledger
    made = [each for each in run.compactions if session.counted[each.billed_to]]
    depths = [ledger.tree.depths[each.after] for each in made if ledger.tree.is_active(each.after)]
    gaps = []
    if depths[1:]:
        replies = session.simulation.branch(session.scenario.only()).replies
        gaps = [replies[later] - replies[earlier] for earlier, later in pairwise(depths)]
    counted, overrun_to = session.is_counted[ledger.positions], 0
    if run.cancelled:
        too_large = run.peak > MOST_OVERRUN * np.array(thresholds)[ledger.model]
        overrun_to = int(run.peak[too_large & counted].max(initial=0))
    return CompactionRecord(
        len(made),
        len(gaps),
        sum(gap < LEAST_GAP for gap in gaps),
        int((run.overflows & counted).sum()),
        sum(each.dropped_prompts for each in made),
        overrun_to,
        policy_of(session.trace.agent).aborts_run(gaps),
    )
