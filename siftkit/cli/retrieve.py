import os
import re
import sys
from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.console import Messages, is_terminal
from siftkit.errors import SettingError
from siftkit.render import escape


def _line_range(text: str) -> tuple[int, int | None]:
    found = re.fullmatch(r"(\d{0,12})(?:([-:])(\d{0,12}))?", text.strip())
    if found and (found[1] or found[3]):
        first = int(found[1] or 1)
        last = (int(found[3]) if found[3] else None) if found[2] else first
        if first >= 1 and (last is None or last >= first):
            return first, last
    raise SettingError(
        f"--lines must be a range such as 40-60, 40- or 40, counting from 1, not {text!r}"
    )


@click.command()
@click.argument("key")
@click.argument(
    "sessions", nargs=-1, metavar="[SESSION]...", type=click.Path(allow_dash=True, readable=False)
)
@click.option(
    "--stash",
    type=click.Path(file_okay=False),
    metavar="FOLDER",
    help="Stash folder. By default, Pi's.",
)
@click.option("--lines", metavar="FIRST-LAST", help="Only these lines, counting from 1.")
@options.one_session
def retrieve(
    key: str, sessions: tuple[str, ...], stash: str | None, lines: str | None, **one: Any
) -> None:
    """Print the original behind a stash key or <<stash:KEY>> marker.

    It looks in the sessions that you name, then in the stash, and deletes nothing. The text is
    exact, except that a terminal gets control characters escaped.

    \b
    Examples:
      siftkit retrieve ea8f163db38682925e4491c5
      siftkit retrieve '<<stash:ea8f163db38682925e4491c5>>' session.jsonl
      siftkit retrieve ea8f163db38682925e4491c5 --stash stash/ --lines 40-60
    """
    from siftkit.history.scope import parse_scope
    from siftkit.reports.originals import retrieve

    first, last = _line_range(lines) if lines is not None else (1, None)
    messages = Messages()
    click.get_current_context().call_on_close(messages.flush)
    text = retrieve(key, sessions, stash, os.environ, messages.warn, parse_scope(one))
    if lines is not None:
        every = re.findall(r"[^\n]*\n|[^\n]+", text)
        if first > len(every):
            raise SettingError(f"--lines {lines}: the original has only {len(every):,} lines")
        text = "".join(every[first - 1 : last])
    if is_terminal(sys.stdout):
        text = escape.visible_lines(text).removesuffix("\n") + "\n"
    click.echo(text.encode(), nl=False)
