"""`tune` for the page: on a bounded sample, and with a reason where it cannot run."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from siftkit.errors import SettingError
from siftkit.history.history import History, Surveyed
from siftkit.history.job import Case, Job
from siftkit.reports import words
from siftkit.reports.page_job import SessionKey, SessionPage, session_key
from siftkit.reports.report import Report
from siftkit.reports.tune import tune
from siftkit.session.jsontext import Json
from siftkit.settings.model import SWITCHES, Settings

Result = TypeVar("Result")

MOST_REQUESTS = 10_000  # the grid replays each of them some 550 times


class SampledJob(Job[bytes | None], frozen=True):
    """Another job's encoded result, for the sampled sessions alone."""

    job: Job[Any]
    sample: list[SessionKey]
    result = bytes | None

    def needs_sift(self, settings: Settings) -> bool:
        return self.job.needs_sift(settings)

    def run(self, case: Case) -> bytes | None:
        if session_key(case) not in self.sample:
            return None
        return msgspec.msgpack.encode(self.job.run(case))


class _Sample(History):
    """Some sessions of a history, whose kept traces it shares."""

    def __init__(self, history: History, sample: list[Surveyed[SessionPage]]) -> None:
        vars(self).update(vars(history))
        self._keys = sorted(each.result.key for each in sample)
        # On the page the switches choose what to simulate; to tune they would say what runs now.
        options = {k: v for k, v in history.choices.options.items() if k not in SWITCHES}
        self.choices = replace(history.choices, options=options)
        if not sample[0].staged:  # a staged session bears the name of the file that it came from
            files = {each.file for each in sample}
            self.sources = [each for each in history.sources if each.label in files]

    def survey(self, job: Job[Result]) -> list[Surveyed[Result]]:
        found: list[Surveyed[Any]] = super().survey(SampledJob(job, self._keys))
        return [
            replace(each, result=msgspec.msgpack.decode(each.result, type=job.result))
            for each in found
            if each.result is not None
        ]


def bounded_tune(
    history: History,
    sessions: list[Surveyed[SessionPage]],
    pi_settings: Json,
    environ: Mapping[str, str],
) -> Report:
    """Without rows, the verdict says why there is no curve."""
    sample = _newest(sessions)
    limit = f"To stay quick, this page tunes on at most {MOST_REQUESTS:,} requests"
    if not sample:
        return Report([], [], None, f"{limit}, and no session is that short; run `siftkit tune`.")
    try:
        report = tune(_Sample(history, sample), pi_settings, environ)
    except SettingError as error:
        return Report([], [], None, f"There is no curve: {error}.")
    notes = report.notes[:1]  # what it tried; the rest are caveats, which the page gives once
    if len(sample) < len(sessions):
        notes.append(
            f"{limit}: here the newest {words.counted(len(sample), 'session')} that fit, of"
            f" {len(sessions):,}. The costs in this part are theirs alone; `siftkit tune` uses"
            " every session."
        )
    return Report(report.rows, report.tables, None, report.verdict, notes, report.snippets)


def _newest(sessions: list[Surveyed[SessionPage]]) -> list[Surveyed[SessionPage]]:
    """A run of the newest, passing over only those that alone exceed the limit."""
    sample, room = [], MOST_REQUESTS
    for each in sorted(sessions, key=lambda each: -each.started):
        requests = each.result.context.requests
        if requests > MOST_REQUESTS:
            continue
        if requests > room:
            break
        sample.append(each)
        room -= requests
    return sample
