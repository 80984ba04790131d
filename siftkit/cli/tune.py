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
_CHOOSE_INPUT = ("since", "until", "timezone", "project", "model", "session", "config", "agent_dir")


@click.command()
@options.settings([_LEAST_SIZE])
@options.output()
@options.inputs
@options.settings(each for each in options.scenario() if not each.name.startswith("mask"))
def tune(**given: Any) -> None:
    """Say what to change in Pi, and what that would save.

    It searches on the older sessions and tests on the newer ones. Your current settings come
    from Pi's folder and the variables; the options here override them. It changes no file.

    \b
    Examples:
      siftkit tune
      siftkit tune --min-compact-at 150k --since 2026-10-01
    """
    from siftkit.render.advice import as_markdown, as_text
    from siftkit.reports.tune.report import tune

    run = Run(given, advises=True)
    least_size = options.parsed(given, [_LEAST_SIZE]).get(_LEAST_SIZE.name)
    inputs = [*given["paths"], *["--last"] * bool(given.get("last"))]
    for name in _CHOOSE_INPUT:
        inputs += ["--" + name.replace("_", "-"), given[name]] if given.get(name) else []
    with run.history() as history:
        report = tune(history, run.pi, run.environ, least_size, inputs)
    most_rows = len(report.rows) if given["all_rows"] else given["top"]
    run.show(report, {"table": partial(as_text, most_rows=most_rows), "markdown": as_markdown})
