"""The settings of a scenario, its stages aside."""

from typing import Any

from siftkit.engine.compaction.parameters import ByModel, Parameters
from siftkit.engine.ledger.bill import GivenPrice
from siftkit.errors import SettingError

Values = dict[str, Any]
SIZES_BELOW_THE_WINDOW = ("reserve_tokens", "keep_recent_tokens", "summary_tokens")


class Settings(Parameters, frozen=True, kw_only=True):
    """The defaults change nothing: they are the session as recorded."""

    cache_retention: str | None = None
    window: int | str | None = None
    price: tuple[GivenPrice, ...] = ()
    tokenizer: str | None = None
    pi_reserves: ByModel = ()  # in the user's own Pi settings, which are evidence for the window


def check_fit(settings: Settings, named: set[str], window: int | None = None) -> None:
    """Refuse sizes that the window cannot hold. A default counts only where it is used."""
    window = settings.window if isinstance(settings.window, int) else window
    used = {"reserve_tokens"} if settings.policy in ("pi", "dp+pi") else set()
    for name in SIZES_BELOW_THE_WINDOW:
        value = getattr(settings, name)
        if window and value is not None and value >= window and name in named | used:
            option = "--" + name.replace("_", "-")
            raise SettingError(
                f"{option} ({value:,}) must be below the window ({window:,}); lower it or raise"
                " --window"
            )
    if settings.compact_at and settings.compact_at <= settings.keep_recent_tokens:
        raise SettingError(
            f"--compact-at ({settings.compact_at:,}) must be above --keep-recent-tokens"
            f" ({settings.keep_recent_tokens:,}), or every request would compact"
        )
