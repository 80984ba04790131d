"""Sizes from local counts, before the bill corrects them."""

import numpy as np

from siftkit.ledger import trace as kinds
from siftkit.ledger.counter import Growth, billed_tokens, learn_counter
from siftkit.ledger.outline import NO_MODEL
from siftkit.ledger.survey import Counted, Survey
from siftkit.ledger.trace import Bulk, Counter, Edit, Model, Part, Step, Trace
from siftkit.session.model import ROOT

IMAGE_TOKENS = 1500
SUMMARY_WRAPPER_TOKENS = 27  # 107 characters around a compaction's summary
SPEAKER_LABEL_TOKENS = 6  # "[Tool result]: " and the like, in a summary request
_SIFT_TOKENS_PER_BYTE = 0.3
_LEAST_GUIDE_CHARS = 1000
_PLAIN_GROWTH = kinds.MESSAGES | {kinds.METADATA, kinds.USAGE, kinds.WARM}


def is_request(step: Step) -> bool:
    return step.kind == kinds.REPLY and step.usage is not None and step.usage.prompt > 0


def readers(trace: Trace) -> list[str]:
    """For each step, the model that is first billed for it."""
    names = [""] * len(trace.steps)
    for position in reversed(range(len(names))):
        step = trace.steps[position]
        if is_request(step):
            names[position] = step.model
        if step.parent != ROOT:
            names[step.parent] = names[position] or names[step.parent]
    for position, step in enumerate(trace.steps):
        if not names[position]:
            names[position] = names[step.parent] if step.parent != ROOT else NO_MODEL
    return names


def counter_of(trace: Trace, model: str) -> Counter:
    facts = trace.models.get(model)
    return facts.counter if facts and facts.counter else learn_counter(model, [], [])


def learn_counters(trace: Trace, survey: Survey) -> None:
    growths: dict[str, list[Growth]] = {name: [] for name in trace.models}
    replies: dict[str, list[tuple[float, int, int]]] = {name: [] for name in trace.models}
    for position, step in enumerate(trace.steps):
        if is_request(step) and step.usage:
            counted = survey.messages[position]
            if not (counted.thinks or step.failed):
                sample = _visible(survey, counted), counted.call_count, step.usage.output
                replies[step.model].append(sample)
            if growth := _growth_before(step, trace.steps, survey):
                growths[step.model].append(growth)
    for name in growths:
        trace.models.setdefault(name, Model()).counter = learn_counter(
            name, growths[name], replies[name]
        )


def _visible(survey: Survey, counted: Counted) -> float:
    return survey.counts[counted.text] + survey.counts[counted.calls]


def _growth_before(request: Step, steps: list[Step], survey: Survey) -> Growth | None:
    """The text added since the previous request, if nothing else happened in between."""
    rows, position = [], request.parent
    while position != ROOT and steps[position].kind != kinds.REPLY:
        if steps[position].kind not in _PLAIN_GROWTH or survey.messages[position].images:
            return None
        if steps[position].kind in kinds.MESSAGES:
            rows.append(survey.messages[position].text)
        position = steps[position].parent
    if position == ROOT or not rows:
        return None
    previous, counted = steps[position], survey.messages[position]
    if not (is_request(previous) and previous.usage and request.usage):
        return None
    if previous.failed or previous.model != request.model:
        return None
    output = previous.usage.output
    # Thinking is sent again by some providers and dropped by others.
    doubt = 0.3 * max(0.0, output - _visible(survey, counted)) if counted.thinks else 0.0
    tokens = request.usage.prompt - previous.usage.prompt - output
    features = survey.features[rows[0]] if len(rows) == 1 else survey.features[rows].sum(axis=0)
    return Growth(features, len(rows), tokens, doubt)


