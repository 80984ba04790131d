"""How large a summary is, and what it costs to have one written."""

from statistics import median

from msgspec import Struct

from siftkit.engine.compaction.parameters import DEFAULT_SUMMARY_TOKENS
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.cost import summary_input
from siftkit.engine.ledger.counter import SUMMARY_WRAPPER_TOKENS
from siftkit.engine.ledger.ledger import Ledger
from siftkit.engine.ledger.timeline import Timeline
from siftkit.engine.ledger.trace import Position, Request


class SummarySize(Struct, frozen=True):
    tokens: float  # in the context, with its wrapper
    output: int  # written by the model, thinking included
    source: str  # "given", "session" or "default"


def summary_size(ledger: Ledger, given: int | None) -> SummarySize:
    own = [ledger.steps[position] for position in ledger.compactions]
    if given is not None or not own:
        tokens = DEFAULT_SUMMARY_TOKENS if given is None else given
        return SummarySize(
            tokens + SUMMARY_WRAPPER_TOKENS, tokens, "default" if given is None else "given"
        )
    outputs = [
        (step.usage and step.usage.output) or step.summary - SUMMARY_WRAPPER_TOKENS for step in own
    ]
    return SummarySize(median(step.summary for step in own), round(median(outputs)), "session")


def predicted_summary_request(
    timeline: Timeline, position: Position, previous_summary: float, added: float = 0.0
) -> tuple[int, int]:
    """Input and output tokens of a recorded compaction, from its text alone."""
    steps = timeline.ledger.steps
    step = steps[position]
    splits = step.first_kept >= 0 and steps[step.first_kept].kind not in kinds.TURN_OPENERS
    tokens = summary_input(timeline.summarised[position][0] + added, previous_summary, True, splits)
    return int(tokens), round(step.summary - SUMMARY_WRAPPER_TOKENS)


def summary_cost(
    ledger: Ledger, request: Request | None, tokens: int, output: int, is_cached: bool = False
) -> float:
    """On the usual terms of that request's model. Cache marks make it a write, where they count."""
    if request is None:
        return 0.0
    rule = ledger.cache_rule(ledger.model_names[ledger.model[request]])
    written = tokens * (is_cached and rule.has_breakpoints)
    return float(ledger.price(ledger.typical(request), tokens - written, output, 0, written))
