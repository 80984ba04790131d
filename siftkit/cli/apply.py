from contextlib import closing
from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.run import Run
from siftkit.cli.tool_options import prints_aside, subject_options
from siftkit.settings import table


@click.command()
@subject_options()
@options.output_file
@options.inputs
@options.settings(table.LEDGER)
def apply(**given: Any) -> None:
    """Apply another's compressor or Pi extension (a stage).

    What it changed travels down the pipe as text and numbers, so later commands run none of its
    code. It fails, and leaves its output incomplete, if the tool cannot be priced.

    \b
    Examples:
      siftkit apply --python mine.py:compress | siftkit compact | siftkit savings
      siftkit apply --extension prune.ts | siftkit check --min-savings-percent 5
    """
    from siftkit.reports.trial.apply import apply
    from siftkit.stages.external_tools import take_subjects

    run = Run(given)
    subjects = take_subjects(given)
    with (
        run.history() as history,
        run.output() as stream,
        prints_aside(),
        closing(apply(history, subjects)) as chunks,
    ):
        for chunk in chunks:
            stream.write(chunk)
            stream.flush()
    run.finish()
