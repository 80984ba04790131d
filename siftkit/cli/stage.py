"""What the four stage commands share."""

from contextlib import closing
from typing import Any

from siftkit.cli.run import Run


def run_stage(name: str, given: dict[str, Any]) -> None:
    from siftkit.history import staging

    run = Run(given)
    if given.get("stash"):
        run.choices.options["stash"] = given["stash"]
    with (
        run.history() as history,
        run.output() as stream,
        closing(staging.run_stage(history, name)) as chunks,
    ):
        for chunk in chunks:
            stream.write(chunk)
            stream.flush()
    run.finish()
