"""The commands that run other people's tools, `try` and `apply`, and their options."""

import sys
from contextlib import AbstractContextManager, closing, redirect_stdout
from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.diff import renderers
from siftkit.cli.options import Decorator, together
from siftkit.cli.run import Run
from siftkit.scenario.choices import DEFAULT_COMPRESSOR
from siftkit.settings import table
from siftkit.stages.stage import options_of, registered

_COMPRESSOR_OPTIONS = options_of(registered()[DEFAULT_COMPRESSOR])
_REPEATED = (
    ("python", "MODULE:FUNCTION", "A compressor, or a Stage class. MODULE may be a .py file."),
    ("command", "CMD", "A shell command that reads one result and prints its new text."),
    ("extension", "PATH", "A Pi extension: a file or a package folder. Needs `pi` on PATH."),
    ("setup", "/COMMAND", "A command of the extension's, to run before each session."),
    ("extension-file", "PLACE=FILE", "Copy FILE to PLACE, in its working folder or under '~/'."),
    ("extension-env", "NAME=VALUE", "A variable for its environment, which is otherwise empty."),
    ("extension-flag", "NAME[=VALUE]", "A command-line flag that it registers with Pi."),
)


def _tool_options() -> Decorator:
    return together(
        [
            *(
                click.option(f"--{name}", multiple=True, metavar=metavar, help=text)
                for name, metavar, text in _REPEATED
            ),
            click.option(
                "--extension-settings",
                metavar="FILE",
                help="The settings.json of Pi that the extension sees. By default, none.",
            ),
            click.option(
                "--time-limit",
                metavar="SECONDS",
                help="For a compressor on one result [default: 30], or an extension on one"
                " session [default: 300].",
            ),
        ]
    )


def _prints_aside() -> AbstractContextManager[object]:
    """Send prints to standard error, so that a user's `Stage` cannot print into the result."""
    return redirect_stdout(sys.stderr)


@click.command("try")
@_tool_options()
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
    (table.POLICY, *table.LEDGER, table.RETENTION, *_COMPRESSOR_OPTIONS, *table.POLICY_SETTINGS)
)
def try_tools(**given: Any) -> None:
    """Price your own compressor or Pi extension, with sift beside it.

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
    from siftkit.reports.trial import report as trial
    from siftkit.stages.external_tools import take_external_tools

    run = Run(given)
    external_tools = take_external_tools(given)
    with run.history() as history, _prints_aside():
        report = trial.try_tools(
            history, external_tools, given["by_tool"], given["riskiest"], given["by_session"]
        )
    run.show(report, None if report.tables else renderers(given))


@click.command()
@_tool_options()
@options.output_file
@options.inputs
@options.settings(table.LEDGER)
def apply(**given: Any) -> None:
    """Apply your own compressor or Pi extension.

    What it changed travels down the pipe as text and numbers, so later commands run none of its
    code. It fails, and leaves its output incomplete, if the tool cannot be priced.

    \b
    Examples:
      siftkit apply --python mine.py:compress | siftkit compact | siftkit savings
      siftkit apply --extension prune.ts | siftkit check --min-savings-percent 5
    """
    from siftkit.reports.trial.apply import apply
    from siftkit.stages.external_tools import take_external_tools

    run = Run(given)
    external_tools = take_external_tools(given)
    with (
        run.history() as history,
        run.output() as stream,
        _prints_aside(),
        closing(apply(history, external_tools)) as chunks,
    ):
        for chunk in chunks:
            stream.write(chunk)
            stream.flush()
    run.finish()
