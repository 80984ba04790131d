from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.run import Run


@click.command()
@options.groupings(
    {
        "tool": "Split sift's saving by tool, with its risks.",
        "kind": "Split sift's saving by kind of content.",
        "section": "Split slim's saving by prompt section.",
        "session": "One row for each session.",
        "project": "One row for each project.",
        "model": "One row for each model.",
        "day": "One row for each day.",
        "month": "One row for each month.",
    }
)
@options.output()
@options.inputs
@options.settings(options.scenario())
def savings(**given: Any) -> None:
    """Show what the extensions would have saved.

    On recorded sessions it applies sift, docs-slim and DP compaction, in that order. On a pipe
    of stages it reports the stages that ran. Each saving is given before and after loss: the
    re-reading of hidden text that the model went on to use.

    \b
    Examples:
      siftkit savings
      siftkit savings --by-tool session.jsonl
      siftkit savings --by-day --no-sift --policy pi --format csv
    """
    from siftkit.reports.savings.report import savings

    run = Run(given)
    with run.history() as history:
        report = savings(history, run.one_of("source"))
    run.show(report)
