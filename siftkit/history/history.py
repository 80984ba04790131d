"""Runs a job over a history, which is all the sessions that a command was given.

1. `History` finds the files.
2. Each file is measured, and the job runs on its sessions as if they were alone (`one_file.py`).
3. It is settled who pays for the requests that several sessions hold (`deduplication.py`).
4. The job runs again on the few files in which something is billed elsewhere, and on those whose
   simulated summaries are to be as large as other sessions' real ones (`usual_summaries.py`).

Running the job in step 2 means that only its small results stay in memory. `cached_work.py` puts
the cache round steps 2 and 4, and `scheduling.py` spreads them over the cores.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any, Generic, Self, TypeVar

from msgspec import Struct, msgpack
from msgspec.structs import replace

from siftkit.agents.agent import Setup
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.errors import InputError, SettingError
from siftkit.history.bill_job import BillJob, NoJob
from siftkit.history.cache import Cache
from siftkit.history.cached_work import FileResult, FileTask, JobCache, KnownFile
from siftkit.history.calendar import Zone
from siftkit.history.choose import chosen
from siftkit.history.deduplication import BilledElsewhere, settle
from siftkit.history.file_versions import StoredHashes
from siftkit.history.headings import Heading, Headings
from siftkit.history.input_log import InputLog
from siftkit.history.one_file import ConfiguredJob, SessionRecord
from siftkit.history.reading import describe
from siftkit.history.scheduling import Scheduler
from siftkit.history.scope import Scope
from siftkit.history.usual_summaries import with_usual_summaries
from siftkit.history.workers import Workers
from siftkit.scenario.choices import Choices
from siftkit.session.find import Source, find_sources
from siftkit.session.model import Problem
from siftkit.session.names import PI

Result = TypeVar("Result")
Other = TypeVar("Other")
SessionKey = tuple[Source, int]  # a file, and the number of a session in it
Records = dict[SessionKey, SessionRecord]


class SessionResult(Struct, Generic[Result]):
    """Holds a job's result for one session, and says which session that is."""

    file: str
    started: float
    staged: bool
    problems: list[Problem]
    result: Result
    parent: int | None = None  # of a subagent: the index of the session that ran it
    heading: Callable[[], Heading] = Heading  # reads the file
    zone: Zone = Zone()
    agent: str = PI


class Settlement(Struct):
    """Says who pays for what in a history."""

    elsewhere: dict[Source, dict[int, BilledElsewhere]] = {}  # by file and number, if anything is
    parents: dict[SessionKey, SessionKey] = {}  # of subagents


def _ignore(*_: object) -> None:
    pass


