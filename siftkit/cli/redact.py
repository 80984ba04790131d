from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.stage import run_stage
from siftkit.settings import table


@click.command()
@options.output_file
@options.inputs
@options.settings((table.TOKENIZER,))
def redact(**given: Any) -> None:
    """Keep a session's numbers and none of its text (a stage).

    What stays is the structure, times, usage, sizes, and the names of tools, models and prompt
    sections. The result counts as recorded, and gives the original's figures in every report.
    Only diff, retrieve, --tokenizer and other people's tools need the original. It comes before
    any other stage.

    \b
    Examples:
      siftkit redact session.jsonl -o sessions/fix-login.jsonl
      siftkit redact ~/.pi/agent/sessions | gzip > history.jsonl.gz
    """
    run_stage("redact", given)
