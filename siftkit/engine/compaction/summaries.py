"""This decides how large a simulated summary is."""

from statistics import median

from msgspec import Struct

from siftkit.engine.compaction.parameters import DEFAULT_SUMMARY_TOKENS
from siftkit.engine.ledger.changes import SUMMARY_WRAPPER_TOKENS
from siftkit.engine.ledger.ledger import Ledger


class SummarySize(Struct, frozen=True):
    tokens: float  # in the context, with its wrapper
    output: int  # written by the model, thinking included
    source: str  # "given", "session" or "default"


def summary_size(ledger: Ledger, given: int | None) -> SummarySize:
    """Take the given size, else the median of the session's own summaries, else the default."""
    own = [ledger.steps[position] for position in ledger.compactions]
    if given is not None or not own:
        tokens = DEFAULT_SUMMARY_TOKENS if given is None else given
        return SummarySize(
            tokens + SUMMARY_WRAPPER_TOKENS, tokens, "default" if given is None else "given"
        )
    sizes = [step.summary - step.put_back for step in own]
    outputs = [
        (step.usage and step.usage.output) or size - SUMMARY_WRAPPER_TOKENS
        for step, size in zip(own, sizes, strict=True)
    ]
    return SummarySize(median(sizes), round(median(outputs)), "session")
