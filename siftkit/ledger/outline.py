"""The first, cheap pass: a session's steps with their usage and prices, but no sizes."""

from siftkit.ledger import trace as kinds
from siftkit.ledger.catalogue import Catalogue
from siftkit.ledger.prices import learn_tiers
from siftkit.ledger.trace import Model, Step, Trace
from siftkit.session.entries import epoch_seconds, name_of, string
from siftkit.session.jsontext import Json
from siftkit.session.model import Session
from siftkit.session.usage import Usage

NO_MODEL = "unknown/unknown"
_LONG_CACHE_SECONDS = 3600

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
}
_SUMMARIES = (kinds.COMPACTION, kinds.BRANCH_SUMMARY)
_STOPS = ("toolUse", "stop", "length", "error", "aborted", "deferred")


def outline(session: Session, catalogue: Catalogue) -> Trace:
    steps: list[Step] = []
    models = _Models()
    time = started = epoch_seconds(session.header.get("timestamp"))
    usages, without_id = session.usages, session.without_id
    rows = zip(session.entries, session.lines, session.parents, strict=True)
    for position, (entry, line, parent) in enumerate(rows):
        holder = entry.get("message")
        if entry["type"] != "message":
            holder, kind = entry, _kind_of_entry(entry)
        elif type(holder) is dict and type(role := holder.get("role")) is str:
            kind = _ROLES.get(role, kinds.METADATA)
        else:
            holder, kind = {}, kinds.METADATA
        sent = epoch_seconds(holder.get("timestamp"))
        time = sent or epoch_seconds(entry.get("timestamp")) or time
        step = Step(kind, line, parent, time)
        usage = step.usage = usages.get(position)
        if kind == kinds.RESULT:
            step.tool = name_of(holder.get("toolName"))
        elif kind in kinds.OWN_REQUESTS:
            step.model = models.note(holder, usage)
            if kind == kinds.REPLY:
                stop = holder.get("stopReason")
                step.stop = stop if stop in _STOPS else "stop"
        elif kind in _SUMMARIES:
            step.model = _model_before(steps, parent)
        if usage is not None or kind == kinds.COMPACTION:
            if sent:
                step.stamp = str(round(1000 * sent))
            if position not in without_id:
                step.identity = name_of(f"{entry['id']}@{string(entry.get('timestamp'))}")
        steps.append(step)
    return Trace(steps, session.leaf, models.priced(catalogue), started, session.problems)


def _kind_of_entry(entry: Json) -> str:
    if entry["type"] == "usage" and entry.get("kind") == "cache_warm":
        return kinds.WARM
    if entry["type"] == "custom" and entry.get("customType") == "pi-docs":
        return kinds.PI_DOCS
    return _TYPES.get(entry["type"], kinds.METADATA)


def _model_before(steps: list[Step], position: int) -> str:
    while position >= 0 and steps[position].kind not in (kinds.REPLY, kinds.COMPACTION):
        position = steps[position].parent
    return steps[position].model if position >= 0 else NO_MODEL


class _Models:
    def __init__(self) -> None:
        self._last_raw: object = None  # the model seldom changes
        self._key = NO_MODEL
        self._names: dict[str, tuple[str, tuple[str, ...]]] = {}
        self._usages: dict[str, list[Usage]] = {}

    def note(self, holder: Json, usage: Usage | None) -> str:
        raw = holder.get("provider"), holder.get("responseModel"), holder.get("model")
        if raw != self._last_raw:
            provider, ids = name_of(raw[0]), (name_of(string(raw[1]) or raw[2]), name_of(raw[2]))
            self._last_raw, self._key = raw, f"{provider}/{ids[0]}"
            self._names.setdefault(self._key, (provider, ids))
            self._usages.setdefault(self._key, [])
        if usage is not None:
            self._usages[self._key].append(usage)
        return self._key

    def priced(self, catalogue: Catalogue) -> dict[str, Model]:
        models = {}
        for key, usages in self._usages.items():
            listing = catalogue.find(*self._names[key])
            tiers, assumed = learn_tiers(usages, listing.tiers if listing else ())
            model = models[key] = Model(tiers, assumed, listing.context_window if listing else None)
            if any(usage.cache_write_1h for usage in usages):
                model.cache_seconds = _LONG_CACHE_SECONDS
        return models
