"""Pi's levers are what a user has set today, what is wrong with that, and what can be changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from siftkit.advice import objections
from siftkit.advice.changes import NEARBY_FACTORS, SIZE, Change, Levers, after
from siftkit.advice.objections import Objection
from siftkit.advice.pi import extensions, stage_packages
from siftkit.advice.pi.models import UsedModels
from siftkit.advice.search import Search, at_size
from siftkit.agents.agent import ListedModel, Setup
from siftkit.agents.pi.agent import Pi
from siftkit.agents.pi.edits import SizedModel, reserve_of, size_of
from siftkit.agents.pi.setup import PiSetup
from siftkit.engine.ledger.cache_rules import LONG, SHORT
from siftkit.engine.ledger.windows import DEFAULT_RESERVE, TODAY
from siftkit.engine.policies.pi import LEAST_ROOM
from siftkit.errors import SettingError
from siftkit.scenario.choices import Choices, Scenario, stage_from
from siftkit.settings.model import Values
from siftkit.stages.stage import registered, values_of

DP, RETENTION = "dp", "cache-retention"
COMPACTION_ON, RESERVE = "compaction-on", "reserve"
_WITH_COMPACTION = {"none": "pi", "dp": "dp+pi"}
_DP_SWITCHED = {"pi": "dp+pi", "dp+pi": "pi"}
_PI_SIZES = (
    *("reserve_tokens", "keep_recent_tokens"),
    *("model_reserve_tokens", "model_keep_recent_tokens"),
)


def current_state(choices: Choices, setup: Setup, environ: Mapping[str, str]) -> Values:
    """Give the value of every lever: from Pi's settings, under the variables and the options."""
    assert isinstance(setup, PiSetup)
    policy = Pi().policy(setup)["policy"]
    has_dp = bool(extensions.installed_dp(setup)) or (
        not setup.compacts and any(name.startswith("DP_") for name in environ)
    )
    if has_dp:
        policy = "dp+pi" if setup.compacts else "dp"
    found: Values = {"policy": policy, "cache_retention": setup.retention}
    for name, package in stage_packages.PACKAGES.items():
        has_variable = any(map(environ.get, stage_packages.variables(stage_from({}, name))))
        found[name] = has_variable or bool(extensions.installed(setup, package, name))
    scenario = choices.resolve(found)
    settings = scenario.settings
    if settings.policy not in (*_WITH_COMPACTION, *_DP_SWITCHED):
        raise SettingError(
            f"tune needs the policy that Pi runs now, which {settings.policy} cannot be; give"
            " --policy pi, dp+pi, dp or none"
        )
    names = ("compact_at", "policy", "cache_retention", *_PI_SIZES)
    state: Values = {name: getattr(settings, name) for name in names}
    state["window"] = settings.window or TODAY
    if has_dp and settings.compact_at and "policy" not in choices.given:
        state["policy"] = "dp+pi"  # a size alone does not turn DP off
    for name in registered():
        is_on = name in stage_packages.PACKAGES and bool(scenario.values.get(name))
        state |= values_of(stage_from(scenario.values, name)) | {name: is_on}
    return state


def state_of_relatives(choices: Choices) -> Values:
    """Give the state of oh-my-pi and OpenClaw, which do not read Pi's settings."""
    state = current_state(Choices(choices.options, choices.ambient), PiSetup(), {})
    return state | {"policy": _WITH_COMPACTION.get(state["policy"], state["policy"])}


def every_stage(own: Scenario) -> list[Scenario]:
    """Give each stage that can be installed, alone and with no tool left out."""
    if own.agent != Pi.name:
        return []
    kinds = [kind for kind in registered().values() if kind.name in stage_packages.PACKAGES]
    carried = tuple(each for each in own.stages if each.name not in registered())
    return [own.only((*carried, kind())) for kind in kinds]


def is_crowded(state: Values, model: SizedModel) -> bool:
    """Say whether the user's reserve leaves too little of this model's window."""
    reserve = reserve_of(state, model)
    return reserve > DEFAULT_RESERVE and 0 < model.window < reserve + LEAST_ROOM


