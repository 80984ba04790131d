"""Reading a staged or redacted session, which carries its trace under `siftkit` keys."""

from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.engine.ledger.trace import Trace
from siftkit.measure.outline import outline
from siftkit.measure.tool_names import forget_invented_tools
from siftkit.pipe.folding import unfolded
from siftkit.pipe.records import restored
from siftkit.pipe.staging import Staging
from siftkit.session.entries import mapping
from siftkit.session.jsontext import Json
from siftkit.session.model import STAGED_KEY, Session
from siftkit.stages.stage import Notes

ADDED = "added"  # marks an entry that a stage made
REPLACED_COMPACTION = "siftkit-replaced-compaction"
_LINKS = ("id", "parentId", "timestamp", STAGED_KEY)


def as_replaced(compaction: Json) -> Json:
    """A recorded compaction that a policy replaced, in a form that Pi passes over."""
    data = {key: value for key, value in compaction.items() if key not in _LINKS}
    links = {key: compaction[key] for key in _LINKS if key in compaction}
    return {"type": "custom", "customType": REPLACED_COMPACTION, "data": data, **links}


def _as_recorded(entry: Json) -> Json:
    if entry.get("customType") != REPLACED_COMPACTION:
        return entry
    return (
        {"type": "compaction"}
        | mapping(entry.get("data"))
        | {key: entry[key] for key in _LINKS if key in entry}
    )


def unstage(session: Session) -> tuple[Session, Trace, dict[str, Notes], Staging]:
    """The original's entries, with the texts as the stages left them; and the numbers."""
    entries = [
        _as_recorded(entry)
        for entry in session.entries
        if ADDED not in mapping(entry.get(STAGED_KEY))
    ]
    steps = [entry.get(STAGED_KEY) for entry in entries]
    if not session.staged:
        steps = [unfolded(mapping(steps[at]), entry, at) for at, entry in enumerate(entries)]
    trace, notes, staging = restored(mapping(session.header[STAGED_KEY]), steps)
    if not session.staged:  # it stands for the recording, so its own damage counts too
        trace.problems += [problem for problem in session.problems if problem.damage]
    original = Session(session.file, session.header, entries, leaf=trace.leaf)
    for position, (entry, step) in enumerate(zip(entries, trace.steps, strict=True)):
        entry["parentId"] = entries[step.parent]["id"] if step.parent >= 0 else None
        original.lines.append(step.line)
        original.parents.append(step.parent)
        original.positions[entry["id"]] = position
    if session.header[STAGED_KEY]["format"] == 1:
        _renew_identities(original, trace)
    if session.header[STAGED_KEY]["format"] <= 2:
        forget_invented_tools(trace, entries)
    return original, trace, notes, staging


def _renew_identities(original: Session, trace: Trace) -> None:
    """Format 1 marked requests in another way, by which a fork staged later would not match."""
    original.usages = {at: step.usage for at, step in enumerate(trace.steps) if step.usage}
    for step, fresh in zip(trace.steps, outline(original, Catalogue()).steps, strict=True):
        step.identity = step.identity and fresh.identity
