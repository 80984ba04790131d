"""A session reduced to numbers. This module needs no numpy, so that `stats` starts quickly."""

from collections.abc import Sequence

from blake3 import blake3
from msgspec import Struct

from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.engine.ledger.trace import Trace
from siftkit.errors import SettingError
from siftkit.measure.models import apply_catalogue
from siftkit.measure.outline import outline
from siftkit.pipe.read import unstage
from siftkit.pipe.staging import Staging
from siftkit.session.model import Session
from siftkit.session.names import PI
from siftkit.settings.table import as_typed
from siftkit.stages.carried import CarriedStage
from siftkit.stages.stage import Notes, Phase, ReplayableStage, Stage, takes_notes, values_of


class MeasuredSession(Struct):
    """Holds a session's numbers and the stages' notes on it, without its text."""

    trace: Trace
    notes: dict[str, Notes] = {}  # by `notes_key`
    staging: Staging | None = None

    def has(self, stages: Sequence[Stage]) -> bool:
        """Say whether all these stages have taken their notes."""
        return not self.missing(stages)

    def missing(self, stages: Sequence[Stage]) -> list[Stage]:
        """List the stages that have yet to look at the text."""
        looking = filter(takes_notes, stages)
        return [each for each in looking if notes_key(stages, each) not in self.notes]

    def notes_of(self, stages: Sequence[Stage], stage: Stage) -> Notes:
        key = notes_key(stages, stage)
        return self.notes[key] if takes_notes(stage) else self.notes.get(key, Notes())


def notes_key(stages: Sequence[Stage], stage: Stage) -> str:
    """Name a stage's notes after all that they depend on, besides the session.

    That is its own options, and for a stage that works on results, the stages before it.
    """
    own = stage.label if isinstance(stage, ReplayableStage | CarriedStage) else _with_options(stage)
    if stage.phase != Phase.RESULT or isinstance(stage, CarriedStage):
        return own
    return " after ".join([own, *map(_with_options, stages[: stages.index(stage)])])


def _with_options(stage: Stage) -> str:
    if isinstance(stage, CarriedStage):
        return stage.label
    if isinstance(stage, ReplayableStage):  # these keys are stored, so are spelt as options are
        options = (text for value in values_of(stage).values() for text in as_typed(value))
        return " ".join([stage.label, *options])
    # A hash, as the options of other people's tools may hold secrets.
    described = f"{type(stage).__module__}.{stage!r}".encode(errors="backslashreplace")
    return f"{stage.label} {blake3(described).hexdigest(8)}"


def outline_session(
    session: Session, catalogue: Catalogue, tokenizer: str | None
) -> tuple[Session, MeasuredSession]:
    """Return a session and its steps with their usage, but without measuring any message.

    A staged session brings all its numbers. It is returned as the original's entries, with the
    stages' texts.
    """
    if session.has_trace:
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
            apply_catalogue(trace, _as_known_to(trace.agent, catalogue))
            return original, MeasuredSession(trace, notes)
        return original, MeasuredSession(trace, notes, staging)
    return session, MeasuredSession(outline(session, _as_known_to(session.header.agent, catalogue)))


def _as_known_to(agent: str, catalogue: Catalogue) -> Catalogue:
    """Leave out the user's own models for other agents, as those come from Pi's folder."""
    return catalogue if agent == PI else Catalogue()
