"""Tuned settings in the forms that a user pastes."""

import json
from shlex import join, quote

from siftkit.ledger.prices import RATE_NAMES
from siftkit.session.jsontext import Json
from siftkit.settings import table
from siftkit.settings.model import Settings

_DEFAULTS = Settings()


def _text(value: object) -> str:
    return ",".join(value) if isinstance(value, tuple) else str(value).removesuffix(".0")


def variables(settings: Settings) -> dict[str, str]:
    """Every variable that bears on the result, so that none left in the shell can spoil it."""
    names = [each.name for each in table.DP] if settings.policy == "dp" else []
    names += [each.name for each in table.SIFT] if settings.sift else []
    found = {name.upper(): _text(getattr(settings, name)) for name in names}
    return found | {"SIFT_ENABLED": str(int(settings.sift))}


def export_lines(settings: Settings) -> str:
    return "\n".join(f"export {name}={quote(value)}" for name, value in variables(settings).items())


def pi_fragment(settings: Settings) -> Json:
    sizes = {
        "reserveTokens": settings.reserve_tokens,
        "keepRecentTokens": settings.keep_recent_tokens,
    }
    return {"compaction": {"enabled": settings.policy == "pi", **sizes}}


def pi_fragment_text(settings: Settings) -> str:
    return json.dumps(pi_fragment(settings), indent=2)


def replay_options(settings: Settings, ambient: Settings = _DEFAULTS) -> list[str]:
    """With the variables exported, these make `siftkit replay` give the promised cost."""
    options = ["--policy", settings.policy]
    options += [f"--{name}" for name in ("sift", "slim") if getattr(settings, name)]
    options += [
        f"--no-{name}"
        for name in ("slim", "mask")
        if getattr(ambient, name) > getattr(settings, name)
    ]
    masking = (table.STAGE_SWITCHES[-1], *table.MASK) if settings.mask else ()
    for setting in (*table.LEDGER, *table.COMPACTION, *table.SLIM, *masking):
        value = getattr(settings, setting.name)
        if {value} != {getattr(_DEFAULTS, setting.name), getattr(ambient, setting.name)}:
            if setting.name == "price":
                value = tuple(f"{name}={_text(getattr(value, name))}" for name in RATE_NAMES)
            options += [setting.option] if value is True else [setting.option, _text(value)]
    return options


def replay_command(settings: Settings, ambient: Settings) -> str:
    return f"siftkit replay SESSIONS {join(replay_options(settings, ambient))}"


def extensions_to_change(current: Settings, settings: Settings) -> str:
    """Switching Pi's compaction off without the DP extension would leave nothing to compact."""
    steps = []
    if (settings.policy == "dp") != (current.policy == "dp"):
        steps.append(f"{'install' if settings.policy == 'dp' else 'remove'} pi-better-compact")
    if settings.sift and not current.sift:
        steps.append("install @agent-context/pi-sift")
    return f" First {' and '.join(steps)}." if steps else ""


def describe(settings: Settings) -> str:
    if settings.policy == "pi":
        policy = f"pi reserve {settings.reserve_tokens:,} keep {settings.keep_recent_tokens:,}"
    elif settings.policy == "dp":
        policy = f"dp check {settings.dp_check_threshold:g} keep {settings.dp_min_keep_ratio:g}"
    else:
        policy = settings.policy
    return policy + " + sift" * settings.sift
