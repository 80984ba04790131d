from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.stage import run_stage
from siftkit.settings import table
from siftkit.stages.mask import Mask
from siftkit.stages.stage import options_of


@click.command()
@options.output_file
@options.inputs
@options.settings((*options_of(Mask), *table.LEDGER))
def mask(**given: Any) -> None:
    """Replace old tool results by a placeholder (a stage).

    The changes are written as Pi's context_edit entries. Each batch of them breaks the cache,
    and is charged for that. It comes after sift and slim, and before compact.

    \b
    Examples:
      siftkit mask session.jsonl | siftkit savings
      siftkit mask --mask-keep 5 --mask-when-cold session.jsonl -o masked.jsonl
    """
    run_stage("mask", given)
