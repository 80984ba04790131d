"""These are the budgets of `siftkit check`."""

from functools import partial

from msgspec import Struct

from siftkit.settings import values as parse
from siftkit.settings.table import Setting


class Budgets(Struct, frozen=True, kw_only=True):
    """This holds the limits that `check` enforces."""

    max_cost: float | None = None
    max_total_cost: float | None = None
    max_context_percent: float | None = None
    max_compactions: int | None = None
    min_cache_hit_percent: float | None = None
    max_cache_miss_cost: float | None = None
    max_tool_result_tokens: int | None = None
    max_section_tokens: dict[str, int] = {}
    min_savings_percent: float | None = None
    max_risky_edits: int | None = None
    no_overflow: bool = False
    no_back_to_back_compactions: bool = False
    no_damaged_lines: bool = False
    scenario: str | None = None
    baseline: str | None = None
    tolerance: float = 5.0


def _section_limits(value: object) -> dict[str, int]:
    return {name: parse.whole()(limit) for name, limit in parse.pairs(value).items()}


BUDGETS = (
    Setting("max_cost", parse.dollars, "DOLLARS", "Most that one session may cost."),
    Setting(
        "max_total_cost", parse.dollars, "DOLLARS", "Most that all sessions may cost together."
    ),
    Setting(
        "max_context_percent",
        partial(parse.high_percent, most=1000),
        "PERCENT",
        "Largest prompt, against the window.",
    ),
    Setting("max_compactions", parse.whole(), "N", "Most compactions in a session."),
    Setting(
        "min_cache_hit_percent",
        parse.high_percent,
        "PERCENT",
        "Least share of prompts read from the cache.",
    ),
    Setting(
        "max_cache_miss_cost", parse.dollars, "DOLLARS", "Most lost to cache misses in a session."
    ),
    Setting("max_tool_result_tokens", parse.whole(), "TOKENS", "Largest tool result."),
    Setting(
        "max_section_tokens",
        _section_limits,
        "NAME=TOKENS",
        "Largest size of a prompt section; docs=0 keeps the docs out.",
    ),
    Setting(
        "min_savings_percent",
        partial(parse.percent, least=-1000, most=100),
        "PERCENT",
        "Least that the scenario saves, at the cautious end.",
    ),
    Setting(
        "max_risky_edits",
        parse.whole(),
        "N",
        "Most edits that depend on text that sift would remove.",
    ),
    Setting("no_overflow", parse.switch, "", "No prompt may exceed the window."),
    Setting(
        "no_back_to_back_compactions",
        parse.switch,
        "",
        "At least two requests must lie between compactions.",
    ),
    Setting("no_damaged_lines", parse.switch, "", "No line may be damaged."),
    Setting(
        "scenario",
        parse.text,
        "NAME",
        "The scenario of --min-savings-percent, as compare names it. By default, the stages"
        " that ran, or all three extensions.",
    ),
    Setting("baseline", parse.text, "FILE", "Fail where a session is worse than in this baseline."),
    Setting(
        "tolerance",
        parse.percent,
        "PERCENT",
        "How much worse than the baseline is allowed. By default, 5.",
    ),
)
