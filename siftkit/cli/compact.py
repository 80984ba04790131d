from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.stage import run_stage
from siftkit.settings import table


@click.command()
@options.output_file
@options.inputs
@options.settings((table.POLICY, *table.POLICY_SETTINGS, *table.LEDGER, table.RETENTION))
def compact(**given: Any) -> None:
    """Replace the recorded compactions by a policy's (a stage).

    The policy is dp unless --policy names another. Summaries are filler text of the assumed
    size. It is the last stage.

    \b
    Examples:
      siftkit compact session.jsonl | siftkit savings
      siftkit sift session.jsonl | siftkit compact --policy pi -o simulated.jsonl
    """
    run_stage("compact", given)
