"""From a session, plain or staged, to its trace in as much detail as the work needs."""

from typing import TYPE_CHECKING

from siftkit.errors import SettingError
from siftkit.ledger.catalogue import Catalogue
from siftkit.ledger.outline import outline
from siftkit.ledger.trace import Trace
from siftkit.session.model import Session

if TYPE_CHECKING:
    from siftkit.stages.staged import Staging


def traced(
    session: Session, catalogue: Catalogue, tokenizer: str | None, *, sizes: bool = True
) -> "tuple[Session, Trace, Staging | None]":
    # The imports wait because `stats` needs neither numpy nor the pipe format.
    if session.staged:
        from siftkit.stages.staged import unstage

        original, trace, staging = unstage(session)
        if tokenizer and tokenizer != trace.tokenizer:
            raise SettingError(
                f"this simulated session was measured without --tokenizer {tokenizer};"
                " give that option to the first stage"
            )
        return original, trace, staging
    trace = outline(session, catalogue)
    if sizes:
        from siftkit.ledger.sizes import measure

        measure(session, trace, tokenizer)
    return session, trace, None
