"""A job's work on one input file, which may run in a worker process."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import asdict

from siftkit.history.cache import Cache, file_digest
from siftkit.history.headings import Bookmark, bookmark
from siftkit.history.job import Case, Job
from siftkit.history.misspelt import names_in
from siftkit.history.owners import Claims, Share, claims_of, settle
from siftkit.history.reading import opened, sessions_in
from siftkit.history.scope import Scope
from siftkit.ledger.catalogue import Catalogue
from siftkit.ledger.trace import Trace
from siftkit.measure.outline import lies_with_a_relative
from siftkit.pipe.staging import Staging
from siftkit.scenario.choices import Choices, Scenario
from siftkit.scenario.prepare import Prepared, find_uses, inspect, prepare
from siftkit.session.find import Source
from siftkit.session.model import Problem, Session
from siftkit.stages.stage import Notes, Stage

if TYPE_CHECKING:
    from siftkit.stages.inspection import Mapper

encode = msgspec.msgpack.encode


class Assignment(Struct, frozen=True):
    """All that the result for a file depends on, besides its content."""

    job: Job[Any]
    choices: Choices
    catalogue: Catalogue
    scope: Scope

    def scenario(self, staging: Staging | None = None) -> Scenario:
        staged = None
        if staging:
            plain = self.choices.resolve(self.job.defaults).values
            staged = {name: plain[name] for name in self.job.staged_defaults} | staging.values()
        return self.choices.resolve(self.job.defaults, staged)

    def stacks(self, own: Scenario) -> list[tuple[Stage, ...]]:
        """The stages of each scenario that the job will price."""
        return list(dict.fromkeys(each.stages for each in self.job.scenarios(own)))

    def fingerprints(self) -> list[object] | None:
        """Of the stages that are not just siftkit's own code; None if one cannot be known."""
        found: dict[str, object] = {}
        for stack in self.stacks(self.scenario()):
            for stage in stack:
                if (fingerprint := stage.fingerprint()) is None:
                    return None
                if fingerprint:
                    found[stage.label] = stage.label, fingerprint, asdict(stage)
        return list(found.values())

    def prepare(self, session: Session, sizes: bool = True) -> tuple[Session, Prepared]:
        given = self.choices.options if session.staged else self.choices.given
        return prepare(session, self.catalogue, given.get("tokenizer"), sizes=sizes)


class Kept(Struct):
    """A session's numbers, held for a second pass or cached."""

    trace: bytes
    notes: bytes
    is_wanted: bool
    bookmark: Bookmark
    staging: Staging | None = None


class Finding(Struct):
    original: str | None  # the file that a staged session came from
    in_scope: bool
    problems: list[Problem]
    claims: Claims
    bookmark: Bookmark
    names: set[str]  # of its tools and sections
    result: Raw


class Done(Struct):
    findings: bytes = b"\x90"  # an encoded list of Finding: that crosses processes fastest
    kept: list[Kept] | None = None
    wrote: bool = False
    passed_over: bool = False  # its bytes showed that it is out of scope


class Task(Struct, frozen=True):
    source: Source
    assignment: Assignment
    cache: Cache | None
    shares: tuple[Share, ...] = ()  # for each session of the file
    keep: bool = False
    kept: list[Kept] | None = None
    may_pass_over: bool = True

    def run(self, mapper: "Mapper") -> Iterator[Done]:
        yield _Work(self, mapper).run()


