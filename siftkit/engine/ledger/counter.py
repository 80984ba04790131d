"""This learns how a session's providers count tokens, from the growth of its prompts."""

from typing import Any, NamedTuple

import numpy as np

from siftkit.engine.ledger.trace import NO_MODEL, Counter, Size, Trace
from siftkit.session.model import ROOT
from siftkit.tokens.local import FEATURES, Floats

IMAGE_TOKENS = 1500
SPEAKER_LABEL_TOKENS = 6  # "[Tool result]: " and the like, in a summary request

# What is believed before the session says otherwise, and how firmly (one standard deviation).
_RATIO_DOUBT = 0.4
_TALLY_DOUBT = 0.25
_PER_MESSAGE, _PER_MESSAGE_DOUBT = 8.0, 20.0
_PER_CALL, _PER_CALL_DOUBT = 10.0, 30.0
_LEAST_RATIO = 0.2
_LEAST_SHARE_OF_PLAIN_COUNT = 0.5


class Growth(NamedTuple):
    """A growth is a group of messages whose billed size is known only together."""

    features: Floats
    messages: int
    tokens: float
    doubt: float


def _usual_ratio(model: str) -> float:
    return 1.25 if "claude" in model.lower() else 1.05


def learn_counter(
    model: str, growths: list[Growth], replies: list[tuple[float, int, int]]
) -> Counter:
    """Learn how a model counts tokens.

    `replies` holds the local count, calls and output tokens of replies without thinking."""
    ratio, per_message = _usual_ratio(model), _PER_MESSAGE
    weights = [ratio] + [0.0] * (FEATURES - 1)
    if growths:
        tallies = np.array([growth.features for growth in growths])
        counts, tokens, doubt = np.array([growth[1:] for growth in growths]).T
        plain = np.column_stack([tallies[:, 0], counts])
        ratio, per_message = _fit_line(
            plain, tokens, doubt, ratio, _PER_MESSAGE, _PER_MESSAGE_DOUBT
        )
        prior = [ratio, *weights[1:], per_message]
        spread = [_RATIO_DOUBT, *[_TALLY_DOUBT] * (FEATURES - 1), _PER_MESSAGE_DOUBT]
        *weights, per_message = _fit(
            np.column_stack([tallies, counts]), tokens, doubt, prior, spread
        )
    reply_ratio, per_call = ratio, _PER_CALL
    if replies:
        table = np.array(replies, float)
        reply_ratio, per_call = _fit_line(
            table[:, :2], table[:, 2], np.zeros(len(table)), ratio, _PER_CALL, _PER_CALL_DOUBT
        )
    return Counter(tuple(weights), ratio, max(per_message, 0.0), reply_ratio, per_call)


def _fit_line(
    rows: Floats, tokens: Floats, doubt: Floats, ratio: float, each: float, each_doubt: float
) -> tuple[float, float]:
    """Fit the tokens as a ratio of the local count plus so many for each item."""
    telling = (rows[:, 0] > 100 + doubt) & (tokens > 0)
    if telling.sum() >= 3:
        ratios = np.sort((tokens - each * rows[:, 1])[telling] / rows[telling, 0])
        ratio = float(ratios[len(ratios) // 2])
    ratio, each = _fit(rows, tokens, doubt, [ratio, each], [_RATIO_DOUBT, each_doubt])
    return max(ratio, _LEAST_RATIO), max(each, 0.0)


def _fit(
    rows: Floats, tokens: Floats, doubt: Floats, prior: list[float], spread: list[float]
) -> list[float]:
    """Fit by least squares, held near the prior. A growth that does not fit loses its weight."""
    noise = 0.05 * rows[:, 0] + 10 + doubt
    scaled = rows / noise[:, None] * spread
    wanted = (tokens - rows @ prior) / noise
    shift: Any = np.zeros(len(prior))
    for _ in range(6):
        say = 1 / (1 + ((wanted - scaled @ shift) / 3) ** 2) ** 2
        weighted = scaled.T * say
        shift = np.linalg.solve(weighted @ scaled + np.eye(len(prior)), weighted @ wanted)
    return [round(float(weight), 5) for weight in prior + shift * spread]


def billed_tokens(counter: Counter, features: Floats) -> Floats:
    """Count the tokens that the provider would bill for each text, without its message."""
    floor = _LEAST_SHARE_OF_PLAIN_COUNT * counter.ratio * features[..., 0]
    # Not a matrix product: its rounding would depend on how many texts are counted together.
    tokens: Floats = np.maximum((features * counter.weights).sum(axis=-1), floor)
    return tokens


def message_size(
    counter: Counter, text: float, in_summary: float, chars: int, images: int = 0
) -> Size:
    tokens = text + counter.per_message + IMAGE_TOKENS * images
    return Size(round(tokens, 2), chars, round(in_summary + SPEAKER_LABEL_TOKENS, 2))


def counter_of(trace: Trace, model: str) -> Counter:
    facts = trace.models.get(model)
    return facts.counter if facts and facts.counter else learn_counter(model, [], [])


def readers(trace: Trace) -> list[str]:
    """Name for each step the model that is first billed for it."""
    names = [""] * len(trace.steps)
    for position in reversed(range(len(names))):
        step = trace.steps[position]
        if step.is_request:
            names[position] = step.model
        if step.parent != ROOT:
            names[step.parent] = names[position] or names[step.parent]
    for position, step in enumerate(trace.steps):
        if not names[position]:
            names[position] = names[step.parent] if step.parent != ROOT else NO_MODEL
    return names
