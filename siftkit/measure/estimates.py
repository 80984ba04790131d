"""Sizes from local counts, before the bill corrects them."""

import numpy as np

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import SUMMARY_WRAPPER_TOKENS
from siftkit.engine.ledger.counter import (
    SPEAKER_LABEL_TOKENS,
    Growth,
    billed_tokens,
    counter_of,
    learn_counter,
    message_size,
    readers,
)
from siftkit.engine.ledger.trace import Counter, Edit, Model, Part, Size, Step, Trace
from siftkit.measure.counts import MessageCounts, TextCounts
from siftkit.session.content import Content
from siftkit.session.model import ROOT

_PLAIN_GROWTH = kinds.MESSAGES | {kinds.METADATA, kinds.USAGE, kinds.WARM}


def learn_counters(trace: Trace, counts: TextCounts) -> None:
    """Learn from the bill how each model's provider counts tokens."""
    growths: dict[str, list[Growth]] = {name: [] for name in trace.models}
    replies: dict[str, list[tuple[float, int, int]]] = {name: [] for name in trace.models}
    for position, step in enumerate(trace.steps):
        if step.is_request and step.usage and not step.usage.last_prompt:
            counted = counts.messages[position]
            if not (counted.thinks or step.failed or step.usage.is_partial):
                sample = _visible(counts, counted), counted.call_count, step.usage.output
                replies[step.model].append(sample)
            if growth := _growth_before(step, trace.steps, counts):
                growths[step.model].append(growth)
    for name in growths:
        trace.models.setdefault(name, Model()).counter = learn_counter(
            name, growths[name], replies[name]
        )


def _visible(counts: TextCounts, counted: MessageCounts) -> float:
    return counts.tokens[counted.text] + counts.tokens[counted.calls]


def _growth_before(request: Step, steps: list[Step], counts: TextCounts) -> Growth | None:
    """Measure the text added since the previous request, if nothing else happened in between."""
    rows, position = [], request.parent
    while position != ROOT and steps[position].kind != kinds.REPLY:
        if steps[position].kind not in _PLAIN_GROWTH or counts.messages[position].images:
            return None
        if steps[position].kind in kinds.MESSAGES:
            rows.append(counts.messages[position].text)
        position = steps[position].parent
    if position == ROOT or not rows:
        return None
    previous, counted = steps[position], counts.messages[position]
    if not (previous.is_request and previous.usage and request.usage):
        return None
    if previous.failed or previous.model != request.model:
        return None
    output: float = previous.usage.request.output
    if previous.usage.is_partial:
        output = max(output, _visible(counts, counted) + counts.tokens[counted.thinking])
    # Thinking is sent again by some providers and dropped by others.
    doubt = 0.3 * max(0.0, output - _visible(counts, counted)) if counted.thinks else 0.0
    tokens = request.usage.request.prompt - previous.usage.request.prompt - output
    features = counts.features[rows[0]] if len(rows) == 1 else counts.features[rows].sum(axis=0)
    return Growth(features, len(rows), tokens, doubt)


def estimate_sizes(trace: Trace, counts: TextCounts) -> dict[int, float]:
    """Give every step its estimated size. Returns the least that each reply can take."""
    names = readers(trace)
    counters = {name: counter_of(trace, name) for name in set(names)}
    sizes = _billed(counts, names, counters)
    least = {}
    for position, step in enumerate(trace.steps):
        counted, counter = counts.messages[position], counters[names[position]]
        if step.kind == kinds.REPLY:
            least[position] = _estimate_reply(step, counted, counter, counts)
        elif step.kind == kinds.SYSTEM:
            step.size = Size(chars=counted.chars)
            step.parts = {
                name: part and Part(sizes[part[0]], part[1])
                for name, part in counts.parts.get(position, {}).items()
            }
        elif step.kind == kinds.COMPACTION:
            _, content = counts.compactions.get(position, (None, Content()))
            text = sizes[counted.text]
            unseen = content.stated_tokens + content.put_back_tokens
            step.summary = round(text + unseen + SUMMARY_WRAPPER_TOKENS, 2)
            step.put_back = round(text * content.put_back_share + content.put_back_tokens, 2)
        elif position in counts.docs_blocks:
            step.size = Size(round(counts.docs_blocks[position] * counter.ratio, 2))
        elif counted.chars or step.kind == kinds.RESULT:
            size = message_size(
                counter,
                sizes[counted.text],
                sizes[counted.in_summary],
                counted.chars,
                counted.images,
            )
            if step.kind != kinds.EDIT:
                step.size = size
            elif position in counts.targets:
                step.edits = (Edit(counts.targets[position], size),)
        elif position in counts.targets:
            step.edits = (Edit(counts.targets[position], Size()),)
    return least


def _billed(counts: TextCounts, names: list[str], counters: dict[str, Counter]) -> list[float]:
    """Count each text's tokens as the model that first reads it does."""
    numbers = {name: number for number, name in enumerate(counters)}
    by_step = np.array([numbers[name] for name in names], int)
    by_text = np.repeat(by_step, np.diff(counts.first_rows))
    rows = np.argsort(by_text, kind="stable") + 1  # after the empty text
    ends = np.cumsum(np.bincount(by_text, minlength=len(counters)))
    tokens = np.zeros(len(counts.features))
    for counter, own in zip(counters.values(), np.split(rows, ends), strict=False):
        tokens[own] = billed_tokens(counter, counts.features[own])
    sizes: list[float] = np.round(tokens, 2).tolist()
    return sizes


def _estimate_reply(
    step: Step, counted: MessageCounts, counter: Counter, counts: TextCounts
) -> float:
    text, calls, thinking = (
        counter.reply_ratio * counts.tokens[row]
        for row in (counted.text, counted.calls, counted.thinking)
    )
    in_summary = round(text + calls + SPEAKER_LABEL_TOKENS, 2) if text or calls else 0.0
    if step.failed:  # never sent again, though Pi's estimate and its summary request count it
        step.size = Size(0.0, counted.chars, in_summary)
        return 0.0
    calls += counter.per_call * counted.call_count
    visible = text + calls
    output = step.usage.request.output if step.usage else 0
    tokens = float(output) if output > visible / 2 else visible + thinking
    step.size = Size(round(tokens, 2), counted.chars, in_summary)
    if counted.thinks and tokens > visible:
        step.thinking_share = round(1 - visible / tokens, 4)
    if calls:
        step.call_share = round((1 - step.thinking_share) * calls / visible, 4)
    return min(visible, tokens)
