"""The work on one input file, which may run in a worker process."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

import msgspec
from msgspec import Raw, Struct

from siftkit.errors import InputError, NotASession
from siftkit.history.cache import Cache, file_digest
from siftkit.history.job import Case, Job
from siftkit.history.scope import Scope
from siftkit.ledger.bill import Fingerprint, fingerprints
from siftkit.ledger.catalogue import Catalogue
from siftkit.ledger.trace import Trace
from siftkit.session.find import STDIN, Source
from siftkit.session.model import Problem, Session
from siftkit.session.read import read_sessions
from siftkit.settings.model import Choices, Settings, Values
from siftkit.stages.prepare import traced

if TYPE_CHECKING:
    from siftkit.stages.compress import Mapper

encode = msgspec.msgpack.encode


class Plan(Struct, frozen=True):
    """All that the result for a file depends on, besides its content."""

    job: Job[Any]
    choices: Choices
    catalogue: Catalogue
    scope: Scope

    def settings(self, staged: Values | None) -> Settings:
        if staged is not None:
            plain = self.job.defaults | self.choices.ambient
            staged = {name: plain[name] for name in self.job.staged_defaults} | staged
        return self.choices.resolve(self.job.defaults, staged)


class Kept(Struct):
    """A session's trace, held for a second pass."""

    trace: bytes
    original: str | None = None  # the file that a staged session came from
    staged: Values | None = None


class Task(Struct, frozen=True):
    source: Source
    plan: Plan
    cache: Cache | None
    inherited: tuple[tuple[int, ...], ...] = ()  # for each session of the file
    keep: bool = False
    kept: list[Kept] | None = None


class Finding(Struct):
    original: str | None
    started: float
    in_scope: bool
    problems: list[Problem]
    prints: list[Fingerprint]
    result: Raw


class Done(Struct):
    findings: bytes = b"\x90"  # an encoded list of Finding: that crosses processes fastest
    kept: list[Kept] | None = None
    failure: InputError | None = None
    wrote: bool = False


@contextmanager
def opened(source: Source) -> Iterator[io.BufferedIOBase]:
    try:
        if source.path == STDIN:
            yield cast(io.BufferedIOBase, sys.stdin.buffer)
        else:
            with open(source.path, "rb") as stream:
                yield stream
    except OSError as error:
        raise InputError(error.strerror or "it cannot be read") from None


def sessions_in(source: Source, scope: Scope, keep_images: bool = False) -> Iterator[Session]:
    with opened(source) as stream:
        if source.size is not None and scope.rules_out(source.path):
            return
        for session in read_sessions(stream, source.label, keep_images=keep_images):
            if scope.has_session(session.header):
                yield session


def describe(source: Source, failure: InputError) -> str:
    lead = "not a Pi session: " if isinstance(failure, NotASession) else ""
    return f"{source.label}: {lead}{failure}"


def work(task: Task, mapper: "Mapper" = map) -> Done:
    try:
        return _Work(task, mapper).run()
    except InputError as failure:
        return Done(failure=failure)


class _Work:
    def __init__(self, task: Task, mapper: "Mapper") -> None:
        self.task, self.plan, self.mapper = task, task.plan, mapper
        self.cache = task.cache if task.source.size is not None else None
        self.kept: list[Kept] = []
        self.records: dict[str, bytes] = {}
        self.digest = b""

    def run(self) -> Done:
        task, cache, plan = self.task, self.cache, self.plan
        if cache:
            with opened(task.source):
                if plan.scope.rules_out(task.source.path):
                    return Done()
                state, self.digest = _state(task.source.path), file_digest(task.source.path)
            key = cache.key(self.digest, type(plan.job).__name__, plan, task.inherited)
            if (findings := cache.get(key)) is not None:
                return Done(findings, task.kept)
        findings = encode(
            [self._finding(number, *each) for number, each in enumerate(self._traces())]
        )
        if cache:
            with opened(task.source):
                unchanged = _state(task.source.path) == state  # Pi may be writing to it
            for name, data in (self.records | {key: findings}).items() if unchanged else ():
                cache.put(name, data)
        holds = task.keep or task.source.size is None
        return Done(
            findings, task.kept or (self.kept if holds and self.kept else None), wrote=bool(cache)
        )

    def _finding(
        self, number: int, trace: Trace, original: str | None, settings: Settings
    ) -> Finding:
        scope, steps = self.plan.scope, trace.steps
        counted = scope.counted(trace, self.task.inherited[number] if self.task.inherited else ())
        in_scope = not scope.narrows_requests or any(
            step.usage and scope.has_step(step) for step in steps
        )
        result = self.plan.job.run(Case(trace, settings, counted)) if in_scope else None
        return Finding(
            original,
            trace.started,
            in_scope,
            trace.problems,
            fingerprints(trace),
            Raw(encode(result)),
        )

    def _traces(self) -> Iterator[tuple[Trace, str | None, Settings]]:
        plan, task = self.plan, self.task
        plain = plan.settings(None)
        kept = task.kept or self._cached_traces(plain)
        if kept is not None:
            for each in kept:
                yield (
                    msgspec.msgpack.decode(each.trace, type=Trace),
                    each.original,
                    plan.settings(each.staged),
                )
            return
        cacheable = self.cache and plan.job.needs_sizes
        for session in sessions_in(task.source, plan.scope):
            tokenizer = plan.choices.options.get("tokenizer") if session.staged else plain.tokenizer
            session, trace, staging = traced(
                session, plan.catalogue, tokenizer, sizes=plan.job.needs_sizes
            )
            settings = plan.settings(staging.settings) if staging else plain
            if plan.job.needs_sift(settings) and not trace.sift_ran:
                from siftkit.stages.compress import Compression

                Compression(session, trace, mapper=self.mapper)
            del session
            original, staged = (staging.file, staging.settings) if staging else (None, None)
            if cacheable or task.keep or task.source.size is None:
                self.kept.append(Kept(encode(trace), original, staged))
            yield trace, original, settings
        if cacheable and all(each.staged is None for each in self.kept):
            self.records[self._trace_key(plain, plan.job.needs_sift(plain))] = encode(self.kept)

    def _trace_key(self, settings: Settings, sifted: bool) -> str:
        assert self.cache
        plan = self.plan
        return self.cache.key(
            self.digest, settings.tokenizer, plan.catalogue, plan.scope.project, sifted
        )

    def _cached_traces(self, settings: Settings) -> list[Kept] | None:
        if self.cache and self.plan.job.needs_sizes:
            for sifted in (True,) if self.plan.job.needs_sift(settings) else (False, True):
                if (data := self.cache.get(self._trace_key(settings, sifted))) is not None:
                    return msgspec.msgpack.decode(data, type=list[Kept])
        return None


def _state(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns
