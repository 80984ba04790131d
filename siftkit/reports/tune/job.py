"""These jobs give `tune` a profile of each session, and the waste that its advice would leave."""

from collections import defaultdict

from msgspec import Struct

from siftkit.advice.pi.levers import every_stage
from siftkit.advice.pi.models import UsedModel, used_models
from siftkit.advice.replay_error import ReplayCheck, check_replay
from siftkit.advice.today import States
from siftkit.engine.ledger.misses import every_miss
from siftkit.engine.ledger.trace import COMPACTION
from siftkit.history.job import Job, SessionInScope
from siftkit.reports.attribution import tier_premiums
from siftkit.reports.caveats import Caveats, caveats
from siftkit.reports.savings.by_result import by_result
from siftkit.reports.savings.saving import Saving
from siftkit.scenario.choices import Scenario
from siftkit.session.names import PI
from siftkit.session.prompt import TOOL_PREFIX
from siftkit.settings.model import Values
from siftkit.stages.stage import Phase

PRICE_TIER = "price-tier"


class SessionProfile(Struct, array_like=True):
    """This is what `tune` knows of a session before it tries any change."""

    caveats: Caveats
    requests: int
    models: list[UsedModel]
    is_relative: bool  # it is of oh-my-pi or OpenClaw
    compactions_by_extensions: int
    knows_cautious: bool
    tools: dict[str, Saving]  # of the first stage that works on results
    declared: list[str]
    called: list[str]
    check: ReplayCheck | None


class ProfileJob(Job[SessionProfile], frozen=True):
    """This job profiles a session, and lets every stage that may be advised see its text."""

    now: States
    result = SessionProfile

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [*every_stage(own), own.but(self.now[own.agent])]

    def run(self, session: SessionInScope) -> SessionProfile:
        simulation, steps = session.simulation, session.trace.steps
        *alone, now = self.scenarios(session.scenario)
        ledger = simulation.branch(now.only()).ledger
        on_results = next((each for each in alone if each.stages[-1].phase == Phase.RESULT), None)
        counted = session.is_counted[ledger.positions]
        tools = (name for name in ledger.part_names if name.startswith(TOOL_PREFIX))
        assumed = caveats(session, now)
        windows = (ledger.windows[ledger.model_names[at]] for at in set(ledger.model.tolist()))
        assumed.windows = sorted({(each.tokens, each.source) for each in windows})  # today's
        return SessionProfile(
            assumed,
            int(counted.sum()),
            used_models(ledger, ledger.model[counted].tolist()),
            session.trace.is_relative,
            sum(
                step.kind == COMPACTION and step.from_hook and is_counted
                for step, is_counted in zip(steps, session.counted, strict=True)
            ),
            all(map(simulation.knows_cautious, alone)),
            by_result(session, on_results, "tool") if on_results else {},
            sorted(name.removeprefix(TOOL_PREFIX) for name in tools),
            sorted({step.tool for step in steps} - {""}),
            None if now.agent == PI else check_replay(session, now),
        )


class WasteJob(Job[dict[str, float]], frozen=True):
    """This job gives what a dearer price tier and each cause of misses would cost in a state."""

    agent: str
    state: Values
    result = dict[str, float]

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [own.but(self.state)] if own.agent == self.agent else []

    def run(self, session: SessionInScope) -> dict[str, float]:
        if session.scenario.agent != self.agent:
            return {}
        run = session.simulation.replay(session.scenario.but(self.state))
        ledger, priced = run.ledger, run.priced
        buckets = slice(None), priced.plain, ledger.output, priced.read, priced.write
        waste = defaultdict[str, float](float)
        premiums = ledger.price(*buckets) - ledger.price(*buckets, 0)
        really_paid = tier_premiums(session.simulation.ledger)
        waste[PRICE_TIER] = min(
            session.total(run.by_step(each)) for each in (premiums, really_paid)
        )
        # A miss shrinks by as much as the uncached part of its request does.
        spared = (ledger.prompt - ledger.read) - (priced.prompt - priced.read)
        for miss in every_miss(session.trace, session.prices):
            request = ledger.request_at.get(miss.position)
            if request is not None and session.counted[miss.position]:
                share_left = 1 - min(max(float(spared[request]) / miss.tokens, 0.0), 1.0)
                waste[miss.cause] += miss.cost * share_left
        return dict(waste)
