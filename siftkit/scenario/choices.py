"""This chooses a scenario from the options, variables, configuration and agents' settings."""

from collections.abc import Iterable

from msgspec import Struct

from siftkit.engine.compaction.policy import AUTO, policies, policy_of
from siftkit.engine.policies.baselines import RecordedPolicy
from siftkit.engine.policies.dp import DynamicPolicy
from siftkit.errors import SettingError
from siftkit.session.names import PI
from siftkit.settings import table
from siftkit.settings.model import Settings, Values, check_fit
from siftkit.settings.table import Setting
from siftkit.stages.stage import Stage, options_of, registered, switch_of

# Beside the settings, values may hold stages that have no switch, and the labels of those that
# have already run, in their order.
STAGES, RAN = "stages", "ran"
FROM_PI = "from_pi"  # and the sizes that came from Pi's settings
AGENT, TODAY = "agent", "today"  # and the session's agent, with how that compacts today
OUTSIDE_PI = "outside_pi"  # defaults may hold others for the sessions of any other agent
DEFAULT_COMPRESSOR = "sift"  # for the reports that judge one stage on tool results
ALL_THREE: Values = {
    DEFAULT_COMPRESSOR: True,
    "slim": True,
    "policy": DynamicPolicy.name,
    OUTSIDE_PI: {"slim": False, "policy": RecordedPolicy.name},
}
DP_OR_OWN_POLICY: Values = {"policy": DynamicPolicy.name, OUTSIDE_PI: {"policy": AUTO}}
_OF_SETTINGS = frozenset(Settings.__struct_fields__)


def switches() -> tuple[Setting, ...]:
    return tuple(map(switch_of, registered().values()))


def stage_options() -> tuple[Setting, ...]:
    return tuple(each for stage in registered().values() for each in options_of(stage))


def all_settings() -> tuple[Setting, ...]:
    general = table.POLICY, table.RETENTION, *table.LEDGER
    return *switches(), *general, *stage_options(), *table.POLICY_SETTINGS


def switched_off() -> Values:
    return dict.fromkeys(registered(), False) | {
        "policy": RecordedPolicy.name,
        "cache_retention": None,
    }


class Scenario(Struct, frozen=True):
    """A scenario is one way that a session could have run: stages, a policy and cache rules."""

    settings: Settings
    stages: tuple[Stage, ...]
    values: Values  # with the options of the stages that are off

    @classmethod
    def of(cls, values: Values) -> "Scenario":
        chosen = _with_todays_policy(values)
        settings = Settings(**{name: chosen[name] for name in chosen.keys() & _OF_SETTINGS})
        stages: list[Stage] = []
        if any(value is True for value in values.values()):  # else no stage need be imported
            stages = [stage_from(values, name) for name in registered() if values.get(name)]
        stages += values.get(STAGES, ())
        ran = values.get(RAN, ())
        stages.sort(key=lambda each: (each.phase, [*ran, each.label].index(each.label)))
        if len({each.label for each in stages}) < len(stages):
            raise SettingError("two stages have one name; give one of them another")
        return cls(settings, tuple(stages), values)

    @property
    def agent(self) -> str:
        """Name the agent for whose sessions it was chosen."""
        return str(self.values.get(AGENT, PI))

    def but(self, values: Values) -> "Scenario":
        return Scenario.of(self.values | values)

    def only(
        self, stages: Iterable[Stage] = (), policy: bool = False, retention: bool = False
    ) -> "Scenario":
        """Keep just these stages, with the recorded compactions and cache unless asked."""
        kept = {"policy": policy, "cache_retention": retention}
        off = {name: value for name, value in switched_off().items() if not kept.get(name)}
        return self.but(off | {STAGES: tuple(stages)})

    def stage(self, name: str) -> Stage | None:
        return next((each for each in self.stages if each.name == name), None)


def _with_todays_policy(values: Values) -> Values:
    """Replace `auto` with a policy's name, and give an agent's own policy its sizes of today."""
    policy = values.get("policy", RecordedPolicy.name)
    own = policy_of(values.get(AGENT, PI)).name
    today: Values = values.get(TODAY, {})
    if policy == AUTO:  # a size turns compaction on, even if it is off today
        policy = own if values.get("compact_at") else today.get("policy", own)
        values = {name: value for name, value in values.items() if value is not None}
    sizes = today if policy in (own, RecordedPolicy.name) else {}
    if own != PI and policies()[policy].uses_hindsight:
        sizes = {"keep_recent_tokens": 0}  # held to Pi's tail, it would lose to the agent's rule
    return sizes | values | {"policy": policy}


def for_agent(values: Values, agent: str) -> Values:
    """Give the form that these built-in values take on an agent's sessions."""
    usual = {name: value for name, value in values.items() if name != OUTSIDE_PI}
    return usual if agent == PI else usual | values.get(OUTSIDE_PI, {})


def stage_from(values: Values, name: str) -> Stage:
    kind = registered()[name]
    return kind(**{field: values[field] for field in kind.__struct_fields__ if field in values})


def with_policy(values: Values) -> Values:
    """Choose the agent's own policy if a size to compact at is given, and no other is named."""
    return {"policy": AUTO} | values if values.get("compact_at") else values


class Choices(Struct, frozen=True):
    """This holds what the user asked for. `ambient` is the variables over the configuration."""

    options: Values = {}
    ambient: Values = {}
    pi: Values = {}  # the reserves and keeps in Pi's own settings
    today: dict[str, Values] = {}  # by agent: the policy that its settings give, with its sizes

    @property
    def given(self) -> Values:
        return self.ambient | self.options

    def resolve(self, defaults: Values, staged: Values | None = None, agent: str = PI) -> Scenario:
        """Choose the scenario. On a staged session, only options override what its stages did."""
        options, given = with_policy(self.options), self.given
        if options.get("compact_at") and options["policy"] != AUTO:
            _check_has_threshold(options["policy"])
        today = self.today.get(agent, {})
        own: Values = {AGENT: agent, TODAY: today}
        if agent == PI:  # whose sizes hold under its extensions' policies too
            own |= self._of_pi() | {TODAY: {"policy": today.get("policy", PI)}}
        values = for_agent(defaults, agent) | own | with_policy(for_agent(self.ambient, agent))
        if staged is not None:
            values |= switched_off() | staged
            options = options | {STAGES: staged.get(STAGES, ()) + options.get(STAGES, ())}
        scenario = Scenario.of(values | options)
        check_fit(scenario.settings, named=set(given))
        return scenario

    def _of_pi(self) -> Values:
        # A size that the user gives holds for every model.
        given = self.given
        sizes = {
            name: size for name, size in self.pi.items() if name.removeprefix("model_") not in given
        }
        usual = [("", self.pi["reserve_tokens"])] if "reserve_tokens" in self.pi else []
        reserves = *usual, *self.pi.get("model_reserve_tokens", ())
        return sizes | {FROM_PI: sizes, "pi_reserves": reserves}


def _check_has_threshold(policy: str) -> None:
    if not policies()[policy].uses_threshold:
        raise SettingError(
            f"--compact-at sets a threshold, which --policy {policy} does not have; give --policy"
            " auto, pi or dp+pi"
        )