def _with_reserves(state: Values, reserves: dict[str, int]) -> Values:
    merged = dict(state["model_reserve_tokens"]) | reserves
    return {"model_reserve_tokens": tuple(sorted(merged.items()))}


@dataclass
class PiLevers(Levers):
    """These are the size of each listed model, the cache's retention, and three extensions."""

    models: UsedModels
    losing_tools: tuple[str, ...]  # on which a compressor loses money
    has_other_compactor: bool

    def size_change(self, state: Values, size: int) -> Change | None:
        lowered = [each for each in self.models.listed if size < size_of(state, each)]
        if not lowered:
            return None
        if not any(each.window > size for each in self.models.unlisted):
            return super().size_change(state, size)
        reserves = {each.key: each.window - size for each in lowered}
        return Change(SIZE, _with_reserves(state, reserves), size=size)

    def size_in_use(self, state: Values) -> int | None:
        own = dict(state["model_reserve_tokens"])
        lowered = (each for each in self.models.listed if own.get(each.key, 0) > DEFAULT_RESERVE)
        sizes = {size_of(state, each) for each in lowered}
        return sizes.pop() if len(sizes) == 1 else None

    def with_sizes_scaled(self, state: Values, factor: float) -> Values:
        models: list[SizedModel] = [*self.models.unlisted, *self.models.listed]
        reserves = {
            each.key: max(each.window - round(factor * size_of(state, each)), 0)
            for each in models
            if each.window and not is_crowded(state, each)
        }
        return super().with_sizes_scaled(state, factor) | _with_reserves(state, reserves)

    def other_changes(self, state: Values) -> list[Change]:
        changes = [
            Change(RETENTION, {"cache_retention": each})
            for each in (LONG, SHORT)
            if each != state["cache_retention"]
        ]
        installs_dp = state["policy"] == "pi"
        if not (installs_dp and self.has_other_compactor):
            changes.append(Change(DP, {"policy": _DP_SWITCHED[state["policy"]]}, installs_dp))
        return [*changes, *self._stage_changes(state)]

    def _stage_changes(self, state: Values) -> Iterator[Change]:
        for name in registered():
            for form in stage_packages.candidates(stage_from(state, name), self.losing_tools):
                if state | values_of(form) != state:
                    yield Change(name, values_of(form), installs=not state[name], is_stage=True)
            if state[name]:
                yield Change(name, {name: False}, is_stage=True)

    def crowded_models(self, state: Values) -> list[ListedModel]:
        """List the models whose reserve leaves so little room that they compact all the time."""
        return [each for each in self.models.listed if is_crowded(state, each)]

    def repairs(self, search: Search, now: Values) -> tuple[list[Change], Objection | None]:
        """List what must change whatever it saves, and give the harm for which DP must go."""
        changes, harm = [], None
        if crowded := self.crowded_models(now):
            usual = {each.key: DEFAULT_RESERVE for each in crowded}
            changes.append(Change(RESERVE, _with_reserves(now, usual)))
        if now["policy"] in ("dp", "dp+pi"):
            harm = _harm_by_dp(search, now, after(now, *changes))
        if harm:
            changes.append(Change(DP, {"policy": "pi"}))
        elif policy := _WITH_COMPACTION.get(now["policy"]):
            changes.append(Change(COMPACTION_ON, {"policy": policy}))
        return changes, harm


def _harm_by_dp(search: Search, now: Values, repaired: Values) -> Objection | None:
    """Look for harm today, and at the size that would be advised without DP."""
    if harm := objections.harm(search.trials, now):
        return harm
    states = [with_pi := repaired | {"policy": "dp+pi"}]
    if size := search.choose_size(repaired | {"policy": "pi"}).advised:
        states += [at_size(with_pi, round(size * each)) for each in (1.0, *NEARBY_FACTORS)]
    search.trials.run(states)
    return next(filter(None, (objections.harm(search.trials, each) for each in states)), None)
