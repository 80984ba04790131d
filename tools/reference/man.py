"""Man pages. click-man writes each up to its options; the later sections are added here."""

import textwrap
from collections.abc import Iterable, Iterator

from click_man.man import ManPage  # type: ignore[import-untyped]

from siftkit.version import VERSION
from tools.reference.commands import PRECEDENCE, Command, Option, statuses_of, variables_of

# Formatters want a date. Today's would make every page stale tomorrow.
_DATE = "2027-01-02"
_HELP = Option("help", ("-h", "--help"), "", "Show the help and exit.")


def man_pages(program: Command, commands: list[Command]) -> dict[str, str]:
    listing = _tagged(
        (each.name, f"{each.summary} See siftkit-{each.name}(1).") for each in commands
    )
    pages = {"siftkit.1": _page("siftkit", program, [".SH COMMANDS", *listing])}
    for command in commands:
        page = _page(f"siftkit {command.name}", command, [])
        pages[f"siftkit-{command.name}.1"] = page + ".SH SEE ALSO\n.BR siftkit (1)\n"
    return pages


def _page(title: str, command: Command, own_sections: list[str]) -> str:
    page = ManPage(title)
    page.date, page.version = _DATE, f"siftkit {VERSION}"
    page.short_help = _text(command.summary[0].lower() + command.summary[1:].rstrip("."))
    page.synopsis = command.arguments
    page.description = "\n\n".join(map(_text, [command.summary, *command.paragraphs]))
    page.options = [(_spelling(each), _text(each.help)) for each in [*command.options, _HELP]]
    head, _, body = str(page).partition("\n")
    lines = [
        head,
        # Without hyphenation and justification, which break options and variables apart.
        ".nh",
        ".ad l",
        body.rstrip("\n"),
        *own_sections,
        ".SH EXAMPLES",
        ".nf",
        *map(_escaped, command.examples),
        ".fi",
        ".SH ENVIRONMENT",
        *([_text(PRECEDENCE)] if any(each.name == "config" for each in command.options) else []),
        *_tagged((variable.name, variable.help) for variable in variables_of(command)),
        ".SH EXIT STATUS",
        *_tagged((str(status), text) for status, text in statuses_of(command).items()),
    ]
    return "\n".join(lines) + "\n"


def _spelling(option: Option) -> str:
    """click-man makes the first word bold, and escapes the hyphens."""
    first, *others = option.flags
    flags = ", ".join([first, *(rf"\fB{flag}\fP" for flag in others)])
    return rf"{flags} \fI{option.metavar}\fP" if option.metavar else flags


def _tagged(items: Iterable[tuple[str, str]]) -> Iterator[str]:
    for tag, text in items:
        yield from (".TP", f".B {tag}", _text(text))


def _text(text: str) -> str:
    lines = textwrap.wrap(text, 68, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(_escaped, lines))


def _escaped(line: str) -> str:
    """Left alone, roff would turn these into typographic signs that no shell takes."""
    for sign, escape in (("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("~", r"\(ti")):
        line = line.replace(sign, escape)
    return r"\&" + line if line.startswith(".") else line
