"""The commands that are steps of a pipe: `sift`, `slim`, `mask` and `compact`."""

from contextlib import closing
from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.run import Run
from siftkit.settings import table
from siftkit.stages.mask import Mask
from siftkit.stages.sift import Sift
from siftkit.stages.slim import Slim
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
    """Compress tool results as pi-sift would.

    It writes the sessions as Pi would have recorded them, usage included. No original is stored
    unless you give --stash.

    \b
    Examples:
      siftkit sift session.jsonl | siftkit savings --by-tool
      siftkit sift session.jsonl --stash stash/ -o sifted.jsonl
    """
    run_stage("sift", given)


@click.command()
@options.output_file
@options.inputs
@options.settings((*options_of(Slim), *table.LEDGER))
def slim(**given: Any) -> None:
    """Drop the docs section as pi-docs-slim would.

    \b
    Examples:
      siftkit slim session.jsonl | siftkit savings
      siftkit slim --section docs --section skills session.jsonl -o slim.jsonl
    """
    run_stage("slim", given)


@click.command()
@options.output_file
@options.inputs
@options.settings((*options_of(Mask), *table.LEDGER))
def mask(**given: Any) -> None:
    """Replace old tool results by a placeholder.

    The changes are written as Pi's context_edit entries. Each batch of them breaks the cache,
    and is charged for that. It comes after sift and slim, and before compact.

    \b
    Examples:
      siftkit mask session.jsonl | siftkit savings
      siftkit mask --mask-keep 5 --mask-when-cold session.jsonl -o masked.jsonl
    """
    run_stage("mask", given)


@click.command()
@options.output_file
@options.inputs
@options.settings((table.POLICY, *table.POLICY_SETTINGS, *table.LEDGER, table.RETENTION))
def compact(**given: Any) -> None:
    """Replace the recorded compactions by a policy's.

    Unless --policy names another, the policy is dp on Pi's sessions, and auto (the agent's own) on
    others. Summaries are filler text of the assumed size. It is the last stage.

    \b
    Examples:
      siftkit compact session.jsonl | siftkit savings
      siftkit sift session.jsonl | siftkit compact --policy pi -o simulated.jsonl
    """
    run_stage("compact", given)


def run_stage(name: str, given: dict[str, Any]) -> None:
    """Apply the named stage to each session, and write the sessions out as they are ready."""
    from siftkit.history import staging

    run = Run(given)
    if given.get("stash"):
        run.choices.options["stash"] = given["stash"]
    with (
        run.history() as history,
        run.output() as stream,
        closing(staging.run_stage(history, name)) as chunks,
    ):
        for chunk in chunks:
            stream.write(chunk)
            stream.flush()
    run.finish()
