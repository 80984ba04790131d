from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.run import Run
from siftkit.render.formats import FOR_PEOPLE


@click.command()
@click.option(
    "--scenario",
    multiple=True,
    metavar="NAME",
    shell_complete=options.scenario_names,
    help="Only this scenario; may be repeated.",
)
@click.option(
    "--no-best-cost",
    is_flag=True,
    help="Skip the search for best cost, which takes most of the time.",
)
@options.output()
@options.inputs
@options.settings(options.scenario_options())
def compare(**given: Any) -> None:
    """Compare scenarios over the same sessions.

    The scenarios are recorded, none (never compact), pi (Pi's threshold), dp, mask, sift, slim,
    all (sift, slim and dp), and those under [scenarios.NAME] in siftkit.toml. Costs are after
    loss. It reports; tune advises.

    \b
    Examples:
      siftkit compare
      siftkit compare --scenario pi --scenario dp --window 200000
    """
    from siftkit.reports.compare import compare

    run = Run(given)
    with run.history() as history:
        report = compare(
            history,
            run.config.scenarios,
            given["scenario"],
            best_cost=not given["no_best_cost"],
            edit_loss=run.options["form"] not in FOR_PEOPLE,
        )
    run.show(report)
