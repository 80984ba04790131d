from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.run import Run
from siftkit.settings import table


@click.command()
@options.output()
@options.inputs
@options.settings(table.LEDGER)
def sections(**given: Any) -> None:
    """Show what each part of the system prompt cost.

    For each section and tool declaration: its size, its cost over the sessions, and what
    dropping it would save. Where a session is older than stored prompts, only the docs section
    is shown, at an assumed size.

    \b
    Examples:
      siftkit sections
      siftkit sections session.jsonl --format markdown
    """
    from siftkit.reports.sections import sections

    run = Run(given)
    with run.history() as history:
        report = sections(history)
    run.show(report)
