from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.stage import run_stage
from siftkit.settings import table


@click.command()
@click.option(
    "--stash",
    type=click.Path(file_okay=False),
    metavar="FOLDER",
    help="Store the originals here, as the extension does.",
)
@options.output_file
@options.inputs
@options.settings((table.STAGE_SWITCHES[0], *table.SIFT, *table.LEDGER))
def sift(**given: Any) -> None:
    """Compress tool results as pi-sift would (a stage).

    It writes the sessions as Pi would have recorded them, usage included. No original is stored
    unless you give --stash.

    \b
    Examples:
      siftkit sift session.jsonl | siftkit savings --by-tool
      siftkit sift session.jsonl --stash stash/ -o sifted.jsonl
    """
    run_stage("sift", given)