class History:
    """Finds the sessions under some paths, and runs jobs over them.

    `warn` gets each warning, and `progress` gets the share of the work that is done.
    `setups` has today's settings by agent, and `on_agent` is told whose sessions were found.
    """

    def __init__(
        self,
        paths: Sequence[str],
        choices: Choices,
        catalogue: Catalogue,
        *,
        scope: Scope | None = None,
        setups: dict[str, Setup] | None = None,
        on_agent: Callable[[str], None] = _ignore,
        strict: bool = False,
        jobs: int = 1,
        cache: Cache | None = None,
        warn: Callable[[str], None] = _ignore,
        progress: Callable[[float], None] = _ignore,
    ) -> None:
        self.paths, self.sources = list(paths), find_sources(paths)
        self.choices, self.catalogue = choices, catalogue
        self.setups = setups or {}
        self.scope = chosen(scope or Scope(), self.sources)
        self.zone = self.scope.zone
        self.jobs, self.progress = jobs, progress
        self.log = log = InputLog(warn, strict, on_agent)
        self.warn, self.failures = log.warn, log.failures
        self.refused, self.unreadable = log.refused, log.unreadable
        self._cache, self._hashes = cache, cache and StoredHashes(cache, self.paths)
        self._known: dict[Source, KnownFile] = {}

    def but(
        self,
        *,
        sources: list[Source] | None = None,
        choices: Choices | None = None,
        jobs: int | None = None,
    ) -> Self:
        """Return a history that differs in these, and shares its warnings and measurements."""
        other = copy(self)
        other.sources = self.sources if sources is None else sources
        other.choices, other.jobs = choices or self.choices, jobs or self.jobs
        return other

    def survey(self, job: BillJob[Result]) -> list[SessionResult[Result]]:
        """Return the job's result for each session, in the order of the inputs."""
        with self.measure(job, for_more_jobs=False) as measured:
            return measured.results

    @contextmanager
    def measure(
        self, job: BillJob[Result], for_more_jobs: bool = True
    ) -> Iterator["MeasuredHistory[Result]"]:
        """Run a first job, and keep the measurements and the workers for jobs that follow."""
        with Workers(self.jobs) as workers:
            yield self._first_job(job, workers, for_more_jobs)

    def _first_job(
        self, job: BillJob[Result], workers: Workers, for_more_jobs: bool
    ) -> "MeasuredHistory[Result]":
        first = _JobRun(self, job, workers, for_more_jobs)
        records = self._run_on_each_file(first)
        settlement = self._settle(records)
        wanted = {key: record for key, record in records.items() if record.in_scope}
        if not wanted:
            raise self.log.nothing_found(self.paths, self.scope)
        informed = self.but(choices=with_usual_summaries(self.choices, wanted.values()))
        outdated = _files(
            key
            for key, record in wanted.items()
            if key[0] in settlement.elsewhere or informed._resizes_summaries(first.job, record)
        )
        second = _JobRun(informed, job, workers, for_more_jobs)
        wanted |= second.again(outdated, settlement, wanted)
        results = self._results(job, wanted, settlement)
        second.missed_cache |= first.missed_cache
        second.save()
        return MeasuredHistory(informed, results, wanted, settlement, workers)

    def _resizes_summaries(self, first: ConfiguredJob, record: SessionRecord) -> bool:
        """Say whether the first run may have simulated summaries of another size than the usual."""
        agent = record.agent
        if record.summaries or self.choices.today.get(agent) == first.choices.today.get(agent):
            return False
        return record.original is not None or first.compacts(agent)

    def settlement(self, workers: Workers) -> Settlement:
        """Settle who pays for what, without running a job."""
        return self._settle(self._run_on_each_file(_JobRun(self, NoJob(), workers)))

    def _run_on_each_file(self, run: "_JobRun") -> Records:
        """Run the job on each session as if it were alone, and report the files that fail."""
        records, failures = run.on(self.sources, may_skip=True)
        self.log.report_failures(failures, len(self.sources))
        read = {*_files(records), *failures}
        skipped = [source for source in self.sources if source not in read]
        if skipped and any(each.in_scope and each.claims.may_share for each in records.values()):
            # A session that is out of scope may be the one that pays.
            outside, _ = _JobRun(self, NoJob(), run.workers).on(skipped)
            records |= {key: replace(each, in_scope=False) for key, each in outside.items()}
        return self._of_one_kind(records)

    def _of_one_kind(self, records: Records) -> Records:
        """Leave out simulated sessions if there are recorded ones, which they would repeat."""
        simulated = [source for (source, _), each in records.items() if each.original is not None]
        if len(simulated) == len(records):
            return records
        if named := next((source for source in simulated if source.named), None):
            raise InputError(
                f"{named.label} holds a simulated session, which cannot be mixed with"
                " recorded ones; read them apart"
            )
        for source in simulated:
            self.log.report_simulated(source)
        return {key: each for key, each in records.items() if each.original is None}

    def _settle(self, records: Records) -> Settlement:
        settlement = _settlement(records)
        if self.scope.is_one_session:  # it keeps its subagents' spend, as if it had been named
            children = {
                child
                for child, parent in settlement.parents.items()
                if records[parent].in_scope and not records[child].in_scope
            }
            if children:
                return _settlement({key: records[key] for key in records if key not in children})
        return settlement

    def _results(
        self, job: BillJob[Result], records: Records, settlement: Settlement
    ) -> list[SessionResult[Result]]:
        """Decode the results for a report, and warn of what was wrong in their sessions."""
        indexes, headings = {key: index for index, key in enumerate(records)}, Headings()
        results = []
        for (key, record), result in zip(records.items(), _decoded(job, records), strict=True):
            file, staged = record.original or key[0].label, record.original is not None
            self.log.report_agent(record.agent)
            self.log.report_session(file, record.problems, staged, record.names)
            parent = indexes.get(settlement.parents[key]) if key in settlement.parents else None
            heading = partial(headings.get, *key, record.bookmark)
            started, problems = record.claims.started, record.problems
            results.append(
                SessionResult(
                    file,
                    started,
                    staged,
                    problems,
                    result,
                    parent,
                    heading,
                    self.zone,
                    record.agent,
                )
            )
        if job.needs_sizes:
            self.log.report_misspelt_names(self.choices)
        return results


