"""The settings of one scenario, and the layers that they are chosen from."""

from typing import Any

from msgspec import Struct

from siftkit.compaction.parameters import Parameters
from siftkit.errors import SettingError
from siftkit.ledger.trace import Tier
from siftkit.session.prompt import DOCS

Values = dict[str, Any]


class Settings(Parameters, frozen=True, kw_only=True):
    """The defaults change nothing: they are the session as recorded."""

    policy: str = "recorded"
    sift: bool = False
    sift_min_length: float = 200
    sift_excluded_tools: tuple[str, ...] = ()
    slim: bool = False
    sections: tuple[str, ...] = (DOCS,)
    mask: bool = False
    mask_keep: int = 10
    mask_trigger: int | None = None
    mask_min_free: int = 20_000
    mask_exempt: tuple[str, ...] = ()
    mask_when_cold: bool = False
    window: int | None = None
    price: Tier | None = None
    tokenizer: str | None = None


SWITCHES = ("sift", "slim", "mask", "policy")
AS_RECORDED: Values = {name: getattr(Settings(), name) for name in SWITCHES}
ALL_THREE: Values = {"sift": True, "slim": True, "policy": "dp"}


class Choices(Struct, frozen=True):
    """What the user asked for. `ambient` is the variables over the configuration file."""

    options: Values = {}
    ambient: Values = {}

    @property
    def given(self) -> Values:
        return self.ambient | self.options

    def resolve(self, defaults: Values, staged: Values | None = None) -> Settings:
        """On a staged session, only an option overrides what its stages did."""
        values = defaults | self.ambient
        if staged is not None:
            values |= AS_RECORDED | staged
        settings = Settings(**values | self.options)
        check_fit(settings, named={*self.ambient, *self.options})
        return settings


def check_fit(settings: Settings, named: set[str], window: int | None = None) -> None:
    """Refuse sizes that the window cannot hold. A default counts only where it is used."""
    window = settings.window or window
    used = {"reserve_tokens"} if settings.policy == "pi" else set()
    for name in ("reserve_tokens", "keep_recent_tokens", "summary_tokens"):
        value = getattr(settings, name)
        if window and value is not None and value >= window and name in named | used:
            option = "--" + name.replace("_", "-")
            raise SettingError(
                f"{option} ({value:,}) must be below the window ({window:,}); lower it or raise"
                " --window"
            )
