"""The replay's own error is how far it misses the bill at the size that really ran."""

from collections.abc import Iterable

from msgspec import Struct

from siftkit.engine.compaction.policy import AUTO
from siftkit.engine.ledger.trace import COMPACTION
from siftkit.history.job import SessionInScope
from siftkit.scenario.choices import Scenario

ASSUMED_ERROR = 0.05  # where no session compacted by itself; the replay is tested to be within it
_NEAR = 0.85  # of the largest prompt; a compaction well below that was asked for by the user


class ReplayCheck(Struct, array_like=True, gc=False):
    """This sets one session's real cost beside its replay at the size at which it compacted."""

    real: float
    replayed: float


class ReplayError(Struct, frozen=True):
    """This is the error as a share of the cost, and the number of sessions that show it."""

    share: float = 0.0
    sessions: int = 0

    @classmethod
    def of(cls, checks: Iterable[ReplayCheck | None]) -> "ReplayError":
        """Add up the misses, so that one that is too high does not hide one that is too low."""
        known = [each for each in checks if each and each.real]
        if not known:
            return cls(ASSUMED_ERROR)
        missed = sum(abs(each.replayed - each.real) for each in known)
        return cls(missed / sum(each.real for each in known), len(known))


def check_replay(session: SessionInScope, today: Scenario) -> ReplayCheck | None:
    """Replay a session at the size at which it compacted by itself, if it ever did."""
    simulation = session.simulation
    ledger = simulation.ledger
    least = _NEAR * float(ledger.prompt.max(initial=0))
    sizes = [step.tokens_before for step in ledger.steps if step.kind == COMPACTION]
    size = min((each for each in sizes if each > least), default=0)
    if not size or session.trace.starts_midway:
        return None
    as_it_ran = today.but({"policy": AUTO, "compact_at": size, "cache_retention": None})
    settings = as_it_ran.settings
    limits = (settings.policy_class.thresholds(ledger, settings, m) for m in ledger.model_names)
    if max((each for own in limits for each in own.values()), default=0) < _NEAR * size:
        return None  # today's agent cannot compact that late
    # The recording already holds whatever the model read again, so none of that is charged.
    real, replayed = (
        session.total(simulation.costs(each, None)) for each in (today.only(), as_it_ran)
    )
    simulation.forget(as_it_ran)
    return ReplayCheck(real, replayed)
