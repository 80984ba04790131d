"""The options that commands share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

from siftkit.agents.known import AGENTS
from siftkit.history.scope import EVERY_AGENT
from siftkit.render.formats import FORMATS
from siftkit.scenario.choices import stage_options, switches
from siftkit.settings import table
from siftkit.settings import values as parse
from siftkit.settings.model import Settings, Values
from siftkit.settings.table import Setting

Function = Callable[..., Any]
Decorator = Callable[[Function], Function]

_RECENT = ("today", "yesterday", "last-week", "last-month", "7d", "30d")


def scenario_options() -> tuple[Setting, ...]:
    """Return a scenario's settings, without the switches of the stages and the policy."""
    return *table.LEDGER, table.RETENTION, *stage_options(), *table.POLICY_SETTINGS


def scenario() -> tuple[Setting, ...]:
    return *switches(), table.POLICY, *scenario_options()


def together(decorators: Sequence[Decorator]) -> Decorator:
    def apply(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _completing(
    choices: Iterable[str],
) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    return lambda _context, _option, typed: [each for each in choices if each.startswith(typed)]


def _zones(_context: click.Context, _option: click.Parameter, typed: str) -> list[str]:
    from zoneinfo import available_timezones

    return sorted(each for each in {"local", *available_timezones()} if each.startswith(typed))


def scenario_names(_context: click.Context, _option: click.Parameter, typed: str) -> list[str]:
    from siftkit.reports.scenarios import choose

    return [each for each in choose((), {}) if each.startswith(typed)]


def _option(setting: Setting, shows_default: bool) -> Decorator:
    if setting.parser is parse.switch:
        flag = setting.option
        names = flag if flag.startswith("--no-") else f"{flag}/--no-{flag[2:]}"
        return click.option(names, setting.name, is_flag=True, default=None, help=setting.help)
    default = (
        getattr(Settings(), setting.name, setting.default)
        if shows_default and setting is not table.POLICY
        else None
    )
    shown = ",".join(default) if isinstance(default, tuple) else default
    aliases = ["--" + alias.replace("_", "-") for alias in setting.aliases]
    return click.option(
        *aliases,
        setting.option,
        setting.name,
        metavar=setting.metavar,
        shell_complete=_completing(setting.metavar.split("|")) if "|" in setting.metavar else None,
        multiple=setting.metavar in ("TOOLS", "NAMES", "NAME=TOKENS", table.PRICE.metavar),
        help=setting.help + (f" [default: {shown}]" if shown not in (None, "") else ""),
    )


def settings(chosen: Iterable[Setting], shows_default: bool = True) -> Decorator:
    return together([_option(setting, shows_default) for setting in chosen])


def one_session(function: Function) -> Function:
    decorators = [
        click.option("--last", is_flag=True, help="Only the newest session."),
        click.option(
            "--session", metavar="ID", help="Only the session whose id starts or ends so."
        ),
    ]
    return together(decorators)(function)


def inputs(function: Function) -> Function:
    """Add the arguments and options that say what to read, and how."""
    decorators: list[Decorator] = [
        click.argument(
            "paths",
            nargs=-1,
            metavar="[INPUT]...",
            type=click.Path(allow_dash=True, readable=False),
        ),
        click.option(
            "--agent",
            type=click.Choice([*AGENTS, EVERY_AGENT]),
            help="Only this agent's sessions. By default, all that are named; with no INPUT, Pi's"
            " if it has any.",
        ),
        one_session,
        click.option(
            "--since",
            metavar="DATE",
            shell_complete=_completing(_RECENT),
            help="Only requests from then on: 2026-12-24, 2026-12, today, yesterday, last-week,"
            " last-month, 7d, 12h or an ISO time.",
        ),
        click.option(
            "--until",
            metavar="DATE",
            shell_complete=_completing(_RECENT),
            help="Only requests up to the end of this day, week or month.",
        ),
        click.option(
            "--timezone",
            metavar="NAME",
            shell_complete=_zones,
            help="Where days begin, e.g. UTC or Asia/Tokyo. By default, here; for check, UTC.",
        ),
        click.option(
            "--project",
            metavar="FOLDER",
            help="Only sessions run in this folder, or whose folder's path holds this text.",
        ),
        click.option(
            "--model", metavar="TEXT", help="Only requests whose provider/model holds this text."
        ),
        click.option("--strict", is_flag=True, help="Stop at damaged input instead of warning."),
        click.option(
            "--config",
            type=click.Path(dir_okay=False),
            help="Settings file. By default, the nearest siftkit.toml.",
        ),
        click.option(
            "--agent-dir",
            type=click.Path(file_okay=False),
            metavar="FOLDER",
            help="The folder of Pi, or of the agent that --agent names. [default: ~/.pi/agent]",
        ),
        click.option(
            "-j",
            "--jobs",
            type=click.IntRange(1, 256),
            metavar="N",
            help="Processes to use. By default, one per core up to 8.",
        ),
        click.option("--no-cache", is_flag=True, help="Neither read nor write siftkit's cache."),
        click.option("-v", "--verbose", is_flag=True, help="Give every note and warning in full."),
        click.option("-q", "--quiet", is_flag=True, help="Give only errors on standard error."),
    ]
    return together(decorators)(function)


def output_file(function: Function) -> Function:
    kind = click.Path(dir_okay=False, allow_dash=True, readable=False)
    return click.option(
        "-o", "--output", type=kind, help="Write to this file, whole or not at all."
    )(function)


def output(*more_formats: str) -> Decorator:
    choice = click.Choice([*FORMATS, *more_formats])
    return together(
        [
            click.option(
                "--format",
                "form",
                type=choice,
                default="table",
                help="How to write the result. [default: table]",
            ),
            output_file,
            click.option(
                "--top",
                type=click.IntRange(1),
                metavar="N",
                help="Show N rows of a table, and sum the rest. By default, what fits a screen.",
            ),
            click.option("--all", "all_rows", is_flag=True, help="Show every row of a table."),
        ]
    )


def groupings(helps: dict[str, str], prefix: str = "by-") -> Decorator:
    """Add flags of which at most one may be given. `Run.one_of` tells which it was."""
    return together(
        [
            click.option(f"--{prefix}{name}", f"view_{name}", is_flag=True, help=text)
            for name, text in helps.items()
        ]
    )


def parsed(given: dict[str, Any], chosen: Iterable[Setting]) -> Values:
    """Return the values of those chosen settings that were given as options."""
    values = {each: given.get(each.name) for each in chosen}
    return {
        each.name: each.parse(value, each.option)
        for each, value in values.items()
        if value not in (None, ())
    }
