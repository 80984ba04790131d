"""Every setting once: its name, its variable, its parser and its help."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from siftkit.compaction.parameters import POLICIES
from siftkit.errors import SettingError
from siftkit.settings import values as parse
from siftkit.settings.model import Values


class Setting(Struct, frozen=True):
    name: str
    parser: parse.Parser
    metavar: str
    help: str
    aliases: tuple[str, ...] = ()

    @property
    def option(self) -> str:
        return "--" + self.name.replace("_", "-")

    def parse(self, value: object, called: str) -> object:
        try:
            return self.parser(value)
        except ValueError as error:
            raise SettingError(f"{called} {error}") from None


_SHARE = parse.number(most=1)
_AMOUNT = parse.number()

LEDGER = (
    Setting("window", parse.whole(1), "TOKENS", "Context window. By default, the model's own."),
    Setting("price", parse.price, "RATES", f"Reprice everything: {parse.PRICE_EXAMPLE}."),
    Setting("tokenizer", parse.text, "NAME", "Count with this tiktoken encoding, e.g. o200k_base."),
)
SIFT = (
    Setting("sift_min_length", parse.number(1), "BYTES", "Smallest result that sift is offered."),
    Setting(
        "sift_excluded_tools",
        parse.names,
        "TOOLS",
        "Tools that sift leaves alone.",
        ("sift_exclude",),
    ),
)
SLIM = (
    Setting("sections", parse.names, "NAMES", "Prompt sections or tools to drop.", ("section",)),
)
MASK = (
    Setting("mask_keep", parse.whole(), "N", "Recent tool results that masking keeps."),
    Setting(
        "mask_trigger",
        parse.whole(),
        "TOKENS",
        "Mask above this size. By default, half the window.",
    ),
    Setting("mask_min_free", parse.whole(), "TOKENS", "Mask only if it frees this much."),
    Setting("mask_exempt", parse.names, "TOOLS", "Tools whose results are never masked."),
    Setting("mask_when_cold", parse.switch, "", "Mask only when the cache is cold anyway."),
)
POLICY = Setting("policy", parse.one_of(*POLICIES), "|".join(POLICIES), "When to compact.")
COMPACTION = (
    Setting("reserve_tokens", parse.whole(), "TOKENS", "Pi compacts this far below the window."),
    Setting(
        "keep_recent_tokens",
        parse.whole(),
        "TOKENS",
        "What Pi keeps; the least that optimal keeps.",
    ),
    Setting(
        "summary_tokens",
        parse.whole(1),
        "TOKENS",
        "Summary size. By default, the session's own, else 2800.",
    ),
    Setting("cut_at", parse.one_of("any", "user"), "any|user", "Where dp and optimal may cut."),
)
MAX_COMPACTIONS = Setting(
    "max_compactions",
    parse.whole(),
    "N",
    "Most compactions in a session, for optimal and tune. By default, as many as dp or pi make.",
)
DP = (
    Setting("dp_check_threshold", _AMOUNT, "SHARE", "Context use above which DP evaluates."),
    Setting(
        "dp_force_threshold", _AMOUNT, "SHARE", "Context use from which DP compacts regardless."
    ),
    Setting("dp_min_keep_ratio", _SHARE, "SHARE", "Least share of cut points to keep."),
    Setting("dp_p_input", _AMOUNT, "DOLLARS", "The formula's price of uncached input."),
    Setting("dp_p_cache", _AMOUNT, "DOLLARS", "The formula's price of a cache read."),
    Setting("dp_p_out", _AMOUNT, "DOLLARS", "The formula's price of output."),
    Setting("dp_v", _AMOUNT, "TOKENS", "The formula's fixed prefix."),
    Setting("dp_s", _AMOUNT, "TOKENS", "The formula's summary size."),
    Setting("dp_l", _AMOUNT, "N", "Requests per user turn; 0 measures it."),
    Setting("dp_baseline_e", _AMOUNT, "N", "Baseline for the user turns still to come."),
    Setting("dp_e_fixed", _AMOUNT, "N", "User turns still to come; 0 estimates it."),
    Setting("dp_r", _SHARE, "SHARE", "Share of information that a summary keeps."),
    Setting("dp_beta", _AMOUNT, "WEIGHT", "Weight of lost information."),
    Setting("dp_quality_penalty", _AMOUNT, "WEIGHT", "Weight of long-context decay."),
)
STAGE_SWITCHES = (
    Setting("sift", parse.switch, "", "Compress tool results as pi-sift would.", ("sift_enabled",)),
    Setting("slim", parse.switch, "", "Drop the docs section as pi-docs-slim would."),
    Setting("mask", parse.switch, "", "Replace old tool results by a placeholder."),
)
ALL = (*STAGE_SWITCHES, POLICY, *LEDGER, *SIFT, *SLIM, *MASK, *COMPACTION, MAX_COMPACTIONS, *DP)


def parse_values(
    raw: Mapping[str, object], known: Iterable[Setting] = ALL, where: str = ""
) -> Values:
    """Check a table of settings. Keys may have hyphens or underscores, in either case."""
    by_name = {name: setting for setting in known for name in (setting.name, *setting.aliases)}
    parsed = {}
    for key, value in raw.items():
        setting = by_name.get(key.lower().replace("-", "_"))
        if setting is None:
            raise SettingError(f"{where}unknown setting {key!r}{_suggestion(key, by_name)}")
        if setting.name in parsed:
            raise SettingError(f"{where}{key} is set twice, in two spellings; remove one")
        parsed[setting.name] = setting.parse(value, where + key)
    return parsed


def _suggestion(key: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    near = get_close_matches(key.lower().replace("-", "_"), list(known), n=1)
    return f"; did you mean {near[0].replace('_', '-')!r}?" if near else ""


def with_variables(configured: Values, environ: Mapping[str, str]) -> Values:
    """The extensions' variables over a file's settings. An empty variable counts as unset."""
    found = dict(configured)
    given = {name: text for name, text in environ.items() if text.strip()}
    for setting in DP:
        if (variable := setting.name.upper()) in given:
            found[setting.name] = setting.parse(given[variable], variable)
    if any(name.startswith("SIFT_") for name in given):
        from siftkit.sift import settings as sift  # which, like the extension, refuses nothing

        if "SIFT_ENABLED" in given:
            if not sift.parse_enabled(given["SIFT_ENABLED"]):
                found["sift"] = False
            elif not found.get("sift"):  # it allows sift, but does not add it to a command
                found.pop("sift", None)
        if "SIFT_MIN_LENGTH" in given:
            length = sift.parse_min_length(given["SIFT_MIN_LENGTH"])
            found["sift_min_length"] = min(max(length, 1.0), parse.LARGEST)
        if "SIFT_EXCLUDED_TOOLS" in given:
            excluded = sift.parse_excluded(given["SIFT_EXCLUDED_TOOLS"])
            found["sift_excluded_tools"] = parse.names(excluded)
    return found
