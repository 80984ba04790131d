"""One row of savings, and the sums behind it."""

from msgspec import Struct

from siftkit.history.job import Case
from siftkit.ledger.cost import Outcome
from siftkit.tokens.local import Floats


class Saving(Struct, gc=False):
    tokens: float = 0.0
    cost: float = 0.0
    after_retrievals: float = 0.0
    if_all_retrieved: float | None = None
    achieved: float | None = None  # by an extension that was really on
    bill: float = 0.0  # of a group that has one
    unpriced: int = 0  # tokens, likewise
    results: dict[str, int] = {}  # counts of tool results, and token sums, by field name


class Priced(Struct):
    """A scenario in the best case and after retrievals."""

    best: Outcome
    after: Outcome


def step_savings(before: Priced, now: Priced) -> tuple[Floats, Floats, Floats]:
    return (
        before.best.tokens - now.best.tokens,
        before.best.costs - now.best.costs,
        before.after.costs - now.after.costs,
    )


def between(case: Case, before: Priced, now: Priced) -> Saving:
    tokens, cost, after = map(case.total, step_savings(before, now))
    return Saving(tokens, cost, after)
