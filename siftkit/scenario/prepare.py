"""From a session, plain or staged, to the numbers that its scenarios need."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from typing import TYPE_CHECKING

from blake3 import blake3
from msgspec import Struct

from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.trace import Trace
from siftkit.errors import InputError, SettingError
from siftkit.measure.models import list_again
from siftkit.measure.outline import outline
from siftkit.pipe.staging import Staging
from siftkit.session.model import Session
from siftkit.settings.table import as_typed
from siftkit.stages.carried import Carried
from siftkit.stages.stage import Notes, Phase, ReplayableStage, Stage, values_of

if TYPE_CHECKING:
    from siftkit.stages.inspection import Inspection, Mapper

# The imports inside functions wait because `stats` needs neither numpy nor the pipe format.


class MeasuredSession(Struct):
    """A session without its text."""

    trace: Trace
    notes: dict[str, Notes] = {}  # by `notes_key`
    staging: Staging | None = None

    def has(self, stages: Sequence[Stage]) -> bool:
        return not self.missing(stages)

    def missing(self, stages: Sequence[Stage]) -> list[Stage]:
        """Those that have yet to look at the text."""
        looking = (each for each in stages if type(each).inspect is not Stage.inspect)
        return [each for each in looking if notes_key(stages, each) not in self.notes]

    def notes_of(self, stages: Sequence[Stage], stage: Stage) -> Notes:
        key = notes_key(stages, stage)
        return (
            self.notes.get(key, Notes())
            if type(stage).inspect is Stage.inspect
            else self.notes[key]
        )


def notes_key(stages: Sequence[Stage], stage: Stage) -> str:
    """Name a stage's notes after all that they depend on, besides the session.

    That is its own options, and for a stage that works on results, the stages before it.
    """
    own = stage.label if isinstance(stage, ReplayableStage | Carried) else _with_options(stage)
    if stage.phase != Phase.RESULT or isinstance(stage, Carried):
        return own
    return " after ".join([own, *map(_with_options, stages[: stages.index(stage)])])


def _with_options(stage: Stage) -> str:
    if isinstance(stage, Carried):
        return stage.label
    if isinstance(stage, ReplayableStage):  # these keys are stored, so are spelt as options are
        options = (text for value in values_of(stage).values() for text in as_typed(value))
        return " ".join([stage.label, *options])
    # A hash, as the options of other people's tools may hold secrets.
    described = f"{type(stage).__module__}.{stage!r}".encode(errors="backslashreplace")
    return f"{stage.label} {blake3(described).hexdigest(8)}"


def prepare(
    session: Session, catalogue: Catalogue, tokenizer: str | None, *, sizes: bool = True
) -> tuple[Session, MeasuredSession]:
    """Of a staged session, the original's entries are returned, with the stages' texts."""
    if session.has_trace:
        from siftkit.pipe.read import unstage

        original, trace, notes, staging = unstage(session)
        if tokenizer and tokenizer != trace.tokenizer:
            raise SettingError(
                f"{session.file} is redacted, and --tokenizer needs the text; give that option to"
                " redact"
                if trace.is_redacted
                else f"this simulated session was measured without --tokenizer {tokenizer};"
                " give that option to the first stage"
            )
        if not session.staged:
            list_again(trace, catalogue)
            return original, MeasuredSession(trace, notes)
        return original, MeasuredSession(trace, notes, staging)
    trace = outline(session, catalogue)
    if sizes:
        from siftkit.measure.sizes import measure

        measure(session, trace, tokenizer)
    return session, MeasuredSession(trace)


def need_text(measured: MeasuredSession, reader: str) -> None:
    if measured.trace.is_redacted:
        raise InputError(f"it is redacted, and {reader} needs the text; use the original session")


def find_uses(session: Session, measured: MeasuredSession) -> None:
    if measured.trace.pieces is None:
        from siftkit.measure import uses

        uses.find_uses(session, measured.trace)


def inspect(
    session: Session, measured: MeasuredSession, stages: Sequence[Stage], mapper: "Mapper" = map
) -> None:
    """Take the notes that are missing."""
    if missing := measured.missing(stages):
        for _ in inspections(session, measured, stages, missing, mapper):
            pass


def inspections(
    session: Session,
    measured: MeasuredSession,
    stages: Sequence[Stage],
    wanted: Iterable[Stage],
    mapper: "Mapper" = map,
) -> Iterator[tuple[Stage, "Inspection"]]:
    """Let the wanted stages look at the text, each as the stages before it would leave that."""
    from siftkit.engine.ledger.ledger import Ledger
    from siftkit.stages.inspection import Inspection

    waiting, so_far = list(wanted), Changes()
    if waiting:
        need_text(measured, waiting[-1].title)
    ran = measured.staging.scenario_stages() if measured.staging else []
    for stage in stages:
        feeds_another = any(each.phase == Phase.RESULT and each != stage for each in waiting)
        if stage not in waiting and not feeds_another:
            continue
        look = Inspection(session, measured.trace, so_far, mapper)
        if stage in waiting or stage not in ran:
            if stage.phase == Phase.RESULT:
                _check_text_is_there(ran, stages[: stages.index(stage)], stage)
            measured.notes[notes_key(stages, stage)] = stage.inspect(look)
        if stage in waiting:
            waiting.remove(stage)
            yield stage, look
        if feeds_another:
            changes = stage.changes(
                measured.notes_of(stages, stage), Ledger(measured.trace), so_far
            )
            look.session = session = copy(session)
            session.entries = session.entries[:]
            look.write_results(changes.rewrites)
            so_far += changes


def _check_text_is_there(ran: list[Stage], before: Sequence[Stage], stage: Stage) -> None:
    rewrote = [each for each in ran if each.phase == Phase.RESULT]
    if rewrote != list(before[: len(rewrote)]):
        raise InputError(
            f"{rewrote[-1].title} has already run on it, so the originals are gone; give"
            f" {stage.title} the recorded session"
        )
