"""A change is advised only if it breaks none of these limits and passes all of these tests."""

from enum import Enum, auto

from msgspec import Struct

from siftkit.advice.outcomes import CompactionRecord
from siftkit.advice.trials import Gain, Trials
from siftkit.settings.model import Values

LEAST_DOLLARS = 1.0
LEAST_SHARE = 0.01  # of the bill; less is within the ledger's error
REQUESTS_PER_COMPACTION = 40
_MOST_SHORT_GAPS = 0.1  # of all gaps
_ROUNDING = 0.005  # dollars


class ObjectionReason(Enum):
    """Each reason is noted with the figure that an objection gives for it."""

    DROPS_PROMPTS = auto()  # prompts
    OVERRUNS = auto()  # tokens in the largest prompt
    ABORTS = auto()  # sessions
    OVERFLOWS = auto()  # more requests than before
    TOO_MANY = auto()  # compactions in one session
    TOO_OFTEN = auto()  # requests for each compaction
    TOO_CLOSE = auto()  # the share of gaps that are short
    SAVES_TOO_LITTLE = auto()  # dollars saved, as for all that follow
    WITHIN_ERROR = auto()
    LOSES_ON_OLDER = auto()
    LOSES_ON_NEWER = auto()
    LOSES_WITHOUT_BEST_TWO = auto()
    LOSES_IF_LOSS_DOUBLED = auto()
    LITTLE_BY_ITSELF = auto()
    SIZE_COMES_FIRST = auto()  # by a size that is not set yet


class Objection(Struct, frozen=True):
    """This is why a change is not advised."""

    reason: ObjectionReason
    figure: float
    size_factor: float = 1.0  # if it holds only at a nearby size
    at_cheapest_size: bool = False  # if it holds only there, not at the advised one


def least_saving(trials: Trials) -> float:
    """Give the fewest dollars for which a change is worth making."""
    return max(LEAST_DOLLARS, LEAST_SHARE * trials.bill)


def failed_test(gain: Gain, least: float = -_ROUNDING) -> Objection | None:
    """Object if the saving is below `least`, or is a loss when it is looked at another way."""
    if gain.cautious < least:
        return Objection(ObjectionReason.SAVES_TOO_LITTLE, gain.cautious)
    if gain.error and gain.cautious <= gain.error:
        return Objection(ObjectionReason.WITHIN_ERROR, gain.cautious)
    tests = {
        ObjectionReason.LOSES_ON_OLDER: gain.on_older,
        ObjectionReason.LOSES_ON_NEWER: gain.on_newer,
        ObjectionReason.LOSES_WITHOUT_BEST_TWO: gain.without_best_two,
        ObjectionReason.LOSES_IF_LOSS_DOUBLED: gain.if_loss_doubled,
    }
    for reason, saved in tests.items():
        if saved is not None and saved + gain.lost_in_tiny_sessions < -_ROUNDING:
            return Objection(reason, saved)
    return None


def harm(trials: Trials, state: Values) -> Objection | None:
    """Object if the state drops prompts, lets the context run far past its size or aborts."""
    for sessions in _conducts(trials, state):
        if dropped := sum(each.dropped_prompts for each in sessions):
            return Objection(ObjectionReason.DROPS_PROMPTS, dropped)
        if largest := max(each.overrun_to for each in sessions):
            return Objection(ObjectionReason.OVERRUNS, largest)
        if aborted := sum(each.aborts for each in sessions):
            return Objection(ObjectionReason.ABORTS, aborted)
    return None


def broken_limit(
    trials: Trials, before: Values, after: Values, max_compactions: int | None
) -> Objection | None:
    """Object to any harm, and to overflows or a pace of summaries that is worse than before."""
    if found := harm(trials, after):
        return found
    for was, now in zip(_conducts(trials, before), _conducts(trials, after), strict=True):
        pairs = zip(was, now, strict=True)
        if more := sum(max(new.overflows - old.overflows, 0) for old, new in pairs):
            return Objection(ObjectionReason.OVERFLOWS, more)
        if found := _too_often(trials, now, max_compactions):
            is_more = sum(each.compactions for each in now) > sum(each.compactions for each in was)
            if is_more or not _too_often(trials, was, max_compactions):
                return found
    return None


def _conducts(
    trials: Trials, state: Values
) -> tuple[list[CompactionRecord], list[CompactionRecord]]:
    outcomes = trials[state]
    # The first is the one that the rows of `replay` show.
    return [each.without_rereads for each in outcomes], [each.with_rereads for each in outcomes]


def _too_often(
    trials: Trials, conducts: list[CompactionRecord], most: int | None
) -> Objection | None:
    counts = [each.compactions for each in conducts]
    if most is not None and max(counts) > most:
        return Objection(ObjectionReason.TOO_MANY, max(counts))
    pairs = zip(trials.sessions, counts, strict=True)
    requests = sum(session.requests for session, count in pairs if count)
    if REQUESTS_PER_COMPACTION * sum(counts) > requests:
        return Objection(ObjectionReason.TOO_OFTEN, requests // sum(counts))
    short, gaps = sum(each.short_gaps for each in conducts), sum(each.gaps for each in conducts)
    return (
        Objection(ObjectionReason.TOO_CLOSE, short / gaps)
        if short > _MOST_SHORT_GAPS * gaps
        else None
    )
