"""This defines one row of savings, and works out the sums behind it."""

from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec import Struct

from siftkit.engine.ledger.loss import CAUTIOUS, EDITS_ONLY
from siftkit.history.job import SessionInScope
from siftkit.scenario.choices import Scenario

if TYPE_CHECKING:  # a cached run needs no numpy
    from siftkit.engine.ledger.arrays import Floats


class Saving(Struct, array_like=True, gc=False):
    """A saving compares a scenario with the recording, before and after the charge for loss."""

    tokens: float = 0.0
    before_loss: float = 0.0
    after_loss: float = 0.0
    after_edits: float = 0.0  # with only the loss that edits prove
    cautious: float = 0.0  # also after going back for results that were cut unseen
    cautious_unknown: int = 0  # sessions that lack the evidence, and give `after_loss` for it
    achieved: float | None = None  # by an extension that was really on
    bill: float = 0.0  # of a group that has one
    unpriced: int = 0  # tokens, likewise
    results: dict[str, int] = {}  # counts of tool results, and token sums, by field name


def saved_by_step(
    session: SessionInScope, scenario: Scenario, edit_loss: bool = True
) -> "tuple[Floats, Floats, Floats, Floats, Floats]":
    """Give the first five fields of a `Saving` for each step, against the recording.

    The fourth takes a replay of its own. Without `edit_loss` it is given the full charge.
    """
    simulation, recorded = session.simulation, session.simulation.recorded
    after, before = simulation.costs(scenario), simulation.replay(scenario)
    loss = after - before.costs
    by_edits = 1.0
    if edit_loss and loss.any():
        proven = (simulation.costs(scenario, EDITS_ONLY) - before.costs).sum()
        by_edits = min(proven / loss.sum(), 1.0)
    saved = recorded.costs - before.costs
    cautious = saved - (simulation.costs(scenario, CAUTIOUS) - before.costs)
    return recorded.tokens - before.tokens, saved, saved - loss, saved - by_edits * loss, cautious


def saving_of(session: SessionInScope, scenario: Scenario, edit_loss: bool = True) -> Saving:
    sums = map(session.total, saved_by_step(session, scenario, edit_loss))
    tokens, before, after, edits, cautious = sums
    unknown = not session.simulation.knows_cautious(scenario)
    return Saving(tokens, before, after, edits, cautious, int(unknown))


def stacked(session: SessionInScope, start: Scenario, scenarios: list[Scenario]) -> list[Saving]:
    """Work out what each scenario saves on top of the one before."""
    sums = [saving_of(session, each) for each in (start, *scenarios)]
    return [
        Saving(
            now.tokens - was.tokens,
            now.before_loss - was.before_loss,
            now.after_loss - was.after_loss,
            now.after_edits - was.after_edits,
            now.cautious - was.cautious,
            now.cautious_unknown,
        )
        for was, now in pairwise(sums)
    ]
