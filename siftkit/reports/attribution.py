"""What a part of the prompt cost: its tokens in each request, at the rates that request paid."""

from msgspec import Struct

from siftkit.history.job import Case
from siftkit.ledger.cost import Replay


class Share(Struct, gc=False):
    tokens: float = 0.0
    cost: float = 0.0


def share_of(case: Case, without: Replay) -> Share:
    """`without` is the recorded session with that part left out."""
    recorded, ledger = case.simulation.recorded, case.simulation.ledger
    was, now = recorded.priced, without.priced
    costs = ledger.price(
        slice(None),
        was.plain - now.plain,
        0,
        was.read - now.read,
        was.write - now.write,
        was.prompt,
    )
    return Share(
        case.total(recorded.by_step(was.prompt - now.prompt)), case.total(recorded.by_step(costs))
    )
