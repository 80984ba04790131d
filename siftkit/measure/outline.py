"""The first, cheap pass: a session's steps with their usage and prices, but no sizes."""

from zlib import crc32

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.engine.ledger.trace import NO_MODEL, Step, Subagent, Trace
from siftkit.measure.models import ModelsInUse
from siftkit.measure.session_links import link_to
from siftkit.measure.tool_names import forget_invented_tools
from siftkit.session.entry import Entry, ModelName
from siftkit.session.model import Session
from siftkit.session.names import name_of

_SUMMARIES = (kinds.COMPACTION, kinds.BRANCH_SUMMARY)


def outline(session: Session, catalogue: Catalogue) -> Trace:
    """Make a step of each entry, without decoding the text of any message."""
    header, models = session.header, ModelsInUse()
    trace = Trace([], session.leaf, {}, header.started, session.problems, agent=header.agent)
    trace.thinking_level, trace.is_fork = header.thinking_level, header.has_parent
    trace.is_relative = header.is_variant
    trace.parent_link = header.parent_path and link_to(header.parent_path)
    trace.link = header.link_name and link_to(header.link_name)
    trace.is_subagent, trace.starts_midway = header.is_subagent, header.starts_midway
    trace.traits = tuple(sorted(header.traits))
    steps, time = trace.steps, header.started
    responses: set[tuple[str, int]] = set()
    for entry in session.entries:
        kind, usage, time = entry.kind, entry.usage, entry.time or time
        step = Step(kind, entry.line, entry.parent, time)
        if kind == kinds.RESULT:
            step.tool = name_of(entry.tool)
        elif kind in kinds.OWN_REQUESTS:
            step.model, step.stop = models.note(entry.model or ModelName(), usage), entry.stop
        elif kind in _SUMMARIES or (usage and kind == kinds.METADATA):
            step.model = _model_before(steps, entry.parent)
        else:
            step.thinking_level = entry.thinking_level
        if usage is not None or kind in (kinds.COMPACTION, kinds.REPLY):
            step.usage = usage
            _identify(step, entry, responses)
            if kind not in kinds.OWN_REQUESTS:
                _note_others_spend(step, entry, models)
        steps.append(step)
    forget_invented_tools(trace, session)
    trace.models = models.priced(catalogue)
    return trace


def _identify(step: Step, entry: Entry, responses: set[tuple[str, int]]) -> None:
    """Mark a request so that its copies are known, and see whether it is one itself."""
    if entry.is_copy:
        step.is_copy = True
        return
    if entry.sent:
        step.stamp = str(round(1000 * entry.sent))
    if entry.usage and entry.response_id:  # even a copy under a new entry id keeps this
        step.identity = f"{_hashed(entry.response_id)}@{step.stamp}"
        step.is_copy = (billed := (step.identity, entry.usage.tokens)) in responses
        responses.add(billed)
    elif entry.identity:
        step.identity = _hashed(entry.identity)


def _hashed(text: str) -> str:
    """Ids are compared together with token counts, and may be anything that a writer likes."""
    data = text.encode(errors="replace")
    return (crc32(data) << 32 | crc32(data[::-1])).to_bytes(8).hex()


def _note_others_spend(step: Step, entry: Entry, models: ModelsInUse) -> None:
    """Note what a subagent or an extension spent. The model gives a price to usage at $0."""
    step.outside_pi_total = entry.outside_total
    step.subagents = tuple(
        Subagent(child.usage, child.path and link_to(child.path)) for child in entry.children
    )
    if entry.model:
        step.model = models.note(entry.model, None)


def _model_before(steps: list[Step], position: int) -> str:
    while position >= 0 and steps[position].kind not in (kinds.REPLY, kinds.COMPACTION):
        position = steps[position].parent
    return steps[position].model if position >= 0 else NO_MODEL
