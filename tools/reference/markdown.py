"""The command reference as one page, which leaves the details to the help."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from siftkit.scenario.choices import all_settings
from tools.reference.commands import PRECEDENCE, VARIABLES, Command, Option, statuses_of

_LITERAL = re.compile(r"(?<![\w-])--[a-z][a-z-]*|<<stash:KEY>>|\b[A-Z]+_[A-Z_*]+|~/[\w./]*\w")


def reference(program: Command, commands: list[Command]) -> str:
    settings = {each.name for each in all_settings()}
    takers = Counter(option for command in commands for option in command.options)
    shared = [each for each in takers if takers[each] > 2 and each.name not in settings]
    blocks = [
        "# Commands",
        "<!-- Written by `python -m tools.make_reference` from the commands' help. -->",
        *map(_paragraph, program.paragraphs),
        "`siftkit COMMAND --help` has the usual options and examples. `--help-all` and"
        " `man siftkit-COMMAND`\nhave every option, with the settings of the stages and policies.",
        _table(
            ("command", "what it does", "its own options"),
            [
                (f"`{each.name}`", _marked(each.summary), _own_options(each, settings, shared))
                for each in commands
            ],
        ),
        "## Input and output",
        _table(("option", "meaning"), [(_spelling(each), _marked(each.help)) for each in shared]),
        "## Environment",
        _paragraph(PRECEDENCE),
        _table(("variable", "meaning"), _variables()),
        "## Exit status",
        _table(("status", "meaning"), [(str(n), text) for n, text in statuses_of(program).items()]),
    ]
    return "\n\n".join(blocks) + "\n"


def _own_options(command: Command, settings: set[str], shared: list[Option]) -> str:
    own = (each for each in command.options if each.name not in settings and each not in shared)
    return ", ".join(f"`{each.flags[-1]}`" for each in own)


def _variables() -> Iterator[tuple[str, str]]:
    yield "`DP_*`", "Each sets the option of that name: `DP_BETA` sets `--dp-beta`."
    for variable in VARIABLES:
        if not variable.name.startswith("DP_"):
            yield f"`{variable.name}`", _marked(variable.help)


def _spelling(option: Option) -> str:
    return f"`{', '.join(option.flags)} {option.metavar}".strip() + "`"


def _marked(text: str) -> str:
    return _LITERAL.sub(r"`\g<0>`", text)


def _paragraph(text: str) -> str:
    return textwrap.fill(_marked(text), 100, break_long_words=False, break_on_hyphens=False)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Not padded, so that one longer cell changes one line."""
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )
