from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.run import Run
from siftkit.settings import table


@click.command()
@options.groupings(
    {
        "session": "One row for each session (the default).",
        "model": "One row for each model.",
        "day": "One row for each day (UTC).",
    }
)
@options.groupings(
    {
        "context": "What the context was spent on.",
        "accuracy": "Back-test siftkit's figures on these sessions.",
    },
    prefix="",
)
@options.output()
@options.inputs
@options.settings(table.LEDGER)
def stats(**given: Any) -> None:
    """Show what was really spent, and on what.

    \b
    Examples:
      siftkit stats --by-day --since 2026-11-01
      siftkit stats --context session.jsonl
      siftkit stats --accuracy
    """
    from siftkit.reports.stats.totals import stats

    run = Run(given)
    with run.history() as history:
        report = stats(history, run.one_of("session"))
    run.show(report)
