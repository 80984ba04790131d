"""`redact`: taking from a session's text all that any report will need, and then dropping it."""

from collections.abc import Iterator

from msgspec import Struct

from siftkit.errors import SettingError
from siftkit.pipe.redacted import redacted_entries
from siftkit.scenario.measured import MeasuredSession
from siftkit.scenario.prepare import with_notes, with_uses
from siftkit.session.jsontext import Json
from siftkit.session.model import Session
from siftkit.stages.inspection import Mapper
from siftkit.stages.stage import built_in, takes_notes

REDACT = "redact"


class Redaction(Struct, frozen=True):
    """This step of a pipe writes a session with all its figures and none of its text."""

    stand_ins: dict[str, str] = {}  # for the links between subagents and their parents

    def apply(
        self, session: Session, measured: MeasuredSession, mapper: Mapper = map
    ) -> Iterator[Json]:
        if measured.staging:
            last = measured.staging.stages[-1]
            raise SettingError(
                f"{REDACT} cannot follow {last}; redact the recorded session, and then run the"
                " other stages"
            )
        measured = with_uses(session, measured)
        # Their notes hold for any options, and have no word but siftkit's own.
        stages = [each for each in built_in() if takes_notes(each)]
        measured = with_notes(session, measured, stages, mapper)
        notes = {stage.label: measured.notes_of(stages, stage) for stage in stages}
        return redacted_entries(session, measured.trace, notes, self.stand_ins)
