"""Several jobs over the same sessions, each of which may depend on the results before."""

from typing import Any, Self

import msgspec

from siftkit.errors import SettingError
from siftkit.history.history import History, SessionResult
from siftkit.history.job import Job, Result
from siftkit.history.task import Keys
from siftkit.history.workers import Workers
from siftkit.session.dialects import lies_with_a_relative


class Passes:
    """The later jobs must need no more of the text than the first."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._starts: list[float] = []
        self._digest: str | None = None

    def __enter__(self) -> Self:
        # The workers stay, since later ones would be forked with all the traces in memory.
        self.history.keep_traces, self.history.workers = True, Workers(self.history.jobs)
        return self

    def __exit__(self, *_: object) -> None:
        if workers := self.history.workers:
            workers.stop()
        self.history.workers = None

    def first(self, job: Job[Result]) -> list[SessionResult[Result]]:
        sessions = self.history.survey(job)
        self._starts, self._digest = [each.started for each in sessions], self._digest_now()
        return sessions

    def later(self, job: Job[Result]) -> list[Result]:
        """For the sessions of the first pass. One record holds all, to spare a read of each."""
        history = self.history
        keys = self._digest and Keys.of(history.assignment(job), history.cache)
        key = keys.cache.key(keys.of_findings, "all", self._digest) if keys else ""
        if keys and (stored := keys.cache.get(key)):
            kind: Any = job.result
            return msgspec.msgpack.decode(stored, type=list[kind])
        sessions = history.survey(job)
        if [each.started for each in sessions] != self._starts:
            raise SettingError("the sessions changed while they were being read; run it again")
        results = [each.result for each in sessions]
        if keys and self._digest_now() == self._digest:
            keys.cache.put(key, msgspec.msgpack.encode(results))
        return results

    def _digest_now(self) -> str | None:
        """Of all that the latest pass's results took from the files; None if that is not known."""
        history, parts = self.history, []
        for (source, number), share in history.shown.items():
            if (content := history.contents.get(source)) is None:
                return None
            parts.append((content.digest, lies_with_a_relative(source.path), number, share))
        return history.cache.key(parts) if history.cache else None
