"""This chooses a scenario from the options, the variables, the configuration and Pi's settings."""

from collections.abc import Iterable

from msgspec import Struct

from siftkit.engine.compaction.policy import policies
from siftkit.engine.policies.baselines import RecordedPolicy
from siftkit.engine.policies.dp import DynamicPolicy
from siftkit.engine.policies.pi import PiThreshold
from siftkit.errors import SettingError
from siftkit.settings import table
from siftkit.settings.model import Settings, Values, check_fit
from siftkit.settings.table import Setting
from siftkit.stages.stage import Stage, options_of, registered, switch_of

ALL_THREE: Values = {"sift": True, "slim": True, "policy": DynamicPolicy.name}
# Beside the settings, values may hold stages that have no switch, and the labels of those that
# have already run, in their order.
STAGES, RAN = "stages", "ran"
FROM_PI = "from_pi"  # and the sizes that came from Pi's settings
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
        settings = Settings(**{name: values[name] for name in values.keys() & _OF_SETTINGS})
        stages: list[Stage] = []
        if any(value is True for value in values.values()):  # else no stage need be imported
            stages = [stage_from(values, name) for name in registered() if values.get(name)]
        stages += values.get(STAGES, ())
        ran = values.get(RAN, ())
        stages.sort(key=lambda each: (each.phase, [*ran, each.label].index(each.label)))
        if len({each.label for each in stages}) < len(stages):
            raise SettingError("two stages have one name; give one of them another")
        return cls(settings, tuple(stages), values)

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


def stage_from(values: Values, name: str) -> Stage:
    kind = registered()[name]
    return kind(**{field: values[field] for field in kind.__struct_fields__ if field in values})


def with_policy(values: Values) -> Values:
    """Choose Pi's policy if a size to compact at is given, and no other policy is named."""
    return {"policy": PiThreshold.name} | values if values.get("compact_at") else values


class Choices(Struct, frozen=True):
    """This holds what the user asked for. `ambient` is the variables over the configuration."""

    options: Values = {}
    ambient: Values = {}
    pi: Values = {}  # the reserves and keeps in Pi's own settings

    @property
    def given(self) -> Values:
        return self.ambient | self.options

    def resolve(self, defaults: Values, staged: Values | None = None) -> Scenario:
        """Choose the scenario. On a staged session, only options override what its stages did."""
        options, given = with_policy(self.options), self.given
        if options.get("compact_at") and not policies()[options["policy"]].uses_threshold:
            fitting = sorted(
                (name for name, each in policies().items() if each.uses_threshold), key=len
            )
            raise SettingError(
                f"--compact-at is Pi's threshold, which --policy {options['policy']} does not"
                f" have; give --policy {' or '.join(fitting)}"
            )
        # A size that the user gives holds for every model.
        pi = {
            name: size for name, size in self.pi.items() if name.removeprefix("model_") not in given
        }
        values = defaults | pi | {FROM_PI: pi} | with_policy(self.ambient)
        if staged is not None:
            values |= switched_off() | staged
            options = options | {STAGES: staged.get(STAGES, ()) + options.get(STAGES, ())}
        scenario = Scenario.of({"pi_reserves": self._pi_reserves()} | values | options)
        check_fit(scenario.settings, named=set(given))
        return scenario

    def _pi_reserves(self) -> tuple[tuple[str, int], ...]:
        usual = [("", self.pi["reserve_tokens"])] if "reserve_tokens" in self.pi else []
        return *usual, *self.pi.get("model_reserve_tokens", ())
