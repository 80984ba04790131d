from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.run import Run


@click.command()
@click.option(
    "--explain",
    type=click.IntRange(1),
    metavar="TURN",
    help="Show the DP formula's terms, inputs and best cuts at this turn.",
)
@options.output()
@options.inputs
@options.settings(options.scenario())
def replay(**given: Any) -> None:
    """Show a compaction policy's decision at every turn, and why.

    Each decision changes the context that the next one sees. The policy is dp unless --policy
    names another. A turn is a reply that ends a run, or a compaction inside a run.

    \b
    Examples:
      siftkit replay session.jsonl
      siftkit replay session.jsonl --explain 12
      siftkit replay session.jsonl --policy optimal --max-compactions 2
    """
    from siftkit.reports.replay.report import replay

    run = Run(given)
    with run.history() as history:
        report = replay(history, given["explain"])
    run.show(report)
