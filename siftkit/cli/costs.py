"""The commands that print a table of costs: `savings`, `replay`, `stats` and the like."""

from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.run import Run
from siftkit.render.formats import FOR_PEOPLE
from siftkit.reports.stats import views
from siftkit.settings import table


@click.command()
@options.groupings(
    {
        "tool": "Split sift's saving by tool, with its risks.",
        "kind": "Split sift's saving by kind of content.",
        "section": "Split slim's saving by prompt section.",
        "session": "One row for each session.",
        "project": "One row for each project.",
        "model": "One row for each model.",
        "day": "One row for each day.",
        "month": "One row for each month.",
    }
)
@options.output()
@options.inputs
@options.settings(options.scenario())
def savings(**given: Any) -> None:
    """Show what the extensions would have saved.

    It applies sift, docs-slim and DP compaction; outside Pi, only sift; on a pipe, the stages
    that ran. Savings have paid for reading hidden text again.

    \b
    Examples:
      siftkit savings --by-tool session.jsonl
      siftkit savings --by-day --no-sift --policy pi --format csv
    """
    from siftkit.reports.savings.report import savings

    run = Run(given)
    with run.history() as history:
        report = savings(history, run.one_of("source"))
    run.show(report)


@click.command()
@click.option(
    "--explain",
    type=click.IntRange(1),
    metavar="TURN",
    help="Show the DP formula's terms, inputs and best cuts at this turn.",
)
@options.output()
@options.inputs
@options.settings(options.scenario())
def replay(**given: Any) -> None:
    """Show a compaction policy's decision at every turn, and why.

    Each decision changes the context that the next one sees. Unless --policy names another, the
    policy is dp on Pi's sessions, and auto (the agent's own) on others. A turn is a reply that
    ends a run, or a compaction inside a run.

    \b
    Examples:
      siftkit replay session.jsonl
      siftkit replay session.jsonl --explain 12
      siftkit replay session.jsonl --policy optimal --max-compactions 2
    """
    from siftkit.reports.replay.report import replay

    run = Run(given)
    with run.history() as history:
        report = replay(history, given["explain"])
    run.show(report)


@click.command()
@options.groupings(views.GROUPINGS)
@options.groupings(views.ANALYSES, prefix="")
@options.output()
@options.inputs
@options.settings(table.LEDGER)
def stats(**given: Any) -> None:
    """Show what was really spent, and on what.

    \b
    Examples:
      siftkit stats --by-project --since 7d
      siftkit stats --last --why
      siftkit stats --last --by-turn
    """
    run = Run(given)
    with run.history() as history:
        report = views.stats(history, run.one_of("session"))
    run.show(report)


@click.command()
@options.output()
@options.inputs
@options.settings(table.LEDGER)
def sections(**given: Any) -> None:
    """Show what each part of the system prompt cost.

    For each section and tool declaration: its size, its cost over the sessions, and what
    dropping it would save. Where a session is older than stored prompts, only the docs section
    is shown, at an assumed size.

    \b
    Examples:
      siftkit sections
      siftkit sections session.jsonl --format markdown
    """
    from siftkit.reports.sections import sections

    run = Run(given)
    with run.history() as history:
        report = sections(history)
    run.show(report)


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
    all (sift, slim and dp), any stage or policy that you added, and those under
    [scenarios.NAME] in siftkit.toml. Other agents'
    sessions have auto (their own compaction) instead of pi, dp and slim. Costs include reading
    hidden text again.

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
