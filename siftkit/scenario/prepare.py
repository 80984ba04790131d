"""Takes from a session's text the sizes, uses and notes that its scenarios need."""

from collections.abc import Iterable, Sequence
from copy import copy

from msgspec.structs import replace

from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.ledger import Ledger
from siftkit.errors import InputError
from siftkit.measure import sizes, uses
from siftkit.scenario.measured import MeasuredSession, notes_key, outline_session
from siftkit.session.model import Session
from siftkit.stages.inspection import Inspection, Mapper
from siftkit.stages.stage import Phase, Stage


def prepare(
    session: Session, catalogue: Catalogue, tokenizer: str | None
) -> tuple[Session, MeasuredSession]:
    """Return the session as it was recorded, and its steps with the size of each message."""
    original, measured = outline_session(session, catalogue, tokenizer)
    if not session.has_trace:
        sizes.measure(session, measured.trace, tokenizer)
    return original, measured


def with_uses(session: Session, measured: MeasuredSession) -> MeasuredSession:
    """Return the measurements together with the places where the model quoted earlier text."""
    if measured.trace.pieces is not None:
        return measured
    trace = replace(measured.trace, steps=list(map(copy, measured.trace.steps)))
    uses.find_uses(session, trace)
    return replace(measured, trace=trace)


def with_notes(
    session: Session, measured: MeasuredSession, stages: Sequence[Stage], mapper: Mapper = map
) -> MeasuredSession:
    """Return the measurements together with the notes of all these stages."""
    return inspect(session, measured, stages, measured.missing(stages), mapper)[0]


def need_text(measured: MeasuredSession, reader: str) -> None:
    """Raise an error if the session is redacted, and so has no text for this reader."""
    if measured.trace.is_redacted:
        raise InputError(f"it is redacted, and {reader} needs the text; use the original session")


def inspect(
    session: Session,
    measured: MeasuredSession,
    stages: Sequence[Stage],
    wanted: Iterable[Stage],
    mapper: Mapper = map,
) -> tuple[MeasuredSession, dict[Stage, Inspection]]:
    """Let the wanted stages look at the text, each as the stages before it would leave that.

    Return the measurements together with the new notes, and what each wanted stage saw.
    """
    measured = replace(measured, notes=dict(measured.notes))
    waiting, so_far, looks = list(wanted), Changes(), {}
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
            looks[stage] = look
        if feeds_another:
            changes = stage.changes(
                measured.notes_of(stages, stage), Ledger(measured.trace), so_far
            )
            look.session = session = copy(session)
            session.entries = session.entries[:]
            look.write_results(changes.rewrites)
            so_far += changes
    return measured, looks


def _check_text_is_there(ran: list[Stage], before: Sequence[Stage], stage: Stage) -> None:
    rewrote = [each for each in ran if each.phase == Phase.RESULT]
    if rewrote != list(before[: len(rewrote)]):
        raise InputError(
            f"{rewrote[-1].title} has already run on it, so the originals are gone; give"
            f" {stage.title} the recorded session"
        )