def estimate_sizes(trace: Trace, survey: Survey) -> dict[int, float]:
    """Give every step its estimated size. Returns the least that each reply can take."""
    names = readers(trace)
    counters = {name: counter_of(trace, name) for name in set(names)}
    tokens: dict[str, list[float]] = {
        name: np.round(billed_tokens(counter, survey.features), 2).tolist()
        for name, counter in counters.items()
    }
    least = {}
    for position, step in enumerate(trace.steps):
        counted, counter, sizes = (
            survey.messages[position],
            counters[names[position]],
            tokens[names[position]],
        )
        if step.kind == kinds.REPLY:
            least[position] = _estimate_reply(step, counted, counter, survey)
        elif step.kind == kinds.SYSTEM:
            step.bulk = Bulk(chars=counted.chars)
            step.parts = {
                name: part and Part(sizes[part[0]], part[1])
                for name, part in survey.parts.get(position, {}).items()
            }
        elif step.kind == kinds.COMPACTION:
            step.summary = round(sizes[counted.text] + SUMMARY_WRAPPER_TOKENS, 2)
        elif position in survey.docs_blocks:
            step.bulk = Bulk(round(survey.docs_blocks[position] * counter.ratio, 2))
        elif counted.chars or step.kind == kinds.RESULT:
            bulk = message_bulk(
                counter, sizes[counted.text], sizes[counted.spoken], counted.chars, counted.images
            )
            if step.kind != kinds.EDIT:
                step.bulk = bulk
            elif position in survey.targets:
                step.edits = (Edit(survey.targets[position], bulk),)
        elif position in survey.targets:
            step.edits = (Edit(survey.targets[position], Bulk()),)
    return least


def message_bulk(counter: Counter, text: float, spoken: float, chars: int, images: int = 0) -> Bulk:
    tokens = text + counter.per_message + IMAGE_TOKENS * images
    return Bulk(round(tokens, 2), chars, round(spoken + SPEAKER_LABEL_TOKENS, 2))


def _estimate_reply(step: Step, counted: Counted, counter: Counter, survey: Survey) -> float:
    text, calls, thinking = (
        counter.reply_ratio * survey.counts[row]
        for row in (counted.text, counted.calls, counted.thinking)
    )
    spoken = round(text + calls + SPEAKER_LABEL_TOKENS, 2) if text or calls else 0.0
    if step.failed:  # never sent again, though Pi's estimate and its summary request count it
        step.bulk = Bulk(0.0, counted.chars, spoken)
        return 0.0
    calls += counter.per_call * counted.call_count
    visible = text + calls
    output = step.usage.output if step.usage else 0
    tokens = float(output) if output > visible / 2 else visible + thinking
    step.bulk = Bulk(round(tokens, 2), counted.chars, spoken)
    if counted.thinks and tokens > visible:
        step.thinking_share = round(1 - visible / tokens, 4)
    if calls:
        step.call_share = round((1 - step.thinking_share) * calls / visible, 4)
    return min(visible, tokens)


def restore_originals(trace: Trace, survey: Survey) -> None:
    """The size that results had before the real sift, from the bytes that it says it saved."""
    # What is left is dense with keys and paths, so the tool's other results are a better guide.
    guides: dict[str, tuple[float, int]] = {}
    for position, step in enumerate(trace.steps if survey.claimed else ()):
        if step.tool and position not in survey.claimed and step.bulk.chars >= _LEAST_GUIDE_CHARS:
            tokens, chars = guides.get(step.tool, (0.0, 0))
            guides[step.tool] = tokens + step.bulk.tokens, chars + step.bulk.chars
    for position, (claimed, bytes_left) in survey.claimed.items():
        step = trace.steps[position]
        bulk, saved_bytes = step.bulk, claimed / _SIFT_TOKENS_PER_BYTE
        saved_chars = saved_bytes * bulk.chars / bytes_left
        tokens, chars = guides.get(step.tool, (bulk.tokens, max(bulk.chars, 1)))
        step.original = Bulk(
            round(bulk.tokens + saved_chars * tokens / chars, 2),
            bulk.chars + round(saved_chars),
            bulk.spoken,
        )
