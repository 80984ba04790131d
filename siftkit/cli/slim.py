from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.stage import run_stage
from siftkit.settings import table
from siftkit.stages.slim import Slim
from siftkit.stages.stage import options_of


@click.command()
@options.output_file
@options.inputs
@options.settings((*options_of(Slim), *table.LEDGER))
def slim(**given: Any) -> None:
    """Drop the docs section as pi-docs-slim would (a stage).

    \b
    Examples:
      siftkit slim session.jsonl | siftkit savings
      siftkit slim --section docs --section skills session.jsonl -o slim.jsonl
    """
    run_stage("slim", given)
