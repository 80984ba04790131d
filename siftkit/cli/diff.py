import os
import sys
from functools import partial
from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.console import is_terminal
from siftkit.cli.run import Renderer, Run


@click.command()
@click.option(
    "--line", type=click.IntRange(1), metavar="LINE", help="The result at this line of the session."
)
@click.option(
    "--largest",
    type=click.IntRange(1),
    metavar="N",
    help="The N results that lose the most tokens. [default: 3]",
)
@click.option(
    "--riskiest",
    type=click.IntRange(1),
    metavar="N",
    help="The N results whose cut text was needed most.",
)
@click.option(
    "--color/--no-color",
    default=None,
    help="By default, colour on a terminal unless NO_COLOR is set.",
)
@options.output()
@options.inputs
@options.settings(options.scenario())
def diff(**given: Any) -> None:
    """Show the text that sift, a mask or a summary would hide.

    It shows sift, unless --mask, --policy or --compact-at is given. Lines marked ! were cut, and
    the model used them later. Of a long result it shows those with a little context, unless
    --all is given. This report holds transcript text.

    \b
    Examples:
      siftkit diff session.jsonl --line 42
      siftkit diff --riskiest 5
      siftkit diff --riskiest 5 --compact-at 120k
    """
    from siftkit.reports.diff import diff

    if sum(given[name] is not None for name in ("line", "largest", "riskiest")) > 1:
        raise click.UsageError("Choose one of --line, --largest and --riskiest.")
    run = Run(given)
    with run.history() as history:
        count = given["riskiest"] or given["largest"] or given["top"] or 3
        report = diff(history, given["line"], count, riskiest=bool(given["riskiest"]))
    run.show(report, renderers(given))


def renderers(given: dict[str, Any]) -> dict[str, Renderer]:
    from siftkit.render.diff import as_markdown, as_text

    colour = given.get("color")
    if colour is None:
        colour = is_terminal(sys.stdout) and not given["output"] and not os.environ.get("NO_COLOR")
    whole = given["all_rows"]
    text, markdown = partial(as_text, colour=colour, whole=whole), partial(as_markdown, whole=whole)
    return {"table": text, "markdown": markdown}
