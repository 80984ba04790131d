"""A job's work on one input file, which may run in a worker process."""

import gc
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.engine.ledger.trace import Trace
from siftkit.history.cache import Cache
from siftkit.history.contents import Content, content_of, state_of
from siftkit.history.deduplication import BilledElsewhere, claims_of, settle
from siftkit.history.headings import Bookmark, bookmark
from siftkit.history.help import Help
from siftkit.history.job import Job, SessionInScope
from siftkit.history.misspelt import names_in
from siftkit.history.reading import opened, sessions_in
from siftkit.history.scope import Scope
from siftkit.pipe.staging import Staging
from siftkit.scenario.choices import Choices, Scenario
from siftkit.scenario.prepare import MeasuredSession, find_uses, inspect, prepare
from siftkit.session.dialects import lies_with_a_relative
from siftkit.session.find import Source
from siftkit.session.model import Problem, Session
from siftkit.stages.stage import Notes, Stage, is_cacheable

encode = msgspec.msgpack.encode
_MANY_STEPS = 30_000


class Assignment(Struct, frozen=True, dict=True):
    """All that the result for a file depends on, besides its content."""

    job: Job[Any]
    choices: Choices
    catalogue: Catalogue
    scope: Scope

    def scenario(self, staging: Staging | None = None) -> Scenario:
        if not staging:
            return self._usual
        plain = self._usual.values
        staged = {name: plain[name] for name in self.job.staged_defaults} | staging.values()
        return self.choices.resolve(self.job.defaults, staged)

    @cached_property
    def _usual(self) -> Scenario:
        return self.choices.resolve(self.job.defaults)

    @cached_property
    def usual_stacks(self) -> list[tuple[Stage, ...]]:
        """For a session that has been through no stage."""
        return self.stacks(self._usual)

    def stacks(self, own: Scenario) -> list[tuple[Stage, ...]]:
        """The stages of each scenario that the job will price."""
        return list(dict.fromkeys(each.stages for each in self.job.scenarios(own)))

    @property
    def is_cacheable(self) -> bool:
        """Other people's code may depend on anything, so its figures are never cached."""
        return all(is_cacheable(stage) for stack in self.usual_stacks for stage in stack)

    def prepare(self, session: Session, sizes: bool = True) -> tuple[Session, MeasuredSession]:
        given = self.choices.options if session.staged else self.choices.given
        return prepare(session, self.catalogue, given.get("tokenizer"), sizes=sizes)


class Kept(Struct):
    """A session's numbers, held for a second pass or cached."""

    trace: bytes
    notes: bytes
    is_wanted: bool
    bookmark: Bookmark
    staging: Staging | None = None


class Finding(Struct, array_like=True):
    original: str | None  # the file that a staged session came from
    in_scope: bool
    problems: list[Problem]
    started: float
    may_share: bool
    claims: Raw  # seldom decoded, as what follows from them is cached too
    bookmark: Bookmark
    names: set[str]  # of its tools and sections
    result: Raw


class Done(Struct):
    findings: bytes = b"\x90"  # an encoded list of Finding: that crosses processes fastest
    content: Content | None = None  # of the file, as it was read; None if that is not certain
    kept: list[Kept] | None = None
    wrote: bool = False
    passed_over: bool = False  # its bytes showed that it is out of scope


class Keys(Struct, frozen=True):
    """The names of an assignment's records, for any file."""

    cache: Cache
    of_findings: str
    of_traces: str

    @classmethod
    def of(cls, assignment: Assignment, cache: Cache | None) -> "Keys | None":
        if cache is None or not assignment.is_cacheable:
            return None
        tokenizer, scope = assignment.choices.given.get("tokenizer"), assignment.scope
        return cls(
            cache,
            cache.key(type(assignment.job).__name__, assignment),
            cache.key(tokenizer, assignment.catalogue, scope.of_sessions),
        )

    def findings(self, task: "Task", content: Content) -> str:
        return self._key(self.of_findings, task.source, content.digest, task.shares)

    def traces(self, source: Source, content: Content) -> str:
        return self._key(self.of_traces, source, content.digest)

    def _key(self, kind: str, source: Source, *parts: object) -> str:
        return self.cache.key(kind, lies_with_a_relative(source.path), parts)


class Task(Struct, frozen=True):
    source: Source
    assignment: Assignment
    keys: Keys | None  # None if nothing is cached
    content: Content | None = None  # if it is known; `kept` is then of that content
    shares: tuple[BilledElsewhere, ...] = ()  # for each session of the file
    keep: bool = False
    kept: list[Kept] | None = None
    may_pass_over: bool = True

    def cached(self) -> Done | None:
        keys, content = self.keys, self.content
        findings = keys.cache.get(keys.findings(self, content)) if keys and content else None
        return None if findings is None else Done(findings, content)

    def run(self, given: Help) -> Iterator[Done]:
        task, source = self, self.source
        if source.size is not None and self.kept is None:
            with opened(source):
                if self.may_pass_over and self.assignment.scope.rules_out(source.path):
                    yield Done(passed_over=True)
                    return
                if self.keys and not self.content:
                    task = replace(self, content=content_of(source.path))
        yield (task is not self and task.cached()) or _Work(task, given).run()


