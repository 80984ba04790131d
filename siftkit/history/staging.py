"""Running one step of a pipe over a history, emitting each session as it is done."""

from collections.abc import Generator, Iterator
from functools import partial
from itertools import islice

from siftkit.history.history import History
from siftkit.history.scope import is_staged
from siftkit.scenario.prepare import Prepared
from siftkit.scenario.staging import PipeStep
from siftkit.session.model import Session
from siftkit.session.write import json_lines
from siftkit.stages.inspection import Mapper
from siftkit.stages.stage import Stage

_ENTRIES_PER_WRITE = 64


def run_stage(history: History, what: str | Stage) -> Generator[bytes, None, None]:
    _leave_out_simulated(history)
    visitor = partial(_chunks, PipeStep(what, history.choices))
    yield from history.visit(visitor, keep_images=True, in_workers=True)


def _chunks(
    step: PipeStep, session: Session, prepared: Prepared, mapper: Mapper
) -> Iterator[bytes]:
    entries = step.apply(session, prepared, mapper)
    while batch := list(islice(entries, _ENTRIES_PER_WRITE)):
        yield json_lines(batch)


def _leave_out_simulated(history: History) -> None:
    """As a report does with those in a folder; but a stage must know before it starts to write."""
    staged = {source: is_staged(source.path) for source in history.sources if source.size}
    if False in staged.values():
        for source in [each for each in staged if staged[each] and not each.named]:
            history.leave_out_simulated(source)
            history.sources.remove(source)
