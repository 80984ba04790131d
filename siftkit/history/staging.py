"""Running one step of a pipe over a history, emitting each session as it is done."""

from collections.abc import Generator, Iterator
from functools import partial
from itertools import islice

from siftkit.history.history import History, NoJob
from siftkit.history.scope import is_staged
from siftkit.measure.subagents import link_by_start, link_to
from siftkit.scenario.prepare import Prepared
from siftkit.scenario.redaction import REDACT, Redaction
from siftkit.scenario.staging import PipeStep
from siftkit.session.jsontext import Json
from siftkit.session.model import Session
from siftkit.session.write import json_lines
from siftkit.stages.inspection import Mapper
from siftkit.stages.stage import Stage

_ENTRIES_PER_WRITE = 64


def run_stage(history: History, what: str | Stage) -> Generator[bytes, None, None]:
    leave_out_simulated(history)
    step = Redaction(_stand_ins(history)) if what == REDACT else PipeStep(what, history.choices)
    visitor = partial(_chunks, step)
    yield from history.visit(visitor, keep_images=what != REDACT, in_workers=True)


def _stand_ins(history: History) -> dict[str, str]:
    """Links to the subagents among the inputs that will hold when their paths are gone."""
    if not history.sources[1:] or any(each.size is None for each in history.sources):
        return {}
    children = (each for each in history.survey(NoJob()) if each.parent is not None)
    return {link_to(each.file): link_by_start(each.started) for each in children if each.started}


def _chunks(
    step: PipeStep | Redaction, session: Session, prepared: Prepared, mapper: Mapper
) -> Iterator[bytes]:
    return in_chunks(step.apply(session, prepared, mapper))


def in_chunks(entries: Iterator[Json]) -> Iterator[bytes]:
    while batch := list(islice(entries, _ENTRIES_PER_WRITE)):
        yield json_lines(batch)


def leave_out_simulated(history: History) -> None:
    """As a report does with those in a folder; but a stage must know before it starts to write."""
    staged = {source: is_staged(source.path) for source in history.sources if source.size}
    if False in staged.values():
        for source in [each for each in staged if staged[each] and not each.named]:
            history.leave_out_simulated(source)
            history.sources.remove(source)
