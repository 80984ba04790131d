"""The first, cheap pass: a session's steps with their usage and prices, but no sizes."""

import os
from zlib import crc32

from siftkit.ledger import trace as kinds
from siftkit.ledger.catalogue import Catalogue
from siftkit.ledger.trace import NO_MODEL, Step, Trace
from siftkit.measure.models import Models
from siftkit.measure.subagents import subagents_in, total_usage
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
    "model_usage": kinds.USAGE,
    "reset_boundary": kinds.RESET,
}
_SUMMARIES = (kinds.COMPACTION, kinds.BRANCH_SUMMARY)
_STOPS = ("toolUse", "stop", "length", "error", "aborted", "deferred")
_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
_RELATIVES_TYPES = frozenset({"title", "model_usage", "reset_boundary"})
_RELATIVES_PROVIDER = "openclaw"
_RELATIVES_FOLDERS = frozenset({".omp", ".openclaw"})


def lies_with_a_relative(path: str) -> bool:
    return not _RELATIVES_FOLDERS.isdisjoint(os.path.abspath(path).split(os.sep))


def outline(session: Session, catalogue: Catalogue) -> Trace:
    header, models = session.header, Models()
    time = epoch_seconds(header.get("timestamp"))
    trace = Trace([], session.leaf, {}, time, session.problems)
    trace.thinking_level, trace.is_fork = _level(header), "parentSession" in header
    trace.is_relative = lies_with_a_relative(session.file)
    steps, usages, without_id = trace.steps, session.usages, session.without_id
    responses: set[str] = set()
    rows = zip(session.entries, session.lines, session.parents, strict=True)
    for position, (entry, line, parent) in enumerate(rows):
        holder, usage = entry.get("message"), usages.get(position)
        if entry["type"] != "message":
            holder, kind = entry, _kind_of_entry(entry, trace)
            if usage is None and kind == kinds.USAGE:
                usage = parse_usage(entry.get("usage"))[0]
        elif type(holder) is dict and type(role := holder.get("role")) is str:
            kind = _ROLES.get(role, kinds.METADATA)
            if holder.get("provider") == _RELATIVES_PROVIDER:
                trace.is_relative = True
                if not (usage and usage.tokens):  # its own bookkeeping, which no model saw
                    kind, usage = kinds.METADATA, None
        else:
            holder, kind = {}, kinds.METADATA
        sent = epoch_seconds(holder.get("timestamp"))
        time = sent or epoch_seconds(entry.get("timestamp")) or time
        step = Step(kind, line, parent, time, usage=usage)
        if kind == kinds.RESULT:
            step.tool = name_of(holder.get("toolName"))
            if type(details := holder.get("details")) is dict and "results" in details:
                _note_subagents(step, details["results"], models)
        elif kind in kinds.OWN_REQUESTS:
            step.model = models.note(holder, usage)
            if kind == kinds.REPLY:
                stop = holder.get("stopReason")
                step.stop = stop if stop in _STOPS else "stop"
        elif kind in _SUMMARIES:
            step.model = _model_before(steps, parent)
        elif entry["type"] == "thinking_level_change":
            step.thinking_level = _level(entry)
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
    trace.models = models.priced(catalogue)
    return trace


def _hashed(text: str) -> str:
    """Ids are compared together with token counts, and may be anything that a writer likes."""
    data = text.encode(errors="replace")
    return f"{crc32(data):08x}{crc32(data[::-1]):08x}"


def _level(holder: Json) -> str:
    level = holder.get("thinkingLevel", "off")
    return level if level in _LEVELS else "other"


def _kind_of_entry(entry: Json, trace: Trace) -> str:
    kind = entry["type"]
    if kind in _RELATIVES_TYPES or "retainedTail" in entry:
        trace.is_relative = True
    elif kind == "usage" and entry.get("kind") == "cache_warm":
        return kinds.WARM
    elif kind == "custom":
        custom = string(entry.get("customType"))
        trace.is_relative |= custom.startswith(_RELATIVES_PROVIDER)
        return kinds.PI_DOCS if custom == "pi-docs" else kinds.METADATA
    return _TYPES.get(kind, kinds.METADATA)


def _note_subagents(step: Step, results: object, models: Models) -> None:
    step.subagents, model = subagents_in(results)
    if not step.subagents:
        return
    provider, _, model_id = model.partition("/")
    if model_id:  # for its list price, should the usage be at $0
        step.model = models.note({"provider": provider, "model": model_id}, None)
    if not (step.usage and step.usage.tokens):
        step.usage = total_usage(child.usage for child in step.subagents)
        step.outside_pi_total = True


def _model_before(steps: list[Step], position: int) -> str:
    while position >= 0 and steps[position].kind not in (kinds.REPLY, kinds.COMPACTION):
        position = steps[position].parent
    return steps[position].model if position >= 0 else NO_MODEL
