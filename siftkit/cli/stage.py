"""What the four stage commands share."""

from contextlib import closing
from typing import Any

from siftkit.cli.run import Run


def run_stage(name: str, given: dict[str, Any]) -> None:
    from siftkit.history import staging
    from siftkit.stages.run import Stage

    run = Run(given)
    with run.history() as history, run.output() as stream:
        stage = Stage(name, run.choices, history.catalogue, given.get("stash"))
        with closing(staging.run_stage(history, stage)) as chunks:
            for chunk in chunks:
                stream.write(chunk)
                stream.flush()
    run.finish()
