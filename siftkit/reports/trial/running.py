"""What `try` and `apply` share."""

from contextlib import AbstractContextManager

from siftkit.errors import SiftkitError
from siftkit.external.limitations import FAILURES, Limitations
from siftkit.history.history import History
from siftkit.notes import Note, Rank
from siftkit.stages.external_tools import ExternalTools, started
from siftkit.stages.stage import Stage


def running_on(
    history: History, subjects: ExternalTools
) -> AbstractContextManager[tuple[Stage, ...]]:
    history.is_slow = bool(subjects.extension or subjects.command)
    if any(not isinstance(each, str) for each in subjects.python):
        history.jobs = 1  # a caller's own objects may not pickle
    return started(subjects, history.choices.resolve({}).settings)


def warn_unproven(history: History, file: str, why: str) -> None:
    brief = "left out {n} session{s} that Pi did not reproduce; -v says which"
    history.warn(Note(f"{file}: {why}; left out", brief, Rank.MISSING))


def refuse_if_broken(name: str, findings: Limitations) -> None:
    if findings.always_failed(*FAILURES):
        raise SiftkitError(f"{name} failed on every result: it {'; '.join(findings.reasons())}")
