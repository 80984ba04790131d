"""What a Pi user has set now, and what they can change."""

import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from siftkit.errors import SettingError
from siftkit.ledger.cache_rules import LONG, SHORT
from siftkit.scenario.choices import Choices, Scenario, stage_from
from siftkit.settings.model import Values
from siftkit.settings.pi_setup import PiSetup
from siftkit.stages.stage import registered, values_of

SIZE, DP, RETENTION, COMPACTION_ON = "compact-at", "dp", "cache-retention", "compaction-on"
DP_PACKAGE = "npm:pi-better-compact"
LEAST_SIZE = 100_000
_SIZES = tuple(1000 * size for size in (100, 110, 120, 130, 150, 200, 250, 300, 400, 600))
_WITH_COMPACTION = {"none": "pi", "dp": "dp+pi"}
_OTHER_WAY = {"pi": "dp+pi", "dp+pi": "pi"}


class Move(Struct, frozen=True):
    """One change that a user can make in one go."""

    lever: str
    values: Values
    installs: bool = False


def current_state(choices: Choices, setup: PiSetup, environ: Mapping[str, str]) -> Values:
    """The value of every lever: from Pi's settings, under the variables and the options."""
    has_dp = _is_installed(setup, DP_PACKAGE) or (
        not setup.compacts and any(name.startswith("DP_") for name in environ)
    )
    policy = ("dp+pi" if has_dp else "pi") if setup.compacts else "dp" if has_dp else "none"
    found: Values = {"policy": policy, "cache_retention": setup.retention}
    for name, kind in registered().items():
        has_variable = any(environ.get(each) for each in kind().variables())
        found[name] = has_variable or _is_installed(setup, kind.package, name)
    scenario = choices.resolve(found)
    settings = scenario.settings
    if settings.policy not in (*_WITH_COMPACTION, *_OTHER_WAY):
        raise SettingError(
            f"tune needs the policy that Pi runs now, which {settings.policy} cannot be; give"
            " --policy pi, dp+pi, dp or none"
        )
    state: Values = {"compact_at": settings.compact_at}
    state |= {"policy": settings.policy, "cache_retention": settings.cache_retention}
    for name, kind in registered().items():
        is_on = bool(kind.package and scenario.values.get(name))
        state |= values_of(stage_from(scenario.values, name)) | {name: is_on}
    return state


def _is_installed(setup: PiSetup, package: str, *other_names: str) -> bool:
    """By its name, whether it came from npm, from git or as a file."""
    names = {_stem(re.split("[/:]", package)[-1]), *other_names}
    parts = (part for each in setup.extensions for part in re.split(r"[/\\:@#]", each))
    return bool(package) and any(_stem(part) in names for part in parts)


def _stem(name: str) -> str:
    return re.sub(r"^pi-|\.(?:ts|js|git)$", "", name)


def turning_compaction_on(state: Values) -> Move | None:
    policy = _WITH_COMPACTION.get(state["policy"])
    return Move(COMPACTION_ON, {"policy": policy}) if policy else None


def size_moves(state: Values, least: int) -> list[Move]:
    sizes = sorted({least, *(size for size in _SIZES if size > least)})
    now = state["compact_at"] or float("inf")
    return [Move(SIZE, {"compact_at": size}) for size in sizes if size < now]


def dp_move(state: Values) -> Move:
    return Move(DP, {"policy": _OTHER_WAY[state["policy"]]}, installs=state["policy"] == "pi")


def other_moves(state: Values, losing_tools: tuple[str, ...]) -> Iterator[Move]:
    """Each extension in each form that it offers, or off; and the cache's retention."""
    for name in registered():
        for form in stage_from(state, name).candidates(losing_tools):
            if state | values_of(form) != state:
                yield Move(name, values_of(form), installs=not state[name])
        if state[name]:
            yield Move(name, {name: False})
    for retention in (LONG, SHORT):
        if retention != state["cache_retention"]:
            yield Move(RETENTION, {"cache_retention": retention})


def every_stage(own: Scenario) -> list[Scenario]:
    """Each stage that can be installed, alone and with no tool left out."""
    kinds = [kind for kind in registered().values() if kind.package]
    carried = tuple(each for each in own.stages if each.name not in registered())
    return [own.only((*carried, kind())) for kind in kinds]
