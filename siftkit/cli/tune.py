from functools import partial
from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.run import Run
from siftkit.settings import values
from siftkit.settings.table import Setting

_LEAST_SIZE = Setting(
    "min_compact_at", values.whole(1), "TOKENS", "Advise no smaller size. [default: 100,000]"
)
_TOLERANCE = Setting(
    "tolerance",
    values.share,
    "SHARE",
    "How much dearer than the cheapest safe size the advised one may be. [default: 10%]",
)
_CHOOSE_INPUT = ("since", "until", "timezone", "project", "model", "session", "config", "agent_dir")


@click.command()
@options.settings([_TOLERANCE, _LEAST_SIZE])
@options.output()
@options.inputs
@options.settings(each for each in options.scenario() if not each.name.startswith("mask"))
def tune(**given: Any) -> None:
    """Say what to change in Pi, and what that would save.

    It advises only what is safe on your sessions; -v shows the other sizes and the tests. Your
    current settings come from Pi's folder and the variables, and the options here override
    them. It changes no file.

    \b
    Examples:
      siftkit tune
      siftkit tune --min-compact-at 150k --since 2026-10-01
    """
    from siftkit.render.advice import as_markdown, as_text
    from siftkit.reports.tune.report import tune

    run = Run(given, advises=True)
    bounds = options.parsed(given, [_TOLERANCE, _LEAST_SIZE])
    inputs = [*given["paths"], *["--last"] * bool(given.get("last"))]
    for name in _CHOOSE_INPUT:
        inputs += ["--" + name.replace("_", "-"), given[name]] if given.get(name) else []
    with run.history() as history:
        report = tune(history, run.setup, run.environ, inputs=inputs, **bounds)
    in_full = bool(given["verbose"] or given["all_rows"] or given["top"])
    layouts = {"table": as_text, "markdown": as_markdown}
    run.show(report, {form: partial(each, in_full=in_full) for form, each in layouts.items()})
