"""Advice in the forms that a user pastes: Pi's settings, variables and commands."""

import json
from collections.abc import Mapping

from msgspec import Struct

from siftkit.ledger.cache_rules import LONG, SHORT
from siftkit.ledger.catalogue import Catalogue
from siftkit.ledger.windows import LISTED
from siftkit.reports.tune.jobs import Profile
from siftkit.scenario.choices import Choices, all_settings, stage_from
from siftkit.session.jsontext import Json
from siftkit.settings import table
from siftkit.settings.model import Settings, Values
from siftkit.settings.pi_setup import model_key
from siftkit.stages.stage import registered


class Reserves(Struct):
    """Turns one size into each model's own reserve."""

    windows: dict[str, int]  # by the exact name in Pi's settings
    now: dict[str, int]
    unlisted: list[str]

    @classmethod
    def of(cls, profiles: list[Profile], settings: Settings, catalogue: Catalogue) -> "Reserves":
        exact = {model_key(name): name for name in (f"{m.provider}/{m.id}" for m in catalogue.own)}
        own, found = dict(settings.model_reserve_tokens), cls({}, {}, [])
        for key in sorted({key for profile in profiles for key in profile.models}):
            uses = [profile.models[key] for profile in profiles if key in profile.models]
            name, listed = exact.get(key, key), uses[0].listed_window
            shown = [use.window for use in uses if use.window.source in ("prompt", "compactions")]
            windows = shown or [use.window for use in uses]
            found.windows[name] = listed or max(window.tokens for window in windows)
            found.now[name] = own.get(key, settings.reserve_tokens)
            found.unlisted += [name] * (not listed)
        return found

    def for_size(self, size: int) -> dict[str, int]:
        """Only for the models that would now go on past that size."""
        wanted = {name: window - size for name, window in self.windows.items()}
        return {name: reserve for name, reserve in wanted.items() if reserve > self.now[name]}


def pi_settings(before: Values, after: Values, reserves: Reserves) -> Json:
    compaction: Json = {}
    if before["policy"] in ("none", "dp") and after["policy"] in ("pi", "dp+pi"):
        compaction["enabled"] = True
    if after["compact_at"] != before["compact_at"]:
        own = reserves.for_size(after["compact_at"]).items()
        compaction["modelOverrides"] = {name: {"reserveTokens": size} for name, size in own}
    return {"compaction": compaction} if compaction else {}


def settings_text(settings: Json) -> str:
    """JSON with one model on each line."""
    compaction = settings["compaction"]
    if not (overrides := compaction.get("modelOverrides")):
        return json.dumps(settings)
    enabled = '"enabled": true, ' * ("enabled" in compaction)
    models = ",\n".join(
        f"  {json.dumps(name)}: {json.dumps(own)}" for name, own in overrides.items()
    )
    return f'{{"compaction": {{{enabled}"modelOverrides": {{\n{models}}}}}}}'


def variables(before: Values, after: Values, environ: Mapping[str, str]) -> dict[str, str]:
    """Those that differ from now."""
    found: dict[str, str] = {}
    for name in registered():
        was, now = (stage_from(state, name).variables() for state in (before, after))
        if after[name]:
            found |= {key: value for key, value in now.items() if value != was[key]}
        if after[name] > before[name] and (switch := f"{name.upper()}_ENABLED") in environ:
            found[switch] = "1"
    if after["cache_retention"] != before["cache_retention"]:
        found["PI_CACHE_RETENTION"] = after["cache_retention"]
    return found


def replay_options(state: Values, choices: Choices) -> list[str]:
    """What makes `siftkit replay` simulate this state, whatever else is configured."""
    wanted = choices.options | state
    plain = Choices(ambient=choices.ambient, pi=choices.pi).resolve({})
    options = ["--policy", state["policy"]]
    for setting in all_settings():
        name, value = setting.name, wanted.get(setting.name)
        usual = plain.values.get(name, getattr(plain.settings, name, setting.default))
        if value is None or name in ("policy", "max_compactions"):
            continue
        if isinstance(value, bool):
            if value != bool(usual):
                options.append(setting.option if value else f"--no-{setting.option[2:]}")
        elif value != usual or (name in choices.options and name in Settings.__struct_fields__):
            options += [word for text in table.as_typed(value) for word in (setting.option, text)]
    return options


def options_for_later(
    now: Values, final: Values, settings: Settings, choices: Choices
) -> list[str]:
    """The settings of today, for sessions that were run with the advice."""
    old: Values = {
        "reserve_tokens": settings.reserve_tokens,  # which also sets the advised reserves aside
        "model_reserve_tokens": settings.model_reserve_tokens or None,
        "window": settings.window or LISTED,
    }
    if final["cache_retention"] != now["cache_retention"]:
        old["cache_retention"] = SHORT if final["cache_retention"] == LONG else LONG
    return replay_options(now | old, Choices(choices.options | old, choices.ambient, choices.pi))
