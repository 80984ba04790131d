from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.run import Run
from siftkit.session.find import pi_settings
from siftkit.settings import table


@click.command()
@options.output()
@options.inputs
@options.settings(
    (*table.STAGE_SWITCHES[:2], table.POLICY, *table.LEDGER, *table.SIFT, *options.POLICY_SETTINGS)
)
def tune(**given: Any) -> None:
    """Find the best settings for your history.

    It chooses on the older sessions and reports the gain on the newer ones. Your current
    settings come from Pi's settings.json and the variables; the options here override them. It
    prints what to set, and changes no file.

    \b
    Examples:
      siftkit tune
      siftkit tune --max-compactions 4 --since 2026-10-01
    """
    from siftkit.reports.tune import tune

    run = Run(given)
    with run.history() as history:
        report = tune(history, pi_settings(run.environ), run.environ)
    run.show(report)
