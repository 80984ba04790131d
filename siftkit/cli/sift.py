from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.stage import run_stage
from siftkit.settings import table
from siftkit.stages.sift import Sift
from siftkit.stages.stage import options_of, switch_of


@click.command()
@click.option(
    "--stash",
    type=click.Path(file_okay=False),
    metavar="FOLDER",
    help="Store the originals here, as the extension does.",
)
@options.output_file
@options.inputs
@options.settings((switch_of(Sift), *options_of(Sift), *table.LEDGER))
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