class MeasuredHistory(Generic[Result]):
    """Holds a first job's `results`, and runs more jobs on the same sessions."""

    def __init__(
        self,
        history: History,
        results: list[SessionResult[Result]],
        sessions: Iterable[SessionKey],
        settlement: Settlement,
        workers: Workers,
    ) -> None:
        self.history, self.results = history, results
        self._sessions, self._settlement, self._workers = list(sessions), settlement, workers

    def run(self, job: BillJob[Other]) -> list[Other]:
        """Return a result for each session. The job must need no more text than the first did."""
        run = _JobRun(self.history, job, self._workers, keep_measurements=True)
        records = run.again(_files(self._sessions), self._settlement, self._sessions)
        starts = [each.claims.started for each in records.values()]
        if starts != [each.started for each in self.results]:
            raise SettingError("the sessions changed while they were being read; run it again")
        run.save()
        return _decoded(job, records)


class _JobRun:
    """Runs one job on some of a history's files, from the cache where it can."""

    def __init__(
        self, history: History, job: BillJob[Any], workers: Workers, keep_measurements: bool = False
    ) -> None:
        self.workers = workers
        self._scheduler = Scheduler(workers, history.progress, job.needs_sizes, job.is_slow)
        self._known, self._hashes = history._known, history._hashes
        self.job = ConfiguredJob(job, history.choices, history.catalogue, history.scope)
        self._cache = JobCache.of(self.job, history._cache)
        # What other people's code found is never cached, and must not be asked for twice.
        self._keep = not self.job.is_cacheable or keep_measurements
        self.missed_cache = False

    def on(
        self, sources: list[Source], settlement: Settlement | None = None, may_skip: bool = False
    ) -> tuple[Records, dict[Source, InputError]]:
        """Return the records of these files' sessions, and the error of each file that failed."""
        elsewhere = settlement.elsewhere if settlement else {}
        tasks = [self._task(each, elsewhere.get(each, {}), may_skip) for each in sources]
        outcomes: dict[Source, FileResult | InputError | None]
        outcomes = {task.source: task.cached_result() for task in tasks}
        if waiting := [task for task in tasks if not outcomes[task.source]]:
            outcomes.update(self._scheduler.fastest(waiting))
            self.missed_cache = True
        records: Records = {}
        failures = {}
        for source, outcome in outcomes.items():
            if isinstance(outcome, InputError):
                failures[source] = outcome
            elif outcome:
                self._known[source] = outcome.known or self._known[source]
                records |= {(source, at): each for at, each in enumerate(outcome.records())}
        return records, failures

    def again(
        self, sources: list[Source], settlement: Settlement, wanted: Iterable[SessionKey]
    ) -> Records:
        """Return the wanted records of files that have been read once, and so must not fail."""
        records, failures = self.on(sources, settlement)
        for source, failure in failures.items():
            raise InputError(describe(source, failure))
        return {key: records[key] for key in wanted if key in records}

    def save(self) -> None:
        """Store the files' hashes, and keep the cache within its size."""
        if self._cache and self._hashes:
            self._hashes.save(each.version for each in self._known.values() if each.version)
            if self.missed_cache:
                self._cache.cache.trim()

    def _task(
        self, source: Source, elsewhere: dict[int, BilledElsewhere], may_skip: bool
    ) -> FileTask:
        known = self._known.get(source, KnownFile())
        if source.size is None:  # a stream can be neither hashed nor read again
            return FileTask(source, self.job, None, known, elsewhere, True, may_skip)
        if self._cache and self._hashes and not (known.version or known.measurements):
            known = KnownFile(self._hashes.version_of(source.path))
        return FileTask(source, self.job, self._cache, known, elsewhere, self._keep, may_skip)


def _files(sessions: Iterable[SessionKey]) -> list[Source]:
    return list(dict.fromkeys(source for source, _ in sessions))


def _decoded(job: BillJob[Result], records: Records) -> list[Result]:
    decoder: msgpack.Decoder[Any] = msgpack.Decoder(job.result)
    return [decoder.decode(each.result) for each in records.values()]


def _settlement(records: Records) -> Settlement:
    keys, files = list(records), [each.original or key[0].path for key, each in records.items()]
    billed, parents = settle([each.claims for each in records.values()], files)
    elsewhere = defaultdict[Source, dict[int, BilledElsewhere]](dict)
    for index, part in billed.items():
        source, number = keys[index]
        elsewhere[source][number] = part
    return Settlement(dict(elsewhere), {keys[child]: keys[at] for child, at in parents.items()})
