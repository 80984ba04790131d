"""Masking: old tool results become a placeholder, a batch at a time."""

from collections import deque

from siftkit.ledger import trace as kinds
from siftkit.ledger.changes import Changes
from siftkit.ledger.cost import Outcome
from siftkit.ledger.estimates import message_bulk
from siftkit.ledger.timeline import cache_outlives
from siftkit.ledger.trace import Edit, Step
from siftkit.settings.model import Settings

PLACEHOLDER = "[Old tool result removed. Run the tool again if you need it.]"
_PLACEHOLDER_TOKENS = 14


def mask_changes(unmasked: Outcome, settings: Settings) -> Changes:
    """The edits on the active branch, decided with the recorded compactions in place."""
    timeline = unmasked.timeline
    ledger, steps = timeline.ledger, timeline.ledger.steps
    prompts = unmasked.by_step(unmasked.priced.prompt).tolist()
    edited = {edit.target for step in steps for edit in step.edits}
    recent: deque[int] = deque()
    due: dict[int, float] = {}  # results old enough to mask, and what each would free
    masked: dict[int, float] = {}
    due_tokens = masked_tokens = 0.0
    edits = {}
    previous: Step | None = None
    for position in ledger.tree.active:
        step = steps[position]
        if step.kind == kinds.RESULT:
            recent.append(position)
        elif step.kind == kinds.COMPACTION:
            start = step.kept_from(position)
            recent = deque(at for at in recent if at >= start)
            due, masked = (
                {at: size for at, size in each.items() if at >= start} for each in (due, masked)
            )
            due_tokens, masked_tokens, previous = sum(due.values()), sum(masked.values()), None
        elif step.kind == kinds.REPLY and position in ledger.request_at:
            counter = ledger.counter_at(position)
            tokens = _PLACEHOLDER_TOKENS * counter.ratio
            placeholder = message_bulk(counter, tokens, tokens, len(PLACEHOLDER))
            while len(recent) > settings.mask_keep and recent[0] < _last_seen(steps, position):
                old = recent.popleft()
                freed = timeline.bulk(old).tokens - placeholder.tokens
                if freed > 0 and old not in edited and steps[old].tool not in settings.mask_exempt:
                    due[old] = freed
                    due_tokens += freed
            trigger = settings.mask_trigger
            if trigger is None:
                trigger = ledger.window_of(step.model) // 2
            warm = ledger.caches[ledger.request_at[position]] and cache_outlives(
                ledger, previous, step
            )
            cold = step.reach == kinds.FRONT and not warm
            large = prompts[position] - masked_tokens > trigger
            if (
                due
                and large
                and due_tokens >= settings.mask_min_free
                and (cold or not settings.mask_when_cold)
            ):
                edits[position] = tuple(Edit(target, placeholder) for target in due)
                masked, masked_tokens = masked | due, masked_tokens + due_tokens
                due, due_tokens = {}, 0.0
            previous = step
    return Changes(edits=edits)


def _last_seen(steps: list[Step], position: int) -> int:
    """The previous reply. A result after it has not reached the model yet, so it stays."""
    position = steps[position].parent
    while position >= 0 and steps[position].kind != kinds.REPLY:
        position = steps[position].parent
    return position
