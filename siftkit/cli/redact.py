from contextlib import closing
from typing import Any

import click

from siftkit.cli import options, redacted_folder
from siftkit.cli.run import Run
from siftkit.cli.stages import run_stage
from siftkit.settings import table


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(allow_dash=True, readable=False),
    help="Write to this file, or to one file for each session if it is a folder or ends in /.",
)
@options.inputs
@options.settings((table.TOKENIZER,))
def redact(**given: Any) -> None:
    """Keep a session's numbers and none of its text.

    What stays is the structure, times, usage, sizes, and the names of real tools, models and
    prompt sections. Projects are numbered within one run. The result counts as recorded, and gives
    the original's figures in every report. Only diff, retrieve, --tokenizer and other people's
    tools need the original. It comes before any other stage.

    \b
    Examples:
      siftkit redact session.jsonl -o sessions/fix-login.jsonl
      siftkit redact ~/.pi/agent/sessions -o sessions/
      siftkit redact ~/.pi/agent/sessions | gzip > history.jsonl.gz
    """
    if redacted_folder.is_folder(given["output"] or ""):
        _redact_into_folder(Run(given))
    else:
        run_stage("redact", given)


def _redact_into_folder(run: Run) -> None:
    from siftkit.history.staging import redacted_sessions

    with run.history() as history:
        sources = redacted_folder.without_earlier_output(run.target, history.paths, history.sources)
        with closing(redacted_sessions(history.but(sources=sources))) as sessions:
            redacted_folder.write_files(run.target, sessions, sources)
    run.finish()
