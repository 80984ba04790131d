"""This table gives the name, parser and help of every setting that is no stage's."""

import re
from collections.abc import Iterable, Mapping

from msgspec import Struct

from siftkit.engine.compaction.parameters import ByModel, Parameters
from siftkit.engine.compaction.policy import AUTO, policies
from siftkit.engine.ledger.bill import GivenPrice
from siftkit.engine.ledger.cache_rules import LONG, SHORT
from siftkit.engine.ledger.catalogue import model_key
from siftkit.engine.ledger.prices import RATE_NAMES
from siftkit.engine.ledger.windows import LISTED, TODAY
from siftkit.errors import SettingError
from siftkit.settings import values as parse
from siftkit.settings.model import Values


class Setting(Struct, frozen=True):
    """A setting is at once a command-line option, a TOML key and an API keyword."""

    name: str
    parser: parse.Parser
    metavar: str
    help: str
    aliases: tuple[str, ...] = ()
    default: object = None  # of a stage's option; `Settings` has the others'

    @property
    def option(self) -> str:
        return "--" + self.name.replace("_", "-")

    def parse(self, value: object, called: str) -> object:
        try:
            return self.parser(value)
        except ValueError as error:
            raise SettingError(f"{called} {error}") from None


def option(parser: parse.Parser, metavar: str, help: str, *aliases: str) -> Setting:
    """Make a setting to annotate a stage's field with. The field gives the name and default."""
    return Setting("", parser, metavar, help, aliases)


def as_typed(value: object) -> list[str]:
    """Write a value as its option takes it, with one text for each time that it is given."""
    if not isinstance(value, tuple):
        return [str(value).removesuffix(".0")]
    if all(isinstance(each, str) for each in value):
        return [",".join(value)]
    return [
        _price_text(each) if isinstance(each, GivenPrice) else "{}={}".format(*each)
        for each in value
    ]


def _price_text(price: GivenPrice) -> str:
    given = (name for name in RATE_NAMES if name not in price.missing)
    rates = ",".join(f"{name}={as_typed(getattr(price.rates, name))[0]}" for name in given)
    return f"{price.model}:{rates}" if price.model else rates


def _prices(value: object) -> tuple[GivenPrice, ...]:
    """Parse rates, or MODEL:RATES, or several of those, or a table of rates by model."""
    items: list[tuple[str, object]] = []
    for each in value if isinstance(value, list | tuple) else [value]:
        if (
            isinstance(each, dict)
            and each
            and all(isinstance(v, dict | str) for v in each.values())
        ):
            by_model = all("=" in str(rates) or isinstance(rates, dict) for rates in each.values())
            items += each.items() if by_model else [("", each)]
        elif isinstance(each, str):
            model, _, rates = each.rpartition(":")
            items.append((model.strip(), rates))
        else:
            items.append(("", each))
    if len(items) > 1 and all(not model and str(rates).count("=") == 1 for model, rates in items):
        items = [("", [rates for _, rates in items])]  # one list of rates
    prices = {model.lower(): parse.price(rates, model) for model, rates in items}
    if len(prices) < len(items):
        raise ValueError("is given twice for one model")
    return tuple(prices.values())


def _window(value: object) -> int | str:
    word = str(value).strip().lower()
    return word if word in (LISTED, TODAY) else parse.whole(1)(value)


def _by_model(value: object) -> ByModel:
    sizes = parse.pairs(value).items()
    return tuple(sorted((model_key(model), parse.whole()(size)) for model, size in sizes))


def _force_threshold(value: object) -> float:
    """Parse a share, or a number a little above 1, which means never."""
    return float(value) if re.fullmatch(r"1\.\d+|2(\.0)?", str(value)) else parse.share(value)  # type: ignore[arg-type]


_SHARE, _AMOUNT = parse.share, parse.number()

