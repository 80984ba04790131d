"""Named scenarios, and how one fares in a session."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from siftkit.compaction.branch import Branch
from siftkit.compaction.policies import on_active_branch
from siftkit.compaction.replay import kept_estimate
from siftkit.errors import SettingError
from siftkit.history.job import Case
from siftkit.ledger.cost import Outcome
from siftkit.settings.model import ALL_THREE, AS_RECORDED, Settings, Values, check_fit

BUILT_IN: dict[str, Values] = {
    "recorded": {},
    "none": {"policy": "none"},
    "pi": {"policy": "pi"},
    "dp": {"policy": "dp"},
    "mask": {"mask": True},
    "sift": {"sift": True},
    "slim": {"slim": True},
    "all": ALL_THREE,
}


def choose(names: Iterable[str], own: dict[str, Values]) -> dict[str, Values]:
    if taken := sorted(own.keys() & BUILT_IN.keys()):
        raise SettingError(f"the scenario name {taken[0]!r} is built in; give yours another")
    known = BUILT_IN | own
    for name in names:
        if name not in known:
            raise SettingError(f"--scenario {name!r} is unknown; choose from {', '.join(known)}")
    return {name: known[name] for name in names} or known


def settings_of(scenario: Values, base: Settings) -> Settings:
    settings = replace(base, **AS_RECORDED | scenario)
    check_fit(settings, set(scenario))
    return settings


class Score(Struct, array_like=True, gc=False):
    cost: float
    compactions: int
    overflows: int
    least_kept: int | None  # Pi's estimate of the smallest tail


def score(case: Case, branch: Branch, outcome: Outcome) -> Score:
    tails = [
        kept_estimate(branch, each)
        for each in on_active_branch(outcome)
        if case.counted[each.billed_to]
    ]
    return Score(
        case.total(outcome.costs),
        sum(case.counted[each.billed_to] for each in outcome.compactions),
        int(case.mask[outcome.timeline.rows.step[outcome.overflows]].sum()),
        min(tails, default=None),
    )


def combined(scores: list[Score]) -> Score:
    tails = [each.least_kept for each in scores if each.least_kept is not None]
    return Score(
        sum(each.cost for each in scores),
        sum(each.compactions for each in scores),
        sum(each.overflows for each in scores),
        min(tails, default=None),
    )
