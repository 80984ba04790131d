"""`--help` shows a command's usual options, and `--help-all` shows every option in groups."""

from collections.abc import Iterable

import click

from siftkit.scenario.choices import stage_options, switches
from siftkit.settings import table
from siftkit.settings.table import Setting

_FIRST = "Options"
_SHOW_ALL = "siftkit.help_all"
_READING = ("last", "since", "project", "agent")
_WRITING = ("form", "output")
_MOST_USED = (*_READING, "session", *_WRITING, "help", "help_all")
_COMPACTING = ("policy", "compact_at")
# What `--help` shows besides those for reading and writing. It must fit in 40 lines.
_USUAL = {
    "tune": ("write", "undo", "tolerance", "min_compact_at", "verbose"),
    "stats": (
        *("view_why", "view_project", "view_model", "view_day", "view_week", "view_month"),
        *("view_turn", "view_dearest", "view_misses", "view_context"),
    ),
    "savings": ("view_tool", "view_session", "view_project", "sift", "slim", *_COMPACTING),
    "replay": ("explain", *_COMPACTING, "sift", "window"),
    "compare": ("scenario", "no_best_cost", "window"),
    "diff": ("line", "largest", "riskiest", "mask", "compact_at", "all_rows"),
    "report": ("full_paths", "compact_at"),
    "check": (
        *("max_cost", "max_total_cost", "max_context_percent", "min_savings_percent"),
        *("baseline", "write_baseline"),
    ),
    "try": ("python", "command", "extension", "by_tool", "riskiest", "compact_at"),
    "sift": ("stash", "sift_min_length", "sift_excluded_tools"),
    "slim": ("sections",),
    "mask": ("mask_keep", "mask_trigger", "mask_min_free", "mask_exempt", "mask_when_cold"),
    "apply": ("python", "command", "extension", "setup", "time_limit"),
    "compact": (*_COMPACTING, "summary_tokens", "window"),
    "retrieve": ("stash", "lines", "session"),
}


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


def _show_all(context: click.Context, _option: click.Parameter, is_given: bool) -> None:
    if is_given and not context.resilient_parsing:
        context.meta[_SHOW_ALL] = True
        click.echo(context.get_help())
        context.exit()


_HELP_ALL = click.Option(
    ["--help-all"],
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_all,
    help="Show every option and exit.",
)


class GroupedHelpCommand(click.Command):
    """This command lists its usual options, or with `--help-all` every option in groups."""

    @classmethod
    def of(cls, plain: click.Command) -> "GroupedHelpCommand":
        return cls(
            plain.name,
            plain.context_settings,
            plain.callback,
            [*plain.params, _HELP_ALL],
            plain.help,
            plain.epilog,
        )

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups = _groups() if ctx.meta.get(_SHOW_ALL) else {}
        group_of = {name: title for title, names in groups.items() for name in names}
        records: dict[str, list[tuple[str, str]]] = {title: [] for title in (_FIRST, *groups)}
        options = {each.name: each for each in self.get_params(ctx)}
        usual = (*_USUAL.get(self.name or "", ()), *_READING, *_WRITING, "help_all")
        for name in sorted(options, key=_MOST_USED.__contains__) if groups else usual:
            option = options.get(name)
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                records[group_of.get(name or "", _FIRST)].append(record)
        for title in filter(records.get, records):
            with formatter.section(title):
                formatter.write_dl(records[title], col_max=24)
