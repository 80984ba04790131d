"""Work that needs a session's text, one session at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from siftkit.history.deduplication import BilledElsewhere, settle
from siftkit.history.help import Help
from siftkit.history.misspelt import names_in
from siftkit.history.reading import opened, sessions_in
from siftkit.history.task import Assignment
from siftkit.scenario.prepare import MeasuredSession
from siftkit.session.find import Source
from siftkit.session.model import Problem, Session

if TYPE_CHECKING:
    from siftkit.stages.inspection import Mapper

Visitor = Callable[[Session, MeasuredSession, "Mapper"], Iterable[Any]]


class Opening(Struct):
    """Comes before what a visitor gives for a session."""

    file: str
    staged: bool
    problems: list[Problem]
    names: set[str]  # of its tools and sections


class Visit(Struct, frozen=True):
    source: Source
    assignment: Assignment
    visitor: Visitor
    shares: tuple[BilledElsewhere, ...]

    def run(self, given: Help) -> Iterator[Any]:
        scope = self.assignment.scope
        if self.source.size is not None:
            with opened(self.source):
                if scope.rules_out(self.source.path):
                    return
        for number, found in enumerate(sessions_in(self.source, given.has_read)):
            if scope.has_session(found.header):
                session, measured = self.assignment.prepare(found)
                if number < len(self.shares):
                    settle(measured.trace, self.shares[number])
                if scope.has_requests(measured.trace):
                    staging = measured.staging
                    file = staging.file if staging else session.file
                    trace = measured.trace
                    yield Opening(file, bool(staging), trace.problems, names_in(trace))
                    yield from self.visitor(session, measured, given.map)