WINDOW = Setting(
    "window",
    _window,
    "TOKENS",
    "Context window; 'listed' for the catalogue's unless a prompt was larger, or 'today' for just"
    " what is listed. By default, inferred from each session.",
)
PRICE = Setting(
    "price",
    _prices,
    "[MODEL:]RATES",
    f"Reprice all models, or those whose provider/id holds MODEL: {parse.PRICE_EXAMPLE}."
    " Unused rates can be left out. With $ after it, MODEL is the whole name.",
)
TOKENIZER = Setting(
    "tokenizer", parse.text, "NAME", "Count with this tiktoken encoding, e.g. o200k_base."
)
LEDGER = (WINDOW, PRICE, TOKENIZER)
RETENTION = Setting(
    "cache_retention",
    parse.one_of(SHORT, LONG),
    "short|long",
    "As if PI_CACHE_RETENTION had been this. By default, as recorded.",
)
_POLICIES = sorted([AUTO, *policies()])
POLICY = Setting(
    "policy",
    parse.one_of(*_POLICIES),
    "|".join(_POLICIES),
    "When to compact. With auto, as each session's own agent does under today's settings.",
)
COMPACTION = (
    Setting(
        "compact_at",
        parse.whole(1),
        "TOKENS",
        "Compact at this size, unless the model's window makes the agent do so sooner.",
    ),
    Setting("reserve_tokens", parse.whole(), "TOKENS", "Pi compacts this far below the window."),
    Setting(
        "keep_recent_tokens",
        parse.whole(),
        "TOKENS",
        "What Pi keeps; the least that optimal keeps.",
    ),
    Setting("model_reserve_tokens", _by_model, "NAME=TOKENS", "The reserve of one provider/id."),
    Setting(
        "model_keep_recent_tokens", _by_model, "NAME=TOKENS", "What Pi keeps on one provider/id."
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
    "Most compactions in a session, for tune and optimal (by default as many as dp or pi make).",
)
DP = (
    Setting("dp_check_threshold", _SHARE, "SHARE", "Context use above which DP evaluates."),
    Setting(
        "dp_force_threshold",
        _force_threshold,
        "SHARE",
        "Context use from which DP compacts regardless.",
    ),
    Setting("dp_min_keep_ratio", _SHARE, "SHARE", "Least share of cut points to keep."),
    Setting("dp_p_input", parse.dollars, "DOLLARS", "The formula's price of uncached input."),
    Setting("dp_p_cache", parse.dollars, "DOLLARS", "The formula's price of a cache read."),
    Setting("dp_p_out", parse.dollars, "DOLLARS", "The formula's price of output."),
    Setting("dp_v", _AMOUNT, "TOKENS", "The formula's fixed prefix."),
    Setting("dp_s", _AMOUNT, "TOKENS", "The formula's summary size."),
    Setting("dp_l", _AMOUNT, "N", "Requests per user turn; 0 measures it."),
    Setting("dp_baseline_e", _AMOUNT, "N", "Baseline for the user turns still to come."),
    Setting("dp_e_fixed", _AMOUNT, "N", "User turns still to come; 0 estimates it."),
    Setting("dp_r", _SHARE, "SHARE", "Share of information that a summary keeps."),
    Setting("dp_beta", _AMOUNT, "WEIGHT", "Weight of lost information."),
    Setting("dp_quality_penalty", _AMOUNT, "WEIGHT", "Weight of long-context decay."),
)
POLICY_SETTINGS = (*COMPACTION, MAX_COMPACTIONS, *DP)
# These parameters of a policy have no option, as only an agent's own settings give them.
FROM_AGENTS_ONLY = sorted(
    set(Parameters.__struct_fields__) - {each.name for each in (POLICY, *POLICY_SETTINGS)}
)


def parse_values(raw: Mapping[str, object], known: Iterable[Setting], where: str = "") -> Values:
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
    """Lay the extensions' variables over a file's settings. An empty one counts as unset."""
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
