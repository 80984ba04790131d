"""This assumes Pi's docs section for the requests of a session that stores no system prompt."""

from typing import TYPE_CHECKING

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import FROM_THE_START
from siftkit.engine.ledger.trace import Part
from siftkit.session.names import PI
from siftkit.session.prompt import DOCS

if TYPE_CHECKING:
    from siftkit.engine.ledger.ledger import Ledger, Prompts

# Pi 0.58.3's docs, for sessions from before Pi stored its prompt; and the current ones.
ASSUMED_DOCS = Part(tokens=244, chars=975)
CURRENT_DOCS = Part(tokens=305, chars=1218)


def was_on_without_prompt(ledger: "Ledger") -> bool:
    """Say whether pi-docs-slim ran in a session that stores no system prompt."""
    return len(ledger.prompts) == 1 and any(step.kind == kinds.PI_DOCS for step in ledger.steps)


def known_prompts(ledger: "Ledger") -> "Prompts":
    """Return the stored prompts, and assume Pi's docs section for requests before the first."""
    unstored = (at for at in ledger.requests if ledger.prompt_before(at) == FROM_THE_START)
    first = next(unstored, None)
    trace = ledger.trace
    if first is None or trace.agent != PI or trace.is_relative or was_on_without_prompt(ledger):
        return ledger.prompts
    room = max(ledger.steps[first].overhead or 0.0, 0.0)  # no more than the bill has room for
    docs = Part(min(ASSUMED_DOCS.tokens, room), ASSUMED_DOCS.chars)
    return {**ledger.prompts, FROM_THE_START: {DOCS: docs}}
