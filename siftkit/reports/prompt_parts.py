"""What each part of the system prompt cost, and what dropping it alone saves before loss."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from siftkit.engine.ledger.arrays import Floats, Ints
from siftkit.engine.ledger.assumed_docs import known_prompts
from siftkit.engine.ledger.changes import FROM_THE_START, Changes
from siftkit.engine.ledger.cost import Replay
from siftkit.engine.ledger.ledger import Ledger, Prompts
from siftkit.engine.ledger.trace import Part, Position, Request
from siftkit.history.job import SessionInScope
from siftkit.reports.attribution import TokenRates, cached_share


class PromptPartCost(Struct, array_like=True, gc=False):
    """Sums the size and cost of one part of the system prompt, and what dropping it saves."""

    sessions: int = 0
    assumed_sessions: int = 0
    requests: int = 0
    sent_tokens: float = 0.0
    cost: float = 0.0
    saved_tokens: float = 0.0
    saved_cost: float = 0.0
    saved_cost_after_retrievals: float = 0.0


def prompt_parts(session: SessionInScope) -> dict[str, PromptPartCost]:
    """Return the figures of each section and tool declaration, by name."""
    rates, ledger = TokenRates(session), session.simulation.ledger
    prompts, per_token = known_prompts(ledger), rates.in_system_prompt()
    parts: defaultdict[str, PromptPartCost] = defaultdict(lambda: PromptPartCost(sessions=1))
    for name, old, new, (requests, rate) in _revisions(ledger, prompts, rates.counted, per_token):
        part, added = parts[name], _billed(new) - _billed(old)
        part.requests += round(requests) * ((new is not None) - (old is not None))
        part.sent_tokens += requests * ((new.tokens if new else 0) - (old.tokens if old else 0))
        part.saved_tokens += requests * added
        part.cost += rate * added
    for name in prompts[FROM_THE_START]:
        parts[name].assumed_sessions = 1
    for name, more in _side_effects(session, prompts, per_token):
        if name in parts:
            parts[name].saved_cost += more
    for part in parts.values():
        part.saved_cost = part.saved_cost_after_retrievals = part.saved_cost + part.cost
    return dict(parts)


def _billed(part: Part | None) -> int:
    """A prompt is a whole number of tokens."""
    return round(part.tokens) if part else 0


def _revisions(
    ledger: Ledger, prompts: Prompts, *by_request: Floats
) -> Iterator[tuple[str, Part | None, Part | None, list[float]]]:
    """Each time that a part is set or removed, with the sums over all the requests after that."""
    sums = {position: np.zeros(len(by_request)) for position in prompts}
    for position, own in zip(ledger.requests, np.transpose(by_request), strict=True):
        sums[ledger.prompt_before(position)] += own
    for name, part in prompts[FROM_THE_START].items():  # it lasts only until a prompt is stored
        yield name, None, part, sums[FROM_THE_START].tolist()
    for position in sorted(prompts.keys() - {FROM_THE_START}, reverse=True):
        earlier = ledger.prompt_before(position)
        sums[earlier] += sums[position]
        for name in ledger.steps[position].parts or ():
            old, new = ledger.prompts[earlier].get(name), prompts[position].get(name)
            if old or new:
                yield name, old, new, sums[position].tolist()


def _side_effects(
    session: SessionInScope, prompts: Prompts, per_token: Floats
) -> Iterator[tuple[str, float]]:
    """What dropping a part saves beyond its own cost, in the few requests where it does: those
    that its own change made miss the cache, and those that it alone lifts into a dearer tier."""
    simulation, ledger = session.simulation, session.simulation.ledger
    lone = {
        position: next(iter(step.parts))
        for position, step in enumerate(ledger.steps)
        if step.parts and len(step.parts) == 1
    }
    mended = {
        (request, name)
        for request, position in enumerate(ledger.requests if lone else ())
        for name in _set_just_before(ledger, position, lone)
    }
    lifted = {
        (request, name)
        for request in _near_a_tier(ledger)
        for name in prompts[ledger.prompt_before(ledger.requests[request])]
    }
    unbroken = simulation.price(Changes(cache_neutral=frozenset(lone if mended else ())))
    for run, found in ((unbroken, mended), (simulation.recorded, lifted - mended)):
        pairs = sorted(pair for pair in found if session.counted[ledger.requests[pair[0]]])
        requests = np.array([request for request, _ in pairs], int)
        sizes = [prompts[ledger.prompt_before(ledger.requests[at])].get(name) for at, name in pairs]
        tokens = np.array(list(map(_billed, sizes)), float)
        saved = ledger.cost[requests] - _cost_without(run, requests, tokens)
        more = saved - tokens * per_token[requests]
        yield from zip((name for _, name in pairs), more.tolist(), strict=True)


def _set_just_before(ledger: Ledger, request: Position, lone: dict[Position, str]) -> Iterator[str]:
    position = ledger.steps[request].parent
    while position >= 0 and position not in ledger.request_at:
        if position in lone:
            yield lone[position]
        position = ledger.steps[position].parent


def _near_a_tier(ledger: Ledger) -> list[Request]:
    sizes = (part.tokens for step in ledger.steps for part in (step.parts or {}).values() if part)
    largest = max(sizes, default=0.0)
    now, without = (
        ledger.price(slice(None), 1, 1, 1, 1, ledger.prompt - less) for less in (0, largest + 1)
    )
    return np.flatnonzero(now != without).tolist()


def _cost_without(run: Replay, requests: Ints, tokens: Floats) -> Floats:
    """Of these requests, each with that many tokens less in its system prompt."""
    priced, read = run.priced, np.rint(tokens * cached_share(run)[requests])
    written = np.minimum(tokens - read, priced.write[requests])
    return run.ledger.price(
        requests,
        priced.plain[requests] - (tokens - read - written),
        run.ledger.output[requests],
        priced.read[requests] - read,
        priced.write[requests] - written,
    )