class _Work:
    def __init__(self, task: Task, mapper: "Mapper") -> None:
        self.task, self.assignment, self.mapper = task, task.assignment, mapper
        self.job, self.scope = task.assignment.job, task.assignment.scope
        self.stages = self.assignment.fingerprints() if task.cache else None
        is_cacheable = task.source.size is not None and self.stages is not None
        self.cache = task.cache if is_cacheable else None
        self.holds = task.keep or task.source.size is None
        self.kept: list[Kept] = task.kept or []
        self.records: dict[str, bytes] = {}
        self.content: object = None

    def run(self) -> Done:
        task, cache, path = self.task, self.cache, self.task.source.path
        if task.source.size is not None:
            with opened(task.source):
                if task.may_pass_over and self.scope.rules_out(path):
                    return Done(passed_over=True)
                if cache:
                    state = _state(path)
                    self.content = file_digest(path), lies_with_a_relative(path), self.stages
        if cache:
            key = cache.key(self.content, type(self.job).__name__, self.assignment, task.shares)
            if (findings := cache.get(key)) is not None:
                return Done(findings, task.kept)
        findings = encode([self._finding(number, *each) for number, each in enumerate(self._all())])
        if cache:
            with opened(task.source):
                unchanged = _state(path) == state  # Pi may be writing to it
            for name, data in (self.records | {key: findings}).items() if unchanged else ():
                cache.put(name, data)
        return Done(findings, self.kept if self.holds else None, wrote=bool(cache))

    def _finding(self, number: int, prepared: Prepared, is_wanted: bool, mark: Bookmark) -> Finding:
        scope, trace, staging = self.scope, prepared.trace, prepared.staging
        claims = claims_of(trace)
        if number < len(self.task.shares):
            settle(trace, self.task.shares[number])
        result = None
        if in_scope := is_wanted and scope.has_requests(trace):
            scenario = self.assignment.scenario(staging)
            result = self.job.run(Case(prepared, scenario, scope.counted(trace), scope.zone))
        names = names_in(trace) if self.job.needs_sizes else set()
        original = staging.file if staging else None
        return Finding(original, in_scope, trace.problems, claims, mark, names, Raw(encode(result)))

    def _all(self) -> Iterator[tuple[Prepared, bool, Bookmark]]:
        """Each session's numbers, and whether its header is in scope."""
        key = self._trace_key()
        known = self.kept or self._cached(key)
        if known:
            numbers = [(_decoded(each), each.is_wanted, each.bookmark) for each in known]
            if self.task.source.size is None or all(
                self._suffices(prepared) for prepared, is_wanted, _ in numbers if is_wanted
            ):
                self.kept = known
                yield from numbers
                return
        self.kept = []
        for session in sessions_in(self.task.source):
            is_wanted = self.scope.has_session(session.header)
            mark = bookmark(session, self.task.source)
            session, prepared = self.assignment.prepare(session, is_wanted and self.job.needs_sizes)
            for stack in self._stacks(prepared) if is_wanted else ():
                if self.job.needs_uses:
                    find_uses(session, prepared)
                inspect(session, prepared, stack, self.mapper)
            del session
            if key or self.holds:
                trace, notes = encode(prepared.trace), encode(prepared.notes)
                self.kept.append(Kept(trace, notes, is_wanted, mark, prepared.staging))
            yield prepared, is_wanted, mark
        if key and not any(each.staging for each in self.kept):
            self.records[key] = encode(self.kept)

    def _stacks(self, prepared: Prepared) -> list[tuple[Stage, ...]]:
        return self.assignment.stacks(self.assignment.scenario(prepared.staging))

    def _suffices(self, prepared: Prepared) -> bool:
        stacks = self._stacks(prepared)
        lacks_uses = stacks and self.job.needs_uses and prepared.trace.pieces is None
        return not lacks_uses and all(map(prepared.has, stacks))

    def _trace_key(self) -> str | None:
        if not (self.cache and self.job.needs_sizes):
            return None
        tokenizer = self.assignment.choices.given.get("tokenizer")
        return self.cache.key(
            self.content, tokenizer, self.assignment.catalogue, self.scope.of_sessions
        )

    def _cached(self, key: str | None) -> list[Kept]:
        data = self.cache.get(key) if self.cache and key else None
        return msgspec.msgpack.decode(data, type=list[Kept]) if data else []


def _decoded(kept: Kept) -> Prepared:
    return Prepared(
        msgspec.msgpack.decode(kept.trace, type=Trace),
        msgspec.msgpack.decode(kept.notes, type=dict[str, Notes]),
        kept.staging,
    )


def _state(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns
