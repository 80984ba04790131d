import os
from typing import Any

import click

from siftkit.cli import destination, options
from siftkit.cli.run import Run
from siftkit.settings import table
from siftkit.settings.budgets import BUDGETS, Budgets

_SCENARIO_SETTINGS = [
    each for each in options.scenario_options() if each is not table.MAX_COMPACTIONS
]


@click.command()
@options.settings(BUDGETS, shows_default=False)
@click.option(
    "--write-baseline",
    type=click.Path(dir_okay=False, readable=False),
    help="Record these sessions' figures in this file.",
)
@options.output("github", "junit")
@options.inputs
@options.settings(_SCENARIO_SETTINGS)
def check(**given: Any) -> None:
    """Fail when recorded sessions break a budget.

    Budgets come from the options, or from [check] in siftkit.toml. The status is 1 if one fails,
    and 2 if one cannot be judged. Your variables and agents' settings do not count, so every
    machine gives the same verdict.

    \b
    Examples:
      siftkit check sessions/ --max-cost 5 --max-section-tokens docs=0
      siftkit check sessions/ --write-baseline baseline.json
      siftkit check sessions/ --baseline baseline.json --format github
    """
    from siftkit.render.ci import as_github, as_junit
    from siftkit.reports.check import baseline
    from siftkit.reports.check.report import check

    run = Run(given | {"max_compactions": None}, sealed=True)
    budgets = Budgets(**run.config.budgets | options.parsed(given, BUDGETS))
    if given["write_baseline"] and given["baseline"]:
        raise click.UsageError(
            "Give --baseline to compare or --write-baseline to record, not both."
        )
    if given["write_baseline"] in ("", destination.STDOUT):
        raise click.UsageError("--write-baseline needs the name of a file.")
    if given["write_baseline"]:
        if os.path.realpath(given["write_baseline"]) == os.path.realpath(run.target):
            raise click.UsageError("--write-baseline and --output name the same file.")
    elif budgets.baseline:
        run.also_read.append(budgets.baseline)
    with run.history() as history:
        report = check(
            history, budgets, run.config.scenarios, recording=bool(given["write_baseline"])
        )
    if given["write_baseline"]:
        with destination.opened(given["write_baseline"]) as stream:
            stream.write(baseline.encode(report.extra.pop("baseline")))
        report.notes.append(f"Wrote the baseline {given['write_baseline']}.")
    run.show(report, {"github": as_github, "junit": as_junit})
    if report.rows:
        raise click.exceptions.Exit(1)
