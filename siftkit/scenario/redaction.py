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
from siftkit.stages.sift import Sift
from siftkit.stages.slim import Slim

REDACT = "redact"
# Their notes hold for any options, and have no word but siftkit's own.
_NOTED = (Sift(), Slim())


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
        measured = with_notes(session, measured, _NOTED, mapper)
        notes = {stage.label: measured.notes_of(_NOTED, stage) for stage in _NOTED}
        return redacted_entries(session, measured.trace, notes, self.stand_ins)
