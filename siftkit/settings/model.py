"""These are the settings of a scenario, apart from its stages."""

from typing import Any

from siftkit.engine.compaction.parameters import ByModel, Parameters
from siftkit.engine.compaction.policy import Policy, policies
from siftkit.engine.ledger.bill import GivenPrice
from siftkit.errors import SettingError

Values = dict[str, Any]
SIZES_BELOW_THE_WINDOW = ("reserve_tokens", "keep_recent_tokens", "summary_tokens")


class Settings(Parameters, frozen=True, kw_only=True):
    """Settings hold the policy, the cache rules and the prices. The defaults are the recording."""

    cache_retention: str | None = None
    window: int | str | None = None
    price: tuple[GivenPrice, ...] = ()
    tokenizer: str | None = None
    pi_reserves: ByModel = ()  # in the user's own Pi settings, which are evidence for the window

    @property
    def policy_class(self) -> type[Policy]:
        """Return the policy that `policy` names, to ask it what it does."""
        return policies()[self.policy]

    @property
    def policy_title(self) -> str:
        """Name the policy in a sentence, with the size at which it was told to compact."""
        policy = self.policy_class
        has_size = self.compact_at and policy.uses_threshold
        return f"{policy.title} at {self.compact_at:,} tokens" if has_size else policy.title


def check_fit(settings: Settings, named: set[str], window: int | None = None) -> None:
    """Refuse sizes that the window cannot hold. A default counts only where it is used."""
    window = settings.window if isinstance(settings.window, int) else window
    used = {"reserve_tokens"} if settings.policy_class.uses_threshold else set()
    for name in SIZES_BELOW_THE_WINDOW:
        value = getattr(settings, name)
        if window and value is not None and value >= window and name in named | used:
            option = "--" + name.replace("_", "-")
            raise SettingError(
                f"{option} ({value:,}) must be below the window ({window:,}); lower it or raise"
                " --window"
            )
    is_asked_for = not named.isdisjoint(("compact_at", "keep_recent_tokens"))
    if is_asked_for and settings.compact_at and settings.compact_at <= settings.keep_recent_tokens:
        raise SettingError(
            f"--compact-at ({settings.compact_at:,}) must be above --keep-recent-tokens"
            f" ({settings.keep_recent_tokens:,}), or every request would compact"
        )
