"""Running one step of a pipe over a history, emitting each session as it is done."""

import os
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import islice

from siftkit.history.bill_job import NoJob
from siftkit.history.history import History
from siftkit.history.scope import is_staged
from siftkit.history.visit import visit_sessions
from siftkit.measure.session_links import link_by_start, link_to
from siftkit.pipe.redacted import file_name, with_project
from siftkit.scenario.measured import MeasuredSession
from siftkit.scenario.redaction import REDACT, Redaction
from siftkit.scenario.staging import PipeStep
from siftkit.session.jsontext import Json
from siftkit.session.model import Session
from siftkit.session.write import json_lines
from siftkit.stages.inspection import Mapper
from siftkit.stages.stage import Stage

_ENTRIES_PER_WRITE = 64


def run_stage(history: History, what: str | Stage) -> Generator[bytes, None, None]:
    """Yield the stage's output for every session, in pieces of whole lines."""
    if what == REDACT:
        with closing(redacted_sessions(history)) as sessions:
            yield from (data for _, data in sessions)
    else:
        history = without_simulated(history)
        visitor = partial(_chunks, PipeStep(what, history.choices))
        yield from visit_sessions(history, visitor, in_workers=True)


def redacted_sessions(history: History) -> Generator[tuple[str, bytes], None, None]:
    """Yield a name for each session's file, and its redacted lines.

    Projects are numbered in the order in which they turn up. A hash of the folder would be the
    same in every run, but would confirm a guess at its name.
    """
    history = without_simulated(history)
    visitor = partial(_redacted, Redaction(_stand_ins(history)))
    numbers: dict[str, int] = {}
    with closing(visit_sessions(history, visitor, in_workers=True, keep_images=False)) as sessions:
        for name, project, header, body in sessions:
            if project:
                number = numbers.setdefault(project, len(numbers) + 1)
                header = with_project(header, number)
            yield name, json_lines([header]) + body


def _redacted(
    step: Redaction, session: Session, measured: MeasuredSession, mapper: Mapper
) -> Iterator[tuple[str, str, Json, bytes]]:
    entries = step.apply(session, measured, mapper)
    header = next(entries)
    yield file_name(header, session), session.header.project, header, b"".join(in_chunks(entries))


def _stand_ins(history: History) -> dict[str, str]:
    """Return links to the inputs' subagents and their parents that hold without their paths."""
    if not history.sources[1:] or any(each.size is None for each in history.sources):
        return {}
    sessions = history.survey(NoJob())
    parents, starts = {each.parent for each in sessions}, Counter(each.started for each in sessions)
    links, numbers = {}, Counter[float]()
    for index, each in enumerate(sessions):
        if each.started and (each.parent is not None or index in parents):
            numbers[each.started] += 1
            number = f"#{numbers[each.started]}" if starts[each.started] > 1 else ""
            links[link_to(os.path.abspath(each.file))] = link_by_start(each.started) + number
    return links


def _chunks(
    step: PipeStep, session: Session, measured: MeasuredSession, mapper: Mapper
) -> Iterator[bytes]:
    return in_chunks(step.apply(session, measured, mapper))


def in_chunks(entries: Iterator[Json]) -> Iterator[bytes]:
    """Yield the entries as JSON lines, a few dozen at a time."""
    while batch := list(islice(entries, _ENTRIES_PER_WRITE)):
        yield json_lines(batch)


def without_simulated(history: History) -> History:
    """Leave out the simulated files in a folder of recorded ones, before any output is written."""
    staged = {source: is_staged(source.path) for source in history.sources if source.size}
    if False not in staged.values():
        return history
    simulated = {source: None for source in staged if staged[source] and not source.named}
    for source in simulated:
        history.log.report_simulated(source)
    return history.but(sources=[each for each in history.sources if each not in simulated])
