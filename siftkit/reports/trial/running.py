"""What `try` and `apply` share."""

from contextlib import AbstractContextManager

from siftkit.errors import SiftkitError
from siftkit.external.limitations import FAILURES, Limitations
from siftkit.history.bill_job import NoJob
from siftkit.history.history import History
from siftkit.notes import Note, Rank
from siftkit.stages.extension import require_pi
from siftkit.stages.external_tools import ExternalTools, started
from siftkit.stages.stage import Stage


def running_on(
    history: History, external_tools: ExternalTools
) -> AbstractContextManager[tuple[Stage, ...]]:
    if external_tools.extension and all(each.size is not None for each in history.sources):
        for each in history.survey(NoJob()):  # before Pi is looked for, which would be in vain
            require_pi(each.agent)
    return started(external_tools, history.choices.resolve({}).settings)


def suited_to(history: History, external_tools: ExternalTools) -> History:
    """Keep the work in this process if a tool is a caller's own object, which may not pickle."""
    are_named = all(isinstance(each, str) for each in external_tools.python)
    return history if are_named else history.but(jobs=1)


def warn_unproven(history: History, file: str, why: str) -> None:
    brief = "left out {n} session{s} that Pi did not reproduce; -v says which"
    history.warn(Note(f"{file}: {why}; left out", brief, Rank.MISSING))


def refuse_if_broken(name: str, limitations: Limitations) -> None:
    if limitations.always_failed(*FAILURES):
        raise SiftkitError(f"{name} failed on every result: it {'; '.join(limitations.reasons())}")
