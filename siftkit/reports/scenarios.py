"""This module knows the named scenarios, and scores one on a session."""

from collections.abc import Iterable

from msgspec import Struct

from siftkit.advice.pi.stage_packages import PACKAGES
from siftkit.engine.compaction.policy import AUTO, Policy, policies
from siftkit.engine.ledger.loss import FULL
from siftkit.engine.policies.baselines import RecordedPolicy
from siftkit.engine.policies.pi_compaction import PiCompaction
from siftkit.errors import SettingError
from siftkit.history.job import SessionInScope
from siftkit.scenario.choices import (
    ALL_THREE,
    OUTSIDE_PI,
    STAGES,
    Scenario,
    for_agent,
    switched_off,
    with_policy,
)
from siftkit.session.names import PI
from siftkit.settings.model import Values, check_fit
from siftkit.stages.slim import Slim
from siftkit.stages.stage import registered

_TODAY: Values = {"policy": AUTO, OUTSIDE_PI: {}}


def choose(names: Iterable[str], own: dict[str, Values]) -> dict[str, Values]:
    """Look up the named scenarios among the built-in ones and the user's own, or return all."""
    compared = [
        each for each in policies().values() if each.is_compared and each is not RecordedPolicy
    ]
    compared.sort(key=lambda each: (each.compacts, not each.uses_threshold, each.name))
    built_in: dict[str, Values] = {
        RecordedPolicy.name: {STAGES: ()},
        **{each.name: _with_policy(each) for each in compared},
        **{name: {name: True} for name in sorted(registered())},
        Slim.name: {Slim.name: True, OUTSIDE_PI: {Slim.name: False}},
        "all": ALL_THREE,
    }
    if AUTO not in own:  # a configuration may have had a scenario of this name first
        built_in[AUTO] = _TODAY
    if taken := sorted(own.keys() & built_in.keys()):
        raise SettingError(f"the scenario name {taken[0]!r} is built in; give yours another")
    known = built_in | own
    for name in names:
        if name not in known:
            raise SettingError(f"--scenario {name!r} is unknown; choose from {', '.join(known)}")
    return {name: known[name] for name in names} or known


def _with_policy(policy: type[Policy]) -> Values:
    """Make a policy's scenario. One that runs in Pi leaves other agents' sessions as they were."""
    elsewhere = {"policy": RecordedPolicy.name} if issubclass(policy, PiCompaction) else {}
    return {"policy": policy.name, OUTSIDE_PI: elsewhere}


def says_something(values: Values, agent: str) -> bool:
    """Say whether a scenario is worth a row for this agent's sessions."""
    return values != _TODAY if agent == PI else not values.get(OUTSIDE_PI)


def scenario_of(values: Values, base: Scenario) -> Scenario:
    """Apply these values to the recording, keeping only the stages that have already run."""
    retention = {} if STAGES in values else {"cache_retention": base.settings.cache_retention}
    scenario = base.but(switched_off() | retention | with_policy(for_agent(values, base.agent)))
    check_fit(scenario.settings, set(values))
    return scenario


def can_be_installed(scenario: Scenario) -> bool:
    """Say whether a user of the session's agent can really run this scenario."""
    policy = scenario.settings.policy_class
    if scenario.agent != PI and (scenario.stages or issubclass(policy, PiCompaction)):
        return False
    return not policy.uses_hindsight and all(each.name in PACKAGES for each in scenario.stages)


class ScenarioScore(Struct, array_like=True, gc=False):
    cost: float  # after loss
    compactions: int
    overflows: int
    least_kept: int | None  # Pi's estimate of the smallest tail


def score(session: SessionInScope, scenario: Scenario) -> ScenarioScore:
    run = session.simulation.replay(scenario, FULL)
    tails = [each.kept_estimate for each in run.on_active_branch if session.counted[each.billed_to]]
    return ScenarioScore(
        session.total(session.simulation.costs(scenario)),
        sum(session.counted[each.billed_to] for each in run.compactions),
        int(session.total(run.by_step(run.overflows))),
        min(tails, default=None),
    )


def combined(scores: list[ScenarioScore]) -> ScenarioScore:
    tails = [each.least_kept for each in scores if each.least_kept is not None]
    return ScenarioScore(
        sum(each.cost for each in scores),
        sum(each.compactions for each in scores),
        sum(each.overflows for each in scores),
        min(tails, default=None),
    )
