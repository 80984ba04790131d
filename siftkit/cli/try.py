from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.diff import renderers
from siftkit.cli.run import Run
from siftkit.cli.tool_options import prints_aside, subject_options
from siftkit.settings import table
from siftkit.stages.sift import Sift
from siftkit.stages.stage import options_of


@click.command("try")
@subject_options()
@click.option(
    "--by-tool", is_flag=True, help="Split one tool's saving by what it cut: bash, read..."
)
@click.option("--by-session", is_flag=True, help="Split one tool's saving by session.")
@click.option(
    "--riskiest",
    type=click.IntRange(1),
    metavar="N",
    help="Show the N cuts of one tool that the model needed most, as `diff` does.",
)
@options.output()
@options.inputs
@options.settings(
    (table.POLICY, *table.LEDGER, table.RETENTION, *options_of(Sift), *table.POLICY_SETTINGS)
)
def command(**given: Any) -> None:
    """Price other people's compressors and Pi extensions, with sift beside them.

    Each runs alone on the recorded sessions, on top of your own compaction settings, and is
    charged for what it hides. It runs with your rights, so name only code that you trust. No
    recorded tool call is ever executed.

    \b
    Examples:
      siftkit try --python mine.py:compress --command 'head -c 8000'
      siftkit try --extension prune.ts --setup '/prune on'
      siftkit try --python mine.py:compress --compact-at 150k --by-session
      siftkit try --python mine.py:compress --riskiest 3
    """
    from siftkit.reports.trial.report import try_tools
    from siftkit.stages.external_tools import take_subjects

    run = Run(given)
    subjects = take_subjects(given)
    with run.history() as history, prints_aside():
        report = try_tools(
            history, subjects, given["by_tool"], given["riskiest"], given["by_session"]
        )
    run.show(report, None if report.tables else renderers(given))
