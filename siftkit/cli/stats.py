from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.run import Run
from siftkit.reports.stats import views
from siftkit.settings import table


@click.command()
@options.groupings(views.GROUPINGS)
@options.groupings(views.ANALYSES, prefix="")
@options.output()
@options.inputs
@options.settings(table.LEDGER)
def stats(**given: Any) -> None:
    """Show what was really spent, and on what.

    \b
    Examples:
      siftkit stats --by-project --since 7d
      siftkit stats --dearest
      siftkit stats --last --by-turn
    """
    run = Run(given)
    with run.history() as history:
        report = views.stats(history, run.one_of("session"))
    run.show(report)
