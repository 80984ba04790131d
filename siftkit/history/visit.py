"""Hands each session's text to a function, for commands that show it or write it out."""

from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

from msgspec import Struct

from siftkit.errors import InputError
from siftkit.history.bill_job import NoJob
from siftkit.history.deduplication import BilledElsewhere, own_spend
from siftkit.history.history import History, Settlement
from siftkit.history.misspelt import names_in
from siftkit.history.one_file import ConfiguredJob
from siftkit.history.reading import opened, sessions_in
from siftkit.history.scheduling import Runner, Scheduler
from siftkit.history.workers import Workers
from siftkit.scenario.measured import MeasuredSession
from siftkit.scenario.prepare import prepare
from siftkit.session.find import Source
from siftkit.session.model import Problem, Session
from siftkit.stages.inspection import Mapper

Visitor = Callable[[Session, MeasuredSession, Mapper], Iterable[Any]]


class _SessionStart(Struct):
    """Comes before the visitor's items for a session."""

    file: str
    staged: bool
    problems: list[Problem]
    names: set[str]  # of its tools and sections
    agent: str


class _VisitTask(Struct, frozen=True):
    source: Source
    configured: ConfiguredJob
    visitor: Visitor
    elsewhere: dict[int, BilledElsewhere]
    keep_images: bool

    def run(self, runner: Runner) -> Iterator[Any]:
        scope, catalogue = self.configured.scope, self.configured.catalogue
        if self.source.size is not None:
            with opened(self.source):
                if scope.rules_out(self.source.path):
                    return
        sessions = sessions_in(self.source, runner.on_read, self.keep_images)
        for number, found in enumerate(sessions):
            if not scope.has_session(found.header):
                continue
            session, measured = prepare(found, catalogue, self.configured.tokenizer(found))
            measured = own_spend(measured, self.elsewhere.get(number))
            trace, staging = measured.trace, measured.staging
            if scope.has_requests(trace):
                file = staging.file if staging else session.file
                yield _SessionStart(
                    file, bool(staging), trace.problems, names_in(trace), trace.agent
                )
                yield from self.visitor(session, measured, runner.map)


def visit_sessions(
    history: History,
    visitor: Visitor,
    *,
    in_workers: bool = False,
    is_slow: bool = False,
    keep_images: bool = True,
) -> Generator[Any, None, None]:
    """Yield all that the visitor yields for each session, in order and as it comes."""
    log, failures, kinds = history.log, {}, set()
    configured = ConfiguredJob(NoJob(), history.choices, history.catalogue, history.scope)
    with Workers(history.jobs) as workers:
        settlement = Settlement()
        if history.scope.narrows and all(each.size is not None for each in history.sources):
            # Whoever reads the output cannot settle with the sessions that are left out.
            settlement = history.settlement(workers)
        tasks = [
            _VisitTask(each, configured, visitor, settlement.elsewhere.get(each, {}), keep_images)
            for each in history.sources
        ]
        scheduler = Scheduler(workers, history.progress, measures=True, is_slow=is_slow)
        for source, item in scheduler.in_order(tasks, in_workers):
            if isinstance(item, InputError):
                failures[source] = item
            elif isinstance(item, _SessionStart):
                kinds.add(item.staged)
                if len(kinds) > 1:
                    raise InputError(
                        f"{source.label}: simulated and recorded sessions cannot be read"
                        " together; name one kind only"
                    )
                log.report_agent(item.agent)
                log.report_session(item.file, item.problems, item.staged, item.names)
            else:
                yield item
    log.report_failures(failures, len(history.sources))
    if not kinds:
        raise log.nothing_found(history.paths, history.scope)
    log.report_misspelt_names(history.choices)
