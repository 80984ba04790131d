import sys
from typing import Any

import click

from siftkit.cli import options
from siftkit.cli.console import is_terminal
from siftkit.cli.run import Run
from siftkit.errors import SettingError


@click.command()
@options.output_file
@click.option("--full-paths", is_flag=True, help="Name sessions by path, not by date and id.")
@options.inputs
@options.settings(options.scenario())
def report(**given: Any) -> None:
    """Write the advice and its charts as one page to share.

    It opens with the steps of tune. Then come the dearest sessions, and the what-ifs of savings,
    sections and compare. It works offline, and holds no transcript text, paths or titles.

    \b
    Examples:
      siftkit report -o report.html
      siftkit report --since 2026-10-01 --no-sift -o october.html
      siftkit sift session.jsonl | siftkit compact | siftkit report > report.html
    """
    from siftkit.render.html.document import as_html
    from siftkit.reports.page.report import page

    if not given["output"] and is_terminal(sys.stdout):
        raise SettingError("the report is an HTML page; give -o report.html to write it to a file")
    run = Run(given, advises=True)
    with run.history() as history:
        content = page(
            history,
            run.config.scenarios,
            run.environ,
            given["full_paths"],
        )
    document = as_html(content).encode()
    with run.output() as stream:
        stream.write(document)
    run.finish()
