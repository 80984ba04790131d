"""The first, cheap pass: a session's steps with their usage and prices, but no sizes."""

from zlib import crc32

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.engine.ledger.trace import NO_MODEL, Step, Subagent, Trace
from siftkit.measure.models import Models
from siftkit.measure.subagents import link_to
from siftkit.measure.tool_names import forget_invented_tools
from siftkit.session import dialects
from siftkit.session.dialects import Dialect, Meaning
from siftkit.session.entries import epoch_seconds, name_of, string
from siftkit.session.jsontext import Json
from siftkit.session.model import Session
from siftkit.session.usage import parse_usage

_ROLES = {
    "assistant": kinds.REPLY,
    "toolResult": kinds.RESULT,
    "user": kinds.USER,
    "system": kinds.SYSTEM,
    "bashExecution": kinds.BASH,
    "custom": kinds.CUSTOM,
    "branchSummary": kinds.SUMMARY_MESSAGE,
    "compactionSummary": kinds.SUMMARY_MESSAGE,
}
_TYPES = {
    "custom_message": kinds.CUSTOM_ENTRY,
    "branch_summary": kinds.BRANCH_SUMMARY,
    "compaction": kinds.COMPACTION,
    "context_edit": kinds.EDIT,
    "usage": kinds.USAGE,
    dialects.SIDE_REQUEST: kinds.USAGE,
    dialects.CLEARED: kinds.RESET,
}
_SUMMARIES = (kinds.COMPACTION, kinds.BRANCH_SUMMARY)
_STOPS = ("toolUse", "stop", "length", "error", "aborted", "deferred")
_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")


def outline(session: Session, catalogue: Catalogue) -> Trace:
    header, models = session.header, Models()
    time = epoch_seconds(header.get("timestamp"))
    trace = Trace([], session.leaf, {}, time, session.problems)
    trace.thinking_level, trace.is_fork = _level(header), "parentSession" in header
    if parent_file := string(header.get("parentSession")):
        trace.parent_link = link_to(parent_file)
    dialect = Dialect(session)
    trace.is_relative, meanings = dialect.is_relative, dialect.meanings
    steps, usages, without_id = trace.steps, session.usages, session.without_id
    responses: set[str] = set()
    rows = zip(session.entries, session.lines, session.parents, strict=True)
    for position, (entry, line, parent) in enumerate(rows):
        holder, usage = entry.get("message"), usages.get(position)
        if entry["type"] != "message":
            holder, kind = entry, _kind_of_entry(entry)
            if usage is None and kind == kinds.USAGE:
                usage = parse_usage(entry.get("usage"))[0]
        elif type(holder) is dict and type(role := holder.get("role")) is str:
            kind = _ROLES.get(role, kinds.METADATA)
        else:
            holder, kind = {}, kinds.METADATA
        if meaning := meanings.get(position):
            usage = meaning.usage or usage
            if meaning.is_bookkeeping:
                kind, usage = kinds.METADATA, None
        sent = epoch_seconds(holder.get("timestamp"))
        time = sent or epoch_seconds(entry.get("timestamp")) or time
        step = Step(kind, line, parent, time, usage=usage)
        if kind == kinds.RESULT:
            step.tool = name_of(holder.get("toolName"))
        elif kind in kinds.OWN_REQUESTS:
            step.model = models.note((meaning and meaning.model) or holder, usage)
            if kind == kinds.REPLY:
                stop = holder.get("stopReason")
                step.stop = stop if stop in _STOPS else "stop"
        elif kind in _SUMMARIES:
            step.model = _model_before(steps, parent)
        elif entry["type"] == "thinking_level_change":
            step.thinking_level = _level(entry)
        if meaning and kind != kinds.REPLY:
            _note_others_spend(step, meaning, steps, models)
        if step.usage is not None or kind in (kinds.COMPACTION, kinds.REPLY):
            if sent:
                step.stamp = str(round(1000 * sent))
            # A copy under a new entry id still has the provider's id of the response.
            if sent and usage and (response := string(holder.get("responseId"))):
                step.identity = f"{_hashed(response)}@{step.stamp}"
                step.is_copy = (billed := f"{step.identity} {usage.tokens}") in responses
                responses.add(billed)
            elif position not in without_id:
                step.identity = _hashed(f"{entry['id']}@{string(entry.get('timestamp'))}")
        steps.append(step)
    forget_invented_tools(trace, session.entries)
    trace.models = models.priced(catalogue)
    return trace


def _hashed(text: str) -> str:
    """Ids are compared together with token counts, and may be anything that a writer likes."""
    data = text.encode(errors="replace")
    return f"{crc32(data):08x}{crc32(data[::-1]):08x}"


def _level(holder: Json) -> str:
    level = holder.get("thinkingLevel", "off")
    return level if level in _LEVELS else "other"


def _kind_of_entry(entry: Json) -> str:
    kind = entry["type"]
    if kind == "usage" and entry.get("kind") == "cache_warm":
        return kinds.WARM
    if kind == "custom" and entry.get("customType") == "pi-docs":
        return kinds.PI_DOCS
    return _TYPES.get(kind, kinds.METADATA)


def _note_others_spend(step: Step, meaning: Meaning, steps: list[Step], models: Models) -> None:
    """Note what a subagent or an extension spent. The model gives a price to usage at $0."""
    step.outside_pi_total = meaning.outside_pi_total
    step.subagents = tuple(
        Subagent(child.usage, child.path and link_to(child.path)) for child in meaning.children
    )
    if meaning.model:
        step.model = models.note(meaning.model, None)
    elif step.usage and step.kind == kinds.METADATA:  # by default they use the session's model
        step.model = _model_before(steps, step.parent)


def _model_before(steps: list[Step], position: int) -> str:
    while position >= 0 and steps[position].kind not in (kinds.REPLY, kinds.COMPACTION):
        position = steps[position].parent
    return steps[position].model if position >= 0 else NO_MODEL
