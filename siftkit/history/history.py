"""A set of inputs, and running jobs and stages over it."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from itertools import groupby
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.errors import InputError, NotASession
from siftkit.history import warnings
from siftkit.history.cache import Cache
from siftkit.history.calendar import Zone
from siftkit.history.choose import chosen
from siftkit.history.contents import Content, Contents
from siftkit.history.deduplication import BilledElsewhere, divided
from siftkit.history.headings import Heading, Headings
from siftkit.history.help import Help, MainHelp, Meter
from siftkit.history.job import Job, SessionInScope
from siftkit.history.misspelt import misspelt
from siftkit.history.reading import describe
from siftkit.history.scope import Scope
from siftkit.history.task import Assignment, Done, Finding, Kept, Keys, Task
from siftkit.history.visit import Opening, Visit, Visitor
from siftkit.history.workers import Workers
from siftkit.scenario.choices import Choices
from siftkit.session.find import Source, find_sources
from siftkit.session.model import Problem

Result = TypeVar("Result")
Work = TypeVar("Work", Task, Visit)
Place = tuple[Source, int]  # of a session

# Below these sizes, starting workers takes longer than the work.
_BYTES_WORTH_WORKERS = {False: 12 * 2**20, True: 2**20}
_DOMINANT = 1.5  # times a worker's fair share
_LARGEST_VISIT_BY_A_WORKER = 16 * 2**20  # its output waits in memory


class SessionResult(Struct, Generic[Result]):
    file: str
    started: float
    staged: bool
    problems: list[Problem]
    result: Result
    parent: int | None = None  # of a subagent: the index of the session that ran it
    heading: Callable[[], Heading] = Heading  # reads the file
    zone: Zone = Zone()


class NoJob(Job[None], frozen=True):
    result = None
    needs_sizes = False

    def run(self, session: SessionInScope) -> None:
        return None


def _quiet(*_: object) -> None:
    pass


class History:
    """`warn` gets each warning; `progress` gets the share of the work that is done."""

    def __init__(
        self,
        paths: Sequence[str],
        choices: Choices,
        catalogue: Catalogue,
        *,
        scope: Scope | None = None,
        strict: bool = False,
        jobs: int = 1,
        cache: Cache | None = None,
        warn: Callable[[str], None] = _quiet,
        progress: Callable[[float], None] = _quiet,
    ) -> None:
        self.paths, self.sources = list(paths), find_sources(paths)
        self.choices, self.catalogue = choices, catalogue
        self.scope = chosen(scope or Scope(), self.sources)
        self.zone = self.scope.zone
        self.strict, self.jobs, self.cache = strict, jobs, cache
        self.progress = progress
        self._warn = warn
        self._warned: set[str] = set()
        self.refused: list[str] = []  # named inputs that could not be read
        self.unreadable: list[str] = []  # those, and sessions in folders that could not
        self.failures: dict[Source, InputError] = {}  # of every file that gave no session
        self.keep_traces = False  # for jobs that follow, which must need no more than the first
        self.workers: Workers | None = None  # that outlast one survey
        self.shown: dict[Place, BilledElsewhere] = {}  # the sessions of the latest
        self.is_slow = False  # the smallest file is worth a worker
        self._kept: dict[Source, list[Kept]] = {}
        self.contents: dict[Source, Content] = {}  # as the latest pass found them
        self._hashed = cache and Contents(cache, self.paths)
        self._wrote = False
        self.names: set[str] = set()  # of the tools and sections in the sessions read so far
        self._headings = Headings()
        self._skipped: Counter[str] = Counter()  # files in folders, by what they seem to be

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._warn(message)

    def survey(self, job: Job[Result]) -> list[SessionResult[Result]]:
        """The job's result for each session, in the order of the inputs."""
        assignment = self.assignment(job)
        assignment.scenario()  # refuse bad settings before any work
        with nullcontext(self.workers) if self.workers else Workers(self.jobs) as workers:
            tasks, findings, shares, parents = self._first_pass(assignment, workers)
            again = [
                replace(self._task(task.source, assignment, task.keys), shares=own)
                for task in tasks
                if any(own := _shares_in(task.source, shares))
            ]
            for source, done in self._run(again, workers).items():
                if isinstance(done, InputError):
                    raise InputError(describe(source, done))
                findings |= _findings(source, done)
        if self._hashed:
            self._hashed.save(self.contents.values())
        if self.cache and self._wrote:
            self.cache.trim()
            self._wrote = False
        shown = self.shown = {
            at: shares[at] for at, each in findings.items() if at in shares and each.in_scope
        }
        if not shown:
            raise self.nothing_found()
        indexes = {place: index for index, place in enumerate(shown)}
        decoder: msgspec.msgpack.Decoder[Any] = msgspec.msgpack.Decoder(job.result)
        results = []
        for place in shown:
            found = findings[place]
            file, staged = found.original or place[0].label, found.original is not None
            self.report_problems(file, found.problems, staged)
            self.names |= found.names
            result = decoder.decode(found.result)
            parent = indexes.get(parents[place]) if place in parents else None
            heading = partial(self._headings.get, *place, found.bookmark)
            started = found.started
            results.append(
                SessionResult(
                    file, started, staged, found.problems, result, parent, heading, self.zone
                )
            )
        if job.needs_sizes:
            self._warn_of_misspelt_names()
        return results

    def visit(self, visitor: Visitor, *, in_workers: bool = False) -> Generator[Any, None, None]:
        """All that the visitor gives for each session, in order and as it comes."""
        assignment, failures, kinds = self.assignment(NoJob()), {}, set()
        with Workers(self.jobs) as workers:
            shares: dict[Place, BilledElsewhere] = {}
            if self.scope.narrows and all(each.size is not None for each in self.sources):
                # Whoever reads the output will not see the sessions that are left out.
                shares = self._first_pass(assignment, workers)[2]
            visits = [
                Visit(each, assignment, visitor, _shares_in(each, shares)) for each in self.sources
            ]
            largest = _LARGEST_VISIT_BY_A_WORKER * in_workers
            for source, item in self._read(visits, workers, largest, 0):
                if isinstance(item, InputError):
                    failures[source] = item
                elif isinstance(item, Opening):
                    kinds.add(item.staged)
                    if len(kinds) > 1:
                        raise InputError(
                            f"{source.label}: simulated and recorded sessions cannot be read"
                            " together; name one kind only"
                        )
                    self.report_problems(item.file, item.problems, item.staged)
                    self.names |= item.names
                else:
                    yield item
        self.sort_failures(failures)
        if not kinds:
            raise self.nothing_found()
        self._warn_of_misspelt_names()

    def _warn_of_misspelt_names(self) -> None:
        for each in misspelt(self.choices, self.names):
            self.warn(each)

    def assignment(self, job: Job[Any]) -> Assignment:
        return Assignment(job, self.choices, self.catalogue, self.scope)

    def _first_pass(
        self, assignment: Assignment, workers: Workers
    ) -> tuple[list[Task], dict[Place, Finding], dict[Place, BilledElsewhere], dict[Place, Place]]:
        """Each session as if it were alone, and then what of it others pay for."""
        keys = Keys.of(assignment, self.cache)
        tasks = [self._task(each, assignment, keys) for each in self.sources]
        results = self._run(tasks, workers)
        self.sort_failures(
            {at: each for at, each in results.items() if isinstance(each, InputError)}
        )
        findings: dict[Place, Finding] = {}
        passed_over = []
        for source, done in results.items():
            if isinstance(done, Done):
                findings |= _findings(source, done)
                passed_over += [source] * done.passed_over
        if passed_over and any(each.in_scope and each.may_share for each in findings.values()):
            outside = replace(assignment, job=NoJob())
            keys = Keys.of(outside, self.cache)
            others = [
                replace(self._task(each, outside, keys), keep=False, may_pass_over=False)
                for each in passed_over
            ]
            for source, done in self._run(others, workers).items():
                if isinstance(done, Done):
                    hidden = _findings(source, done).items()
                    findings |= {at: replace(each, in_scope=False) for at, each in hidden}
        usable = self._real_or_simulated(findings)
        shares, parents = self._divided(usable)
        if self.scope.is_one_session:  # it keeps its subagents' spend, as if it had been named
            children = {child for child, at in parents.items() if usable[at].in_scope}
            if children := {child for child in children if not usable[child].in_scope}:
                shares, parents = self._divided(
                    {at: usable[at] for at in usable if at not in children}
                )
        wanted = {place[0] for place, each in usable.items() if each.in_scope}
        return [each for each in tasks if each.source in wanted], findings, shares, parents

    def _task(self, source: Source, assignment: Assignment, keys: Keys | None) -> Task:
        if source.size is None:
            return Task(source, assignment, None, kept=self._kept.get(source))
        content, kept = self.contents.get(source), self._kept.get(source)
        if self._hashed and not kept:  # else it is the content that the traces are of
            content = self._hashed.get(source.path)
        return Task(source, assignment, keys, content, (), self.keep_traces, kept)

    def _divided(
        self, findings: dict[Place, Finding]
    ) -> tuple[dict[Place, BilledElsewhere], dict[Place, Place]]:
        """Each session's share, and each subagent's parent."""
        places, claims = list(findings), [each.claims for each in findings.values()]
        files = [each.original or place[0].path for place, each in findings.items()]
        are_files = all(each.size is not None for each in self.sources)
        shares, parents = divided(claims, files, self.cache if are_files else None)
        return (
            {place: shares.get(at, BilledElsewhere()) for at, place in enumerate(places)},
            {places[child]: places[parent] for child, parent in parents.items()},
        )

    def _run(self, tasks: list[Task], workers: Workers) -> dict[Source, Done | InputError]:
        """The largest go to the workers first; one that would outlast the rest is not given."""
        results: dict[Source, Done | InputError] = {
            task.source: found for task in tasks if (found := task.cached())
        }
        waiting = [task for task in tasks if task.source not in results]
        total = sum(task.source.size or 0 for task in waiting)
        by_size = sorted(waiting, key=lambda task: -(task.source.size or 0))
        largest, batch = _DOMINANT * total / self.jobs, total // (12 * self.jobs)
        results.update(self._read(by_size, workers, largest, batch))
        for source, done in results.items():
            if isinstance(done, Done):
                self._wrote |= done.wrote
                if done.content:
                    self.contents[source] = done.content
                else:
                    self.contents.pop(source, None)
                if done.kept:
                    self._kept[source] = done.kept
        return {task.source: results[task.source] for task in tasks}

    def _read(
        self, works: list[Work], workers: Workers, largest: float, batch_bytes: int
    ) -> Iterator[tuple[Source, Any]]:
        """The one loop over files. Those up to `largest` go to the workers whole; in the others,
        the workers share the tool results. A failure is one more item."""
        meter = Meter(sum(work.source.size or 0 for work in works), self.progress)
        for is_small, found in groupby(works, lambda work: 0 < (work.source.size or 0) <= largest):
            group = list(found)
            size = sum(work.source.size or 0 for work in group)
            is_heavy = isinstance(group[0], Visit) or group[0].assignment.job.needs_sizes
            if is_heavy and self.jobs > 1:
                import_module("siftkit.scenario.simulation")  # once, and not in every worker
            outputs: Iterator[Iterable[Any]]
            is_worth = self.is_slow or size > _BYTES_WORTH_WORKERS[is_heavy]
            if is_small and self.jobs > 1 and group[1:] and is_worth:
                ahead = len(group) if batch_bytes else 2 * self.jobs
                outputs = workers.map(_all_items, _batches(group, batch_bytes), ahead)
            else:
                outputs = (
                    _items(work, MainHelp(work.source.size or 0, meter, workers, is_heavy))
                    for work in group
                )
            for work, items in zip(group, outputs, strict=True):
                yield from ((work.source, item) for item in items)
                meter.finish(work.source.size or 0)

    def sort_failures(self, failures: dict[Source, InputError]) -> None:
        """A bad input among many is passed over. If none is left, or with `strict`, it is fatal."""
        self.failures |= failures
        skipped: dict[Source, NotASession] = {}
        for source, failure in failures.items():
            if isinstance(failure, NotASession) and not source.named:
                skipped[source] = failure
                continue
            message = describe(source, failure)
            if self.strict or len(failures) == len(self.sources):
                raise InputError(message)
            self.warn(warnings.left_out(message, str(failure)))
            self.unreadable.append(source.label)
            if source.named:
                self.refused.append(source.label)
        if skipped:
            self._skipped = Counter(map(str, skipped.values()))
            for each in warnings.skipped(skipped):
                self.warn(each)

    def report_problems(self, file: str, problems: list[Problem], staged: bool = False) -> None:
        if self.strict and problems:
            more = f" (and {len(problems) - 1} more)" if problems[1:] else ""
            first = warnings.of_problem(file, problems[0])
            raise InputError(f"{first}{more}; leave out --strict to read the rest")
        if not staged:  # else its first stage has told of them
            for each in warnings.of_problems(file, problems):
                self.warn(each)

    def leave_out_simulated(self, source: Source) -> None:
        self.warn(warnings.simulated(source.label))

    def nothing_found(self) -> InputError:
        return warnings.nothing_found(self.paths, self.scope, self._skipped)

    def _real_or_simulated(self, findings: dict[Place, Finding]) -> dict[Place, Finding]:
        simulated = [source for (source, _), each in findings.items() if each.original is not None]
        if not simulated or len(simulated) == len(findings):
            return findings
        if named := next((source for source in simulated if source.named), None):
            raise InputError(
                f"{named.label} holds a simulated session, which cannot be mixed with"
                " recorded ones; read them apart"
            )
        for source in simulated:
            self.leave_out_simulated(source)
        return {place: each for place, each in findings.items() if each.original is None}


def _items(work: Task | Visit, given: Help) -> Iterator[Any]:
    try:
        yield from work.run(given)
    except InputError as failure:
        yield failure


def _all_items(work: Task | Visit) -> list[Any]:
    return list(_items(work, Help()))


def _findings(source: Source, done: Done) -> dict[Place, Finding]:
    found = msgspec.msgpack.decode(done.findings, type=list[Finding])
    return {(source, number): each for number, each in enumerate(found)}


def _shares_in(source: Source, shares: dict[Place, BilledElsewhere]) -> tuple[BilledElsewhere, ...]:
    found: list[BilledElsewhere] = []
    while (source, len(found)) in shares:
        found.append(shares[source, len(found)])
    return tuple(found)


def _batches(works: list[Work], target_bytes: int) -> Iterator[list[Work]]:
    batch, size = [], 0
    for work in works:
        batch.append(work)
        size += work.source.size or 0
        if size >= target_bytes or work is works[-1]:
            yield batch
            batch, size = [], 0
