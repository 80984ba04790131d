"""The settings that `tune` starts from, measures and tries."""

from collections.abc import Mapping
from itertools import product
from statistics import median

from msgspec import Struct

from siftkit.compaction.replay import summary_size
from siftkit.history.job import Case, Job
from siftkit.reports.caveats import Caveats, caveats
from siftkit.reports.report import add_to
from siftkit.reports.saving import Saving
from siftkit.reports.savings import tools_that_lose
from siftkit.reports.sift_savings import sift_savings
from siftkit.session.entries import listed, mapping
from siftkit.session.jsontext import Json, dumps
from siftkit.settings.model import Settings, Values
from siftkit.settings.table import parse_values

_RESERVE_SHARES = (0.04, 0.12, 0.16, 0.24, 0.32, 0.4, 0.5, 0.6, 0.7, 0.8)
_KEEP_TOKENS = (10_000, 20_000, 30_000, 40_000)
_CHECK_THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
_FORCE_THRESHOLDS = (0.75, 0.9)
_KEEP_RATIOS = (0.06, 0.12, 0.25)
_HORIZONS = (4, 8, 16)
_ROOM_TO_WORK = 10_000  # between what a compaction keeps and the next threshold
_MEASURABLE = ("dp_p_input", "dp_p_cache", "dp_p_out", "dp_v", "dp_s")


def current_values(pi_settings: Json, environ: Mapping[str, str]) -> Values:
    """What Pi runs with now, as far as its settings and the variables show."""
    compaction = mapping(pi_settings.get("compaction"))
    installed = dumps([listed(pi_settings.get(key)) for key in ("packages", "extensions")])
    names = {"reserveTokens": "reserve_tokens", "keepRecentTokens": "keep_recent_tokens"}
    values = parse_values(
        {names[key]: compaction[key] for key in names if key in compaction},
        where="Pi's settings.json: ",
    )
    pi_compacts = compaction.get("enabled") is not False
    has_dp = b"better-compact" in installed or (
        not pi_compacts and any(name.startswith("DP_") for name in environ)
    )
    return values | {
        "policy": "dp" if has_dp else "pi" if pi_compacts else "none",
        "sift": b"pi-sift" in installed or any(name.startswith("SIFT_") for name in environ),
        "slim": b"-slim" in installed,
    }


class Profile(Struct):
    """What one session says about good settings."""

    caveats: Caveats
    tools: dict[str, Saving]
    prompt_tokens: float = 0.0
    window: int | None = None
    measured: tuple[float, ...] = ()  # in the order of _MEASURABLE


class ProfileJob(Job[Profile], frozen=True):
    slim: bool
    result = Profile

    def needs_sift(self, settings: Settings) -> bool:
        return True

    def run(self, case: Case) -> Profile:
        ledger = case.simulation.ledger
        profile = Profile(caveats(case, slim=self.slim), sift_savings(case, "tool", excluded=()))
        summary = summary_size(ledger, case.settings.summary_tokens)
        profile.caveats.summary = summary.output, summary.source
        if ledger.requests:
            last = len(ledger.requests) - 1
            profile.prompt_tokens, profile.window = (
                float(ledger.prompt.sum()),
                int(ledger.window.min()),
            )
            buckets = ((1e6, 0, 0), (0, 1e6, 0), (0, 0, 1e6))
            rates = [
                round(float(ledger.price(last, plain, output, read, 0, 0)), 4)
                for plain, read, output in buckets
            ]
            prefix = round(max(ledger.steps[ledger.requests[0]].overhead or 0.0, 0.0), -2)
            profile.measured = (*rates, prefix, summary.output)
        return profile


def _measured(profiles: list[Profile]) -> Values:
    """The prices of the session with the most at stake, and the usual V and S."""
    priced = [each for each in profiles if each.measured and each.measured[0]]
    if not priced:
        return {}
    rates = max(priced, key=lambda each: each.prompt_tokens * each.measured[0]).measured[:3]
    sizes = [round(median(each.measured[index] for each in priced)) for index in (3, 4)]
    return dict(zip(_MEASURABLE, (*rates, *sizes), strict=True))


def candidates(current: Settings, profiles: list[Profile], window: int) -> list[Values]:
    """Each is a change to the current settings. The first changes nothing.

    Pi has one reserve for all models, so `window` is the smallest in the history.
    """
    reserves = {
        Settings().reserve_tokens,
        *(int(round(window * share, -3)) for share in _RESERVE_SHARES),
    }
    policies: list[Values] = [{}, {"policy": "none"}]
    policies += [
        {"policy": "pi", "reserve_tokens": reserve, "keep_recent_tokens": keep}
        for reserve, keep in product(sorted(reserves), _KEEP_TOKENS)
        if reserve + keep + _ROOM_TO_WORK < window
    ]
    as_now = {name: getattr(current, name) for name in _MEASURABLE}
    grid = product(
        (as_now, _measured(profiles) or as_now),
        _CHECK_THRESHOLDS,
        _FORCE_THRESHOLDS,
        _KEEP_RATIOS,
        _HORIZONS,
    )
    policies += [
        {
            "policy": "dp",
            "dp_check_threshold": check,
            "dp_force_threshold": force,
            "dp_min_keep_ratio": keep,
            "dp_baseline_e": horizon,
            "dp_e_fixed": 0,
        }
        | prices
        for prices, check, force, keep, horizon in grid
        if check < force
    ]
    tools: dict[str, Saving] = {}
    for profile in profiles:
        for name, saving in profile.tools.items():
            add_to(tools.setdefault(name, Saving()), saving)
    excluded = tuple(sorted(tools_that_lose(list(tools.items()))))
    sifts: list[Values] = [{}, {"sift": False}, {"sift": True, "sift_excluded_tools": excluded}]
    changes = (
        {name: value for name, value in (policy | sift).items() if getattr(current, name) != value}
        for sift, policy in product(sifts, policies)
    )
    return list({tuple(sorted(change.items())): change for change in changes}.values())