class _Work:
    def __init__(self, task: Task, given: Help) -> None:
        self.task, self.assignment, self.given = task, task.assignment, given
        self.job, self.scope = task.assignment.job, task.assignment.scope
        self.content = task.content
        self.holds = task.keep or task.source.size is None
        self.kept: list[Kept] = []  # unless the task has them
        self.records: dict[str, bytes] = {}
        self.timed_out = False  # another's tool did, which it may not the next time

    def run(self) -> Done:
        findings = encode([self._finding(number, *each) for number, each in enumerate(self._all())])
        keys, content = None if self.timed_out else self.task.keys, self.content
        if keys and content:
            for key, data in (self.records | {keys.findings(self.task, content): findings}).items():
                keys.cache.put(key, data)
        kept = self.kept if self.holds else None
        return Done(findings, content, kept, wrote=bool(keys and content))

    def _finding(
        self, number: int, measured: MeasuredSession, is_wanted: bool, mark: Bookmark
    ) -> Finding:
        scope, trace, staging = self.scope, measured.trace, measured.staging
        found = (each.findings for each in measured.notes.values())
        self.timed_out |= any(each and "timeout" in each.troubles for each in found)
        claims = claims_of(trace)
        said = claims.started, claims.may_share, Raw(encode(claims))
        del claims
        if number < len(self.task.shares):
            settle(trace, self.task.shares[number])
        result = None
        if in_scope := is_wanted and scope.has_requests(trace):
            scenario = self.assignment.scenario(staging)
            result = self.job.run(
                SessionInScope(measured, scenario, scope.counted(trace), scope.zone)
            )
        names = names_in(trace) if self.job.needs_sizes else set()
        original = staging.file if staging else None
        return Finding(original, in_scope, trace.problems, *said, mark, names, Raw(encode(result)))

    def _all(self) -> Iterator[tuple[MeasuredSession, bool, Bookmark]]:
        """Each session's numbers, and whether its header is in scope."""
        task, keys, key = self.task, self.task.keys, None
        if keys and self.content and self.job.needs_sizes:
            key = keys.traces(task.source, self.content)
        known = task.kept or self._cached(key)
        numbers = [(_decoded(each), each.is_wanted, each.bookmark) for each in known]
        if known and (task.source.size is None or all(self._suffices(*n[:2]) for n in numbers)):
            self.kept = known if self.holds and not task.kept else []
            del known
            yield from numbers
            return
        same = (measured for measured, _, _ in numbers)
        for session in sessions_in(task.source, on_read=self.given.has_read):
            self._check_unchanged()
            is_wanted = self.scope.has_session(session.header)
            mark = bookmark(session, task.source)
            measured = self._measured(
                session, is_wanted, next(same, None) if self.content else None
            )
            is_long = self.job.needs_sizes and len(measured.trace.steps) > _MANY_STEPS
            if is_long:
                self.given.make_room()
            if key or self.holds or is_long:
                parts = encode(measured.trace), encode(measured.notes)
                self.kept.append(Kept(*parts, is_wanted, mark, measured.staging))
            if is_long:  # its numbers lie scattered through the text's memory, and so hold it all
                del measured
                gc.collect()
                measured = _decoded(self.kept[-1])
            yield measured, is_wanted, mark
        if keys and key and not any(each.staging for each in self.kept):
            self.records[key] = encode(self.kept)

    def _check_unchanged(self) -> None:
        """Pi may be writing to it."""
        if self.content:
            with opened(self.task.source):
                if state_of(self.task.source.path) != self.content.state:
                    self.content = None

    def _measured(
        self, read: Session, is_wanted: bool, same: MeasuredSession | None
    ) -> MeasuredSession:
        """What another command has measured and noted stands, and is added to."""
        if same and not (read.staged or self._lacks_uses(same)):
            session, measured = read, same
        else:
            session, measured = self.assignment.prepare(read, is_wanted and self.job.needs_sizes)
        stacks = self._stacks(measured) if is_wanted else []
        for stack in stacks:
            if self.job.needs_uses:
                find_uses(session, measured)
            inspect(session, measured, stack, self.given.map)
        if self.job.needs_sizes:  # the reader still holds the text, and the replays need the room
            read.entries.clear()
        return measured

    def _stacks(self, measured: MeasuredSession) -> list[tuple[Stage, ...]]:
        if measured.staging is None:
            return self.assignment.usual_stacks
        return self.assignment.stacks(self.assignment.scenario(measured.staging))

    def _lacks_uses(self, measured: MeasuredSession) -> bool:
        return (
            self.job.needs_uses and measured.trace.pieces is None and bool(self._stacks(measured))
        )

    def _suffices(self, measured: MeasuredSession, is_wanted: bool) -> bool:
        has_notes = all(map(measured.has, self._stacks(measured)))
        return not is_wanted or (has_notes and not self._lacks_uses(measured))

    def _cached(self, key: str | None) -> list[Kept]:
        data = self.task.keys.cache.get(key) if self.task.keys and key else None
        return msgspec.msgpack.decode(data, type=list[Kept]) if data else []


def _decoded(kept: Kept) -> MeasuredSession:
    return MeasuredSession(
        msgspec.msgpack.decode(kept.trace, type=Trace),
        msgspec.msgpack.decode(kept.notes, type=dict[str, Notes]),
        kept.staging,
    )
