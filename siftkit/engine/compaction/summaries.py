"""This decides how large a simulated summary is."""

from statistics import median
from typing import TYPE_CHECKING

from msgspec import Struct

from siftkit.engine.compaction.parameters import DEFAULT_SUMMARY_TOKENS
from siftkit.engine.ledger.changes import SUMMARY_WRAPPER_TOKENS
from siftkit.engine.ledger.trace import Step

if TYPE_CHECKING:  # it needs numpy, and `stats` loads this module
    from siftkit.engine.ledger.ledger import Ledger


class SummarySize(Struct, frozen=True):
    tokens: float  # in the context, with its wrapper
    output: int  # written by the model, thinking included
    source: str  # "given", "session", "history" or "default"


def summary_size(ledger: "Ledger", given: int | None, usual: int | None = None) -> SummarySize:
    """Take the given size, else the session's median, else the history's, else the default."""
    own = [ledger.steps[position] for position in ledger.compactions]
    if given is not None:
        tokens, source = given, "given"
    elif own:
        size = median(step.summary - step.put_back for step in own)
        return SummarySize(size, round(median(map(written_tokens, own))), "session")
    else:
        tokens, source = (usual, "history") if usual else (DEFAULT_SUMMARY_TOKENS, "default")
    return SummarySize(tokens + SUMMARY_WRAPPER_TOKENS, tokens, source)


def written_tokens(compaction: Step) -> float:
    """Count what the model wrote for a recorded compaction, by its bill or else by its size."""
    billed = compaction.usage and compaction.usage.output
    return billed or max(compaction.summary - compaction.put_back - SUMMARY_WRAPPER_TOKENS, 0)
