"""The options that name other people's tools."""

import sys
from contextlib import AbstractContextManager, redirect_stdout

import click

from siftkit.cli.options import Decorator, together

_REPEATED = (
    ("python", "MODULE:FUNCTION", "A compressor, or a Stage class. MODULE may be a .py file."),
    ("command", "CMD", "A shell command that reads one result and prints its new text."),
    ("extension", "PATH", "A Pi extension: a file or a package folder. Needs `pi` on PATH."),
    ("setup", "/COMMAND", "A command of the extension's, to run before each session."),
    ("extension-file", "PLACE=FILE", "Copy FILE to PLACE, in its working folder or under '~/'."),
    ("extension-env", "NAME=VALUE", "A variable for its environment, which is otherwise empty."),
    ("extension-flag", "NAME[=VALUE]", "A command-line flag that it registers with Pi."),
)


def subject_options() -> Decorator:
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


def prints_aside() -> AbstractContextManager[object]:
    """A user's `Stage` runs in this process, and must not print into the result."""
    return redirect_stdout(sys.stderr)
