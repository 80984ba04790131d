"""Wraps the cache round the plain functions of `one_file.py`.

The cache has three kinds of record. This module reads and writes two: a job's results for a file,
and the file's measurements, which all jobs share. The third, files' hashes, is in
`file_versions.py`.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise, takewhile

from msgspec import Struct, msgpack
from msgspec.structs import replace

from siftkit.history.cache import Cache
from siftkit.history.deduplication import BilledElsewhere
from siftkit.history.file_versions import FileVersion, version_of
from siftkit.history.one_file import (
    ConfiguredJob,
    Measurement,
    SessionRecord,
    is_enough,
    measure_sessions,
    run_job,
)
from siftkit.history.reading import opened, sessions_in
from siftkit.history.scheduling import Runner
from siftkit.pipe.staging import Staging
from siftkit.session.find import Source


class JobCache(Struct, frozen=True):
    """Names one job's records in the cache."""

    cache: Cache
    results_prefix: str
    measurements_prefix: str

    @classmethod
    def of(cls, configured: ConfiguredJob, cache: Cache | None) -> "JobCache | None":
        """Return None if nothing of this job may be cached."""
        if cache is None or not configured.is_cacheable:
            return None
        tokenizer, scope = configured.choices.given.get("tokenizer"), configured.scope
        return cls(
            cache,
            cache.key(type(configured.job).__name__, configured),
            cache.key(tokenizer, configured.catalogue, scope.of_sessions),
        )


class PackedMeasurement(Struct):
    """Holds a measurement as bytes, which take a fraction of the memory."""

    data: bytes
    staging: Staging | None = None  # it may hold objects that cannot be encoded

    @classmethod
    def of(cls, measurement: Measurement) -> "PackedMeasurement":
        session = measurement.session
        plain = replace(measurement, session=replace(session, staging=None))
        return cls(msgpack.encode(plain), session.staging)

    def unpack(self) -> Measurement:
        plain = msgpack.decode(self.data, type=Measurement)
        return replace(plain, session=replace(plain.session, staging=self.staging))


class KnownFile(Struct, frozen=True):
    """Holds what one run of a job hands on to the next, so that a file is not read again."""

    version: FileVersion | None = None
    measurements: list[PackedMeasurement] | None = None


class FileResult(Struct):
    """Holds a job's results for the sessions of one file."""

    encoded_records: bytes  # bytes cross between processes fastest
    known: KnownFile | None  # None if the caller has these measurements already

    def records(self) -> list[SessionRecord]:
        return msgpack.decode(self.encoded_records, type=list[SessionRecord])


class FileTask(Struct, frozen=True):
    """Runs a job on one file, doing only the work that is neither cached nor already known."""

    source: Source
    configured: ConfiguredJob
    job_cache: JobCache | None
    known: KnownFile
    elsewhere: dict[int, BilledElsewhere]  # by the number of the session in the file
    keep_measurements: bool
    may_skip: bool  # if a glance at its bytes shows that it is out of scope

    def cached_result(self) -> FileResult | None:
        data = self._load(self._results_key())
        return None if data is None else FileResult(data, self.known)

    def run(self, runner: Runner) -> Iterator[FileResult]:
        """Yield the file's result, or nothing if the file is skipped."""
        task, source = self, self.source
        if source.size is not None and not self.known.measurements:
            with opened(source):  # which says why a file cannot be read
                if self.may_skip and self.configured.scope.rules_out(source.path):
                    return
                if self.job_cache and not self.known.version:
                    task = replace(self, known=KnownFile(version_of(source.path)))
        result = task.cached_result() or task._compute(runner)
        is_known = self.known.measurements and result.known == self.known
        yield replace(result, known=None) if is_known else result

    def _compute(self, runner: Runner) -> FileResult:
        """Run the job on the file's sessions.

        Stored measurements that are enough for this job are used as they are. If they lack a
        stage's notes, the file is read and those are added. With none, it is measured afresh.
        """
        measurements_key = self._measurements_key()
        stored = self.known.measurements or self._load_measurements(measurements_key)
        earlier = [each.unpack() for each in stored]
        must_read = not earlier or (
            self.source.size is not None
            and not all(is_enough(each, self.configured) for each in earlier)
        )
        records, packed, timed_out = [], [] if must_read else stored, False
        for number, measurement in enumerate(self._read(earlier, runner) if must_read else earlier):
            if must_read and (measurements_key or self.keep_measurements):
                packed.append(PackedMeasurement.of(measurement))
            timed_out |= _timed_out(measurement)
            records.append(run_job(measurement, self.configured, self.elsewhere.get(number)))
        encoded = msgpack.encode(records)
        version = self.known.version if not must_read or self._is_unchanged() else None
        if version and not timed_out:
            self._store(self._results_key(), encoded)
            if must_read and not any(each.staging for each in packed):
                self._store(measurements_key, msgpack.encode(packed))
        return FileResult(encoded, KnownFile(version, packed if self.keep_measurements else None))

    def _read(self, earlier: Iterable[Measurement], runner: Runner) -> Iterator[Measurement]:
        sessions = sessions_in(self.source, on_read=runner.on_read)
        still_true = takewhile(lambda _: self._is_unchanged(), earlier)
        found = measure_sessions(self.source, sessions, self.configured, runner.map, still_true)
        # Reading one session ahead lets the file's text go before the job runs on its last one.
        return (each for each, _ in pairwise(chain(found, [None])) if each)

    def _is_unchanged(self) -> bool:
        """Say whether the file is still as it was hashed. The agent may be writing to it."""
        return bool(self.known.version and self.known.version.is_current(self.source.path))

    def _results_key(self) -> str | None:
        if not (self.job_cache and self.known.version):
            return None
        prefix, elsewhere = self.job_cache.results_prefix, sorted(self.elsewhere.items())
        return self.job_cache.cache.key(prefix, self.known.version.identity, elsewhere)

    def _measurements_key(self) -> str | None:
        """Name the record, unless the job measures so little that storing it would not pay."""
        if not (self.job_cache and self.known.version and self.configured.job.needs_sizes):
            return None
        prefix = self.job_cache.measurements_prefix
        return self.job_cache.cache.key(prefix, self.known.version.identity)

    def _load_measurements(self, key: str | None) -> list[PackedMeasurement]:
        data = self._load(key)
        return msgpack.decode(data, type=list[PackedMeasurement]) if data else []

    def _load(self, key: str | None) -> bytes | None:
        return self.job_cache.cache.get(key) if self.job_cache and key else None

    def _store(self, key: str | None, data: bytes) -> None:
        if self.job_cache and key:
            self.job_cache.cache.put(key, data)


def _timed_out(measurement: Measurement) -> bool:
    """Say whether a stage ran out of time, which it may not do on the next run."""
    limitations = (notes.limitations for notes in measurement.session.notes.values())
    return any(each and "timeout" in each.by_kind for each in limitations)
