from functools import partial
from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.run import Run
from siftkit.render.formats import FOR_PEOPLE
from siftkit.session.find import STDIN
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
_CHOOSE_INPUT = (
    *("since", "until", "timezone", "project", "model", "session"),
    *("config", "agent", "agent_dir"),
)


@click.command()
@click.option("--write", is_flag=True, help="Make the advised change in your agent's settings.")
@click.option("--undo", is_flag=True, help="Take back what --write changed.")
@click.option(
    "--settings-file",
    type=click.Path(dir_okay=False),
    help="Let --write change this project's settings file.",
)
@options.settings([_TOLERANCE, _LEAST_SIZE])
@options.output()
@options.inputs
@options.settings(each for each in options.scenario() if not each.name.startswith("mask"))
def tune(**given: Any) -> None:
    """Say what to change, and what that would save.

    It starts from your agent's settings, and advises only what is safe on your sessions. Without
    --write or --undo it changes no file.

    \b
    Examples:
      siftkit tune
      siftkit tune --write
      siftkit tune --min-compact-at 150k --since 2026-10-01
    """
    from siftkit.render.advice import as_markdown, as_text
    from siftkit.render.text import as_lines
    from siftkit.reports.tune import writing
    from siftkit.reports.tune.report import tune

    if given["write"] and given["undo"]:
        raise click.UsageError("Choose one of --write and --undo.")
    if given["settings_file"] and not given["write"]:
        raise click.UsageError("--settings-file needs --write.")
    run = Run(given, advises=True)
    in_words = dict.fromkeys(FOR_PEOPLE, as_lines)
    if given["undo"]:
        if given["paths"]:
            raise click.UsageError("--undo reads no sessions; leave out the paths.")
        run.refuse_agent_file(run.target)
        run.show(writing.undo(run.setups, run.environ, given["agent"]), in_words)
        return
    bounds = options.parsed(given, [_TOLERANCE, _LEAST_SIZE])
    inputs = [*given["paths"], *["--last"] * bool(given.get("last"))]
    for name in _CHOOSE_INPUT:
        inputs += ["--" + name.replace("_", "-"), given[name]] if given.get(name) else []
    with run.history() as history:
        named = given["paths"] or [each for each in history.paths if each == STDIN]
        why_not = writing.why_not_own(named, given, run.choices)
        if given["write"]:
            writing.refuse_unless_own(why_not)
        extend = None if why_not else writing.with_history_of_changes(history, run.environ)
        report = tune(history, run.environ, inputs=inputs, extend=extend, **bounds)
    if given["write"]:
        report = writing.write(report, run.setups, given["settings_file"])
        if report.extra["written"]:
            try:
                run.show(report, in_words)
            except Exception:  # the settings have changed all the same
                click.echo("\n".join(report.extra["lines"]), err=True)
                raise
            return
    in_full = bool(given["verbose"] or given["all_rows"] or given["top"])
    layouts = {"table": as_text, "markdown": as_markdown}
    run.show(report, {form: partial(each, in_full=in_full) for form, each in layouts.items()})
