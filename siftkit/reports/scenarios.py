"""This module knows the named scenarios, and scores one on a session."""

from collections.abc import Iterable

from msgspec import Struct

from siftkit.advice.pi.stage_packages import PACKAGES
from siftkit.engine.compaction.policy import policies
from siftkit.engine.ledger.loss import FULL
from siftkit.engine.policies.baselines import RecordedPolicy
from siftkit.errors import SettingError
from siftkit.history.job import SessionInScope
from siftkit.scenario.choices import (
    ALL_THREE,
    STAGES,
    Scenario,
    for_agent,
    switched_off,
    with_policy,
)
from siftkit.settings.model import Values, check_fit
from siftkit.stages.stage import registered


def choose(names: Iterable[str], own: dict[str, Values]) -> dict[str, Values]:
    """Look up the named scenarios among the built-in ones and the user's own, or return all."""
    compared = [
        each for each in policies().values() if each.is_compared and each is not RecordedPolicy
    ]
    compared.sort(key=lambda each: (each.compacts, not each.uses_threshold, each.name))
    built_in: dict[str, Values] = {
        RecordedPolicy.name: {STAGES: ()},
        **{each.name: {"policy": each.name} for each in compared},
        **{name: {name: True} for name in sorted(registered())},
        "all": ALL_THREE,
    }
    if taken := sorted(own.keys() & built_in.keys()):
        raise SettingError(f"the scenario name {taken[0]!r} is built in; give yours another")
    known = built_in | own
    for name in names:
        if name not in known:
            raise SettingError(f"--scenario {name!r} is unknown; choose from {', '.join(known)}")
    return {name: known[name] for name in names} or known


def scenario_of(values: Values, base: Scenario) -> Scenario:
    """Apply these values to the recording, keeping only the stages that have already run."""
    retention = {} if STAGES in values else {"cache_retention": base.settings.cache_retention}
    scenario = base.but(switched_off() | retention | with_policy(for_agent(values, base.agent)))
    check_fit(scenario.settings, set(values))
    return scenario


def can_be_installed(scenario: Scenario) -> bool:
    """Say whether a Pi user can really run this scenario."""
    return not scenario.settings.policy_class.uses_hindsight and all(
        each.name in PACKAGES for each in scenario.stages
    )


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
