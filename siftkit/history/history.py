"""A set of inputs, and running jobs and stages over it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from siftkit.errors import InputError, NotASession
from siftkit.history.cache import Cache
from siftkit.history.job import Job
from siftkit.history.scope import Scope
from siftkit.history.task import Done, Finding, Kept, Plan, Task, describe, work
from siftkit.history.workers import Workers
from siftkit.ledger.bill import Owners
from siftkit.ledger.catalogue import Catalogue
from siftkit.session.find import Source, display_path, find_sources
from siftkit.session.model import Problem
from siftkit.settings.model import Choices

Result = TypeVar("Result")

_PROBLEMS_SHOWN_PER_FILE = 20
# Below these sizes, starting workers takes longer than the work.
_BYTES_WORTH_WORKERS = {False: 12 * 2**20, True: 2**20}
_DOMINANT = 1.5  # times a worker's fair share


class Surveyed(Struct, Generic[Result]):
    file: str
    started: float
    staged: bool
    problems: list[Problem]
    result: Result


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
        self.choices, self.catalogue, self.scope = choices, catalogue, scope or Scope()
        self.strict, self.jobs, self.cache = strict, jobs, cache
        self.progress = progress
        self._warn = warn
        self._warned: set[str] = set()
        self.refused: list[str] = []  # named inputs that could not be read
        self.unreadable: list[str] = []  # those, and sessions in folders that could not
        self.keep_traces = False  # for jobs that follow, which must need no more than the first
        self._kept: dict[Source, list[Kept]] = {}

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._warn(message)

    def survey(self, job: Job[Result]) -> list[Surveyed[Result]]:
        """The job's result for each session, in the order of the inputs."""
        plan = Plan(job, self.choices, self.catalogue, self.scope)
        plan.settings(None)  # refuse bad settings before any work
        tasks = [
            Task(each, plan, self.cache, (), self.keep_traces, self._kept.get(each))
            for each in self.sources
        ]
        with Workers(self.jobs) as workers:
            first = self._run(tasks, workers)
            self.sort_failures({source: done.failure for source, done in first.items()})
            findings = {source: _findings(done) for source, done in first.items()}
            chosen = self._real_or_simulated(findings)
            again = [
                replace(task, inherited=copies, kept=self._kept.get(task.source))
                for task in tasks
                if any(copies := chosen.inherited(task.source))
            ]
            second = self._run(again, workers)
            for source, done in second.items():
                if done.failure:
                    raise InputError(describe(source, done.failure))
                findings[source] = _findings(done)
        if self.cache and any(done.wrote for done in (*first.values(), *second.values())):
            self.cache.trim()
        results = []
        decoder: msgspec.msgpack.Decoder[Any] = msgspec.msgpack.Decoder(job.result)
        for source, number in chosen.sessions:
            finding = findings[source][number]
            if finding.in_scope:
                file, staged = finding.original or source.label, finding.original is not None
                self.report_problems(file, finding.problems, staged)
                results.append(
                    Surveyed(
                        file,
                        finding.started,
                        staged,
                        finding.problems,
                        decoder.decode(finding.result),
                    )
                )
        if not results:
            raise self.nothing_found()
        return results

    def _run(self, tasks: list[Task], workers: Workers) -> dict[Source, Done]:
        results: dict[Source, Done] = {}
        total, finished = sum(task.source.size or 0 for task in tasks), 0
        for task, done in self._results(tasks, total, workers):
            results[task.source] = done
            if done.kept:
                self._kept[task.source] = done.kept
            finished += task.source.size or 0
            self.progress(finished / (total or 1))
        return {task.source: results[task.source] for task in tasks}

    def _results(
        self, tasks: list[Task], total: int, workers: Workers
    ) -> Iterator[tuple[Task, Done]]:
        """Files go to the workers whole; one that would outlast the rest is shared by result."""
        files = [
            task for task in tasks if 0 < (task.source.size or 0) <= _DOMINANT * total / self.jobs
        ]
        files.sort(key=lambda task: -(task.source.size or 0))
        size = sum(task.source.size or 0 for task in files)
        if (
            self.jobs == 1
            or len(files) < 2
            or size < _BYTES_WORTH_WORKERS[files[0].plan.job.needs_sizes]
        ):
            files = []
        if files:
            batches = _batches(files, size // (12 * self.jobs))
            yield from zip(files, workers.map(work, batches, ahead=len(files)), strict=True)
        done = {task.source for task in files}
        for task in tasks:
            if task.source not in done:
                if task.plan.job.needs_sift(task.plan.settings(None)):
                    workers.prepare_to_share(task.source.size)
                yield task, work(task, workers.share)

    def sort_failures(self, failures: dict[Source, InputError | None]) -> None:
        """A bad input among many is passed over. Alone, or with `strict`, it is fatal."""
        skipped: Counter[str] = Counter()
        for source, failure in failures.items():
            if failure is None:
                continue
            if isinstance(failure, NotASession) and not source.named:
                skipped[str(failure)] += 1
                continue
            message = describe(source, failure)
            if self.strict or len(self.sources) == 1:
                raise InputError(message)
            self.warn(f"{message}; left out")
            self.unreadable.append(source.label)
            if source.named:
                self.refused.append(source.label)
        if count := skipped.total():
            self.warn(
                "skipped 1 file that is not a Pi session"
                if count == 1
                else f"skipped {count} files that are not Pi sessions"
            )

    def report_problems(self, file: str, problems: list[Problem], staged: bool = False) -> None:
        lines = [f"{file}:{problem.line}: {problem.message}" for problem in problems]
        if self.strict and lines:
            more = f" (and {len(lines) - 1} more)" if lines[1:] else ""
            raise InputError(f"{lines[0]}{more}; leave out --strict to read the rest")
        if staged:  # its first stage has told of them
            return
        for line in lines[:_PROBLEMS_SHOWN_PER_FILE]:
            self.warn(line)
        if hidden := len(lines[_PROBLEMS_SHOWN_PER_FILE:]):
            self.warn(f"{file}: {hidden} more problems like these")

    def leave_out_simulated(self, source: Source) -> None:
        self.warn(f"{source.label}: simulated by siftkit, so left out of the recorded sessions")

    def nothing_found(self) -> InputError:
        places = ", ".join(
            "standard input" if path == "-" else display_path(path) for path in self.paths[:3]
        )
        narrowed = (
            " within --since, --until, --project and --model" if self.scope != Scope() else ""
        )
        return InputError(
            f"no Pi session found in {places}{narrowed}; name a session file or a folder of them"
        )

    def _real_or_simulated(self, findings: dict[Source, list[Finding]]) -> "_Chosen":
        sessions = {
            (source, number): each
            for source, found in findings.items()
            for number, each in enumerate(found)
        }
        simulated = [source for (source, _), each in sessions.items() if each.original is not None]
        if simulated and len(simulated) < len(sessions):
            if named := next((source for source in simulated if source.named), None):
                raise InputError(
                    f"{named.label} holds a simulated session, which cannot be mixed with"
                    " recorded ones; read them apart"
                )
            for source in simulated:
                self.leave_out_simulated(source)
            sessions = {key: each for key, each in sessions.items() if each.original is None}
        return _Chosen(sessions, findings)


class _Chosen:
    """The sessions to report, and the entries of each that an older one holds too."""

    def __init__(
        self, sessions: dict[tuple[Source, int], Finding], findings: dict[Source, list[Finding]]
    ) -> None:
        self.sessions, self._findings = list(sessions), findings
        owners = Owners()
        by_age = sorted(
            sessions, key=lambda key: (sessions[key].started, len(sessions[key].prints))
        )
        self._copies = {key: tuple(owners.inherited(sessions[key].prints)) for key in by_age}

    def inherited(self, source: Source) -> tuple[tuple[int, ...], ...]:
        return tuple(
            self._copies.get((source, number), ()) for number in range(len(self._findings[source]))
        )


def _findings(done: Done) -> list[Finding]:
    return msgspec.msgpack.decode(done.findings, type=list[Finding])


def _batches(tasks: list[Task], target_bytes: int) -> Iterator[list[Task]]:
    batch, size = [], 0
    for task in tasks:
        batch.append(task)
        size += task.source.size or 0
        if size >= target_bytes or task is tasks[-1]:
            yield batch
            batch, size = [], 0
