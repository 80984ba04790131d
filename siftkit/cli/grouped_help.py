"""`--help` in groups, with the few options that most people need first."""

from collections.abc import Iterable

import click

from siftkit.scenario.choices import stage_options, switches
from siftkit.settings import table
from siftkit.settings.table import Setting

_FIRST = "Options"
_MOST_USED = ("last", "session", "since", "project", "form", "output", "help")


def _names(settings: Iterable[Setting]) -> tuple[str, ...]:
    return tuple(each.name for each in settings)


def _groups() -> dict[str, tuple[str, ...]]:
    return {
        "What to simulate": (*_names((*switches(), table.POLICY, table.RETENTION)), "compact_at"),
        "What an extension is given": (
            *("setup", "extension_settings", "extension_file", "extension_env", "extension_flag"),
        ),
        "More on what to read": ("until", "timezone", "model", "agent_dir", "strict"),
        "More on what to show": ("top", "all_rows", "verbose", "quiet"),
        "Windows, prices and tokens": _names(table.LEDGER),
        "Settings of the stages": _names(stage_options()),
        "Compaction": _names(each for each in table.POLICY_SETTINGS if each not in table.DP),
        "DP's formula": _names(table.DP),
        "Running": ("config", "jobs", "no_cache"),
    }


class GroupedHelpCommand(click.Command):
    """Lists a command's options in groups, after its own and the most used of the shared ones."""

    @classmethod
    def of(cls, plain: click.Command) -> "GroupedHelpCommand":
        return cls(
            plain.name,
            plain.context_settings,
            plain.callback,
            plain.params,
            plain.help,
            plain.epilog,
        )

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups = _groups()
        group_of = {name: title for title, names in groups.items() for name in names}
        records: dict[str, list[tuple[str, str]]] = {title: [] for title in (_FIRST, *groups)}
        for option in sorted(self.get_params(ctx), key=lambda each: each.name in _MOST_USED):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                records[group_of.get(option.name or "", _FIRST)].append(record)
        for title in filter(records.get, records):
            with formatter.section(title):
                formatter.write_dl(records[title], col_max=24)
