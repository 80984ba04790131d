"""A change of state becomes commands to paste: for Pi, for the shell and for `replay`."""

from collections.abc import Mapping
from shlex import join, quote

from msgspec.structs import replace

from siftkit.advice.pi import extensions, stage_packages
from siftkit.agents.pi.setup import InstalledExtension, PiSetup
from siftkit.engine.ledger.cache_rules import LONG, SHORT
from siftkit.scenario.choices import Choices, all_settings, stage_from
from siftkit.settings import table
from siftkit.settings.model import Settings, Values
from siftkit.stages.stage import registered


def shell_lines(
    before: Values, after: Values, setup: PiSetup, environ: Mapping[str, str]
) -> list[str]:
    """Give the commands that install or remove extensions and set variables."""
    has_dp = [state["policy"].startswith("dp") for state in (before, after)]
    lines = _switch(*has_dp, package=extensions.DP_PACKAGE, copies=extensions.installed_dp(setup))
    for name, package in stage_packages.PACKAGES.items():
        copies = extensions.installed(setup, package, name)
        lines += _switch(before[name], after[name], package=package, copies=copies)
    exported = variables(before, after, environ).items()
    return lines + [f"export {name}={quote(value)}" for name, value in exported]


def _switch(*is_on: bool, package: str, copies: list[InstalledExtension]) -> list[str]:
    if is_on == (False, True):
        return [f"pi install {package}"]
    if is_on == (True, False):
        return [_removal(each) for each in copies or [InstalledExtension(package, is_package=True)]]
    return []


def _removal(extension: InstalledExtension) -> str:
    if extension.is_package:
        return join(["pi", "remove", *["-l"] * extension.in_project, extension.source])
    return f"pi config  # and turn off {quote(extension.source)}"


def variables(before: Values, after: Values, environ: Mapping[str, str]) -> dict[str, str]:
    """Give the environment variables that must change."""
    found: dict[str, str] = {}
    for name in registered():
        was, now = (stage_packages.variables(stage_from(state, name)) for state in (before, after))
        if after[name]:
            found |= {key: value for key, value in now.items() if value != was[key]}
        if after[name] > before[name] and (switch := f"{name.upper()}_ENABLED") in environ:
            found[switch] = "1"
    if after["cache_retention"] != before["cache_retention"]:
        found["PI_CACHE_RETENTION"] = after["cache_retention"]
    return found


def replay_options(state: Values, choices: Choices, agent: str) -> list[str]:
    """Give the options that make `siftkit replay` simulate this state."""
    wanted = choices.options | state
    plain = replace(choices, options={}).resolve({}, agent=agent)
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


def options_for_later(now: Values, final: Values, choices: Choices, agent: str) -> list[str]:
    """Give the options that replay today's settings on sessions that were run with the advice."""
    # Giving the ordinary reserve also sets aside the advised ones, which Pi will have by then.
    reserves = "reserve_tokens", "model_reserve_tokens"
    old: Values = {name: None if now[name] == () else now[name] for name in reserves if name in now}
    if final["cache_retention"] != now["cache_retention"]:
        old["cache_retention"] = SHORT if final["cache_retention"] == LONG else LONG
    return replay_options(now | old, replace(choices, options=choices.options | old), agent)
