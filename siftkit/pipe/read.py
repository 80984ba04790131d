"""Reading a staged or redacted session, which carries its trace under `siftkit` keys."""

from siftkit.agents.pi.entries import PiEntry, describe_other, identity_of
from siftkit.agents.pi.records import STAGED_KEY
from siftkit.agents.pi.writer import pi_record
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.engine.ledger.trace import Trace
from siftkit.measure.outline import outline
from siftkit.measure.tool_names import forget_invented_tools
from siftkit.pipe.folding import unfolded
from siftkit.pipe.records import restored
from siftkit.pipe.staging import Staging
from siftkit.session.entry import Entry
from siftkit.session.json_fields import mapping
from siftkit.session.jsontext import Json
from siftkit.session.model import Session
from siftkit.stages.stage import Notes

ADDED = "added"  # marks an entry that a stage made
REPLACED_COMPACTION = "siftkit-replaced-compaction"
_LINKS = ("id", "parentId", "timestamp", STAGED_KEY)


def as_replaced(compaction: Json) -> Json:
    """Put a recorded compaction that a policy replaced into a form that Pi passes over."""
    data = {key: value for key, value in compaction.items() if key not in _LINKS}
    links = {key: compaction[key] for key in _LINKS if key in compaction}
    return {"type": "custom", "customType": REPLACED_COMPACTION, "data": data, **links}


def _as_recorded(entry: Entry, record: Json) -> Entry:
    if record.get("customType") != REPLACED_COMPACTION:
        return entry
    links = {key: record[key] for key in _LINKS if key in record}
    record = mapping(record.get("data")) | links | {"type": "compaction"}
    compaction = PiEntry(entry.kind, entry.id, entry.line, record=record)
    describe_other(compaction, record)
    compaction.identity = identity_of(compaction, record.get("timestamp"))
    return compaction


def unstage(session: Session) -> tuple[Session, Trace, dict[str, Notes], Staging]:
    """Return the original's entries, with the texts as the stages left them, and the numbers."""
    stored, entries, steps = session.header.stored or {}, list[Entry](), list[object]()
    for entry in session.entries:
        record = pi_record(entry)
        step = record.get(STAGED_KEY)
        if ADDED not in mapping(step):
            steps.append(step if session.staged else unfolded(mapping(step), record, len(steps)))
            entries.append(_as_recorded(entry, record))
    trace, notes, staging = restored(stored, steps)
    if not session.staged:  # it stands for the recording, so its own damage counts too
        trace.problems += [problem for problem in session.problems if problem.damage]
    original = Session(session.file, session.header)
    for entry, step in zip(entries, trace.steps, strict=True):
        entry.line, entry.parent, entry.usage = step.line, step.parent, step.usage
        original.add(entry)
    original.leaf, original.header.agent = trace.leaf, trace.agent
    if stored["format"] == 1:
        _renew_identities(original, trace)
    if stored["format"] <= 2:
        forget_invented_tools(trace, original)
    return original, trace, notes, staging


def _renew_identities(original: Session, trace: Trace) -> None:
    """Format 1 marked requests in another way, by which a fork staged later would not match."""
    for step, fresh in zip(trace.steps, outline(original, Catalogue()).steps, strict=True):
        step.identity = step.identity and fresh.identity
