"""What each command's help says, as data that no terminal width has shaped."""

import inspect
import signal
from typing import NamedTuple

import click

from siftkit.cli.main import (
    BAD_INPUT,
    COMMANDS,
    INTERRUPTED,
    OWN_FAULT,
    PIPE_CLOSED,
    TERMINATED,
    siftkit,
)
from siftkit.settings import table
from siftkit.stages.sift import Sift
from siftkit.stages.stage import options_of

_EXAMPLES_HEADING = "\b\nExamples:\n"


class Option(NamedTuple):
    name: str
    flags: tuple[str, ...]
    metavar: str
    help: str


class Command(NamedTuple):
    name: str
    arguments: str
    summary: str
    paragraphs: list[str]
    examples: list[str]
    options: list[Option]


class Variable(NamedTuple):
    name: str
    help: str
    option: str | None  # only the commands that have this option read the variable
    read_by_check: bool = False


def _stands_for(setting: table.Setting) -> Variable:
    return Variable(setting.name.upper(), f"Sets {setting.option}.", setting.name)


VARIABLES = (
    *map(_stands_for, table.DP),
    Variable("SIFT_ENABLED", "0, false, off or no turns sift off, as --no-sift does.", "sift"),
    *map(_stands_for, options_of(Sift)),
    Variable("PI_CODING_AGENT_DIR", "Pi's folder. By default, ~/.pi/agent.", "agent_dir"),
    Variable("PI_CODING_AGENT_SESSION_DIR", "The sessions to read when none are named.", "paths"),
    Variable("CLAUDE_CONFIG_DIR", "Claude Code's folder. By default, ~/.claude.", "agent_dir"),
    Variable("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "Beats Claude Code's settings.", "compact_at"),
    Variable("CODEX_HOME", "Codex's folder. By default, ~/.codex.", "agent_dir"),
    Variable("PI_CACHE_RETENTION", "Your current cache retention, for tune.", "min_compact_at"),
    Variable("XDG_CONFIG_HOME", "Its claude/ may hold sessions too.", "agent_dir"),
    Variable("XDG_STATE_HOME", "Its siftkit/ holds the record of tune --write.", "undo"),
    Variable("SIFTKIT_CACHE_DIR", "The folder of siftkit's cache.", "no_cache", True),
    Variable("TIKTOKEN_CACHE_DIR", "The folder of --tokenizer's vocabulary.", "tokenizer", True),
    Variable("TZ", "The local time zone, in which days begin.", "timezone"),
    Variable("NO_COLOR", "If set and not empty, turns colour off.", "color"),
    Variable("SIFTKIT_DEBUG", "If set, an internal error shows its traceback.", None, True),
)
PRECEDENCE = "An option beats a variable, which beats siftkit.toml."
_STATUSES = {
    0: "Done.",
    1: "A budget of check's is broken.",
    BAD_INPUT: "Bad usage, an input or output that cannot be used, or a check with no verdict.",
    OWN_FAULT: "A fault in siftkit itself.",
    128 + signal.SIGHUP: "Ended by SIGHUP.",
    INTERRUPTED: "Interrupted.",
    128 + signal.SIGQUIT: "Ended by SIGQUIT.",
    PIPE_CLOSED: "The reader of the output closed the pipe.",
    TERMINATED: "Ended by SIGTERM.",
}


def program() -> Command:
    return _describe(siftkit)


def commands() -> list[Command]:
    return [_describe(click_command(name)) for name in COMMANDS]


def click_command(name: str) -> click.Command:
    return siftkit.resolve_command(click.Context(siftkit), [name])[1] or siftkit


def variables_of(command: Command) -> list[Variable]:
    if command.name == "siftkit":
        return list(VARIABLES)
    names = {parameter.name for parameter in click_command(command.name).params}
    if command.name == "retrieve":
        names.add("agent_dir")  # it has no such option, but the stash lies in Pi's folder
    return [
        variable
        for variable in VARIABLES
        if variable.option in (None, *names) and (variable.read_by_check or command.name != "check")
    ]


def statuses_of(command: Command) -> dict[int, str]:
    can_fail = command.name in ("siftkit", "check")
    return {status: text for status, text in _STATUSES.items() if status != 1 or can_fail}


def _describe(command: click.Command) -> Command:
    context = click.Context(command)
    text, _, examples = inspect.cleandoc(command.help or "").partition(_EXAMPLES_HEADING)
    summary, *paragraphs = (" ".join(part.split()) for part in text.strip().split("\n\n"))
    return Command(
        command.name or "",
        " ".join(command.collect_usage_pieces(context)),
        summary,
        paragraphs,
        [line.strip() for line in examples.splitlines()],
        [
            _option(parameter, context)
            for parameter in command.params
            if isinstance(parameter, click.Option) and not parameter.hidden
        ],
    )


def _option(option: click.Option, context: click.Context) -> Option:
    metavar = "" if option.is_flag else option.make_metavar(context).strip("[]")
    flags = (*option.opts, *option.secondary_opts)
    return Option(option.name or "", flags, metavar, option.help or "")
