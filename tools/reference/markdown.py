"""The command reference as one page, where an option of several commands stands once."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from siftkit.scenario.choices import switches
from siftkit.settings import table
from siftkit.stages.mask import Mask
from siftkit.stages.sift import Sift
from siftkit.stages.slim import Slim
from siftkit.stages.stage import options_of
from tools.reference.commands import PRECEDENCE, VARIABLES, Command, Option, statuses_of

_SETTINGS_BY_TOPIC = {
    "Scenario": (*switches(), table.POLICY, table.RETENTION),
    "Ledger": table.LEDGER,
    "sift and slim": (*options_of(Sift), *options_of(Slim)),
    "Masking": options_of(Mask),
    "Compaction": (*table.COMPACTION, table.MAX_COMPACTIONS),
    "DP formula": table.DP,
}
_TOPIC_OF = {each.name: topic for topic, group in _SETTINGS_BY_TOPIC.items() for each in group}
_GENERAL_TOPIC = "Input and output"
_LITERAL = re.compile(r"(?<![\w-])--[a-z][a-z-]*|<<stash:KEY>>|\b[A-Z]+_[A-Z_*]+|~/[\w./]*\w")

Takers = dict[Option, list[str]]


def reference(program: Command, commands: list[Command]) -> str:
    takers: Takers = {}
    for command in commands:
        for option in command.options:
            takers.setdefault(option, []).append(command.name)
    shared = {option: names for option, names in takers.items() if _is_shared(option, names)}
    blocks = [
        "# Commands",
        "<!-- Written by `python -m tools.make_reference` from the commands' help. -->",
        *map(_paragraph, program.paragraphs),
        _table(
            ("command", "what it does"),
            [(f"[`{each.name}`](#{each.name})", _marked(each.summary)) for each in commands],
        ),
        *(block for command in commands for block in _command(command, shared)),
        "## Shared options",
        *(block for topic in _topics(shared) for block in _topic(topic, shared)),
        "## Environment",
        _paragraph(PRECEDENCE),
        _table(("variable", "meaning"), _variables()),
        "## Exit status",
        _table(("status", "meaning"), [(str(n), text) for n, text in statuses_of(program).items()]),
    ]
    return "\n\n".join(blocks) + "\n"


def _is_shared(option: Option, takers: list[str]) -> bool:
    return len(takers) > (1 if option.name in _TOPIC_OF else 2)


def _topic_of(option: Option) -> str:
    return _TOPIC_OF.get(option.name, _GENERAL_TOPIC)


def _topics(options: Iterable[Option]) -> list[str]:
    present = set(map(_topic_of, options))
    return [topic for topic in (_GENERAL_TOPIC, *_SETTINGS_BY_TOPIC) if topic in present]


def _command(command: Command, shared: Takers) -> Iterator[str]:
    yield f"## {command.name}"
    yield f"`siftkit {command.name} {command.arguments}`"
    yield from map(_paragraph, [command.summary, *command.paragraphs])
    yield "\n".join(["```shell", *command.examples, "```"])
    if own := [option for option in command.options if option not in shared]:
        yield _table(("option", "meaning"), [(_spelling(each), _marked(each.help)) for each in own])
    if topics := _topics(option for option in command.options if option in shared):
        links = (f"[{topic}](#{topic.lower().replace(' ', '-')})" for topic in topics)
        yield f"Shared options: {', '.join(links)}."


def _topic(topic: str, shared: Takers) -> Iterator[str]:
    options = {option: names for option, names in shared.items() if _topic_of(option) == topic}
    everyone = list(dict.fromkeys(name for names in options.values() for name in names))
    yield f"### {topic}"
    yield _paragraph(f"For {_listed(everyone)}.")
    rows = [
        (_spelling(option), f"{_marked(option.help)} {_exceptions(names, everyone)}".strip())
        for option, names in options.items()
    ]
    yield _table(("option", "meaning"), rows)


def _exceptions(takers: list[str], everyone: list[str]) -> str:
    others = [name for name in everyone if name not in takers]
    if len(others) > len(takers):
        return f"Only for {_listed(takers)}."
    return f"Not for {_listed(others)}." if others else ""


def _variables() -> Iterator[tuple[str, str]]:
    yield "`DP_*`", "Each sets the option of that name: `DP_BETA` sets `--dp-beta`."
    for variable in VARIABLES:
        if not variable.name.startswith("DP_"):
            yield f"`{variable.name}`", _marked(variable.help)


def _spelling(option: Option) -> str:
    return f"`{', '.join(option.flags)} {option.metavar}".strip() + "`"


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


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
