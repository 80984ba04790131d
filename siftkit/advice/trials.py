"""Trials replay a history under many states, and say what one state saves against another."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from siftkit.advice.outcomes import OutcomesJob, SessionOutcome
from siftkit.advice.replay_error import ReplayError
from siftkit.history.history import MeasuredHistory
from siftkit.settings.model import Values

_OLDER_SHARE = 2 / 3  # of the spend
_TINY_SHARE = 0.01  # of the cost of the session in which a typical dollar was spent


class RecordedSession(Struct, frozen=True):
    """This is what the search must know of a session as it really ran."""

    index: int  # in the history
    started: float
    requests: int
    cost: float  # with an estimate for summaries that recorded no usage


class Gain(Struct, frozen=True):
    """This is what one state saves against another.

    All but `after_retrievals` are at the cautious end. No session saves more than it really cost.
    """

    cautious: float
    after_retrievals: float
    on_older: float | None
    on_newer: float | None
    without_best_two: float | None
    if_loss_doubled: float
    lost_in_tiny_sessions: float  # which must not tip a test
    by_session: list[float]
    error: float  # by how many dollars the replay may be off, in the sessions that it changes


class Trials:
    """This runs states over some sessions of a history, and remembers the outcomes."""

    def __init__(
        self,
        measured: MeasuredHistory[Any],
        agent: str,
        sessions: list[RecordedSession],
        today: Values,
        error: ReplayError,
    ) -> None:
        self._agent, self.error = agent, error
        self._measured, self.sessions, self.today = measured, sessions, today
        costs = [each.cost for each in sessions]
        self.bill = sum(costs)
        typical = sum(cost * cost for cost in costs) / self.bill if self.bill else 0.0
        self._tiny = {at for at, cost in enumerate(costs) if cost <= _TINY_SHARE * typical}
        self.older, self.newer = self._split_by_spend()
        self._of_history: dict[object, list[SessionOutcome]] = {}
        self._outcomes: dict[object, list[SessionOutcome]] = {}
        self._gains: dict[object, Gain] = {}

    def _split_by_spend(self) -> tuple[list[int], list[int]]:
        """Give the sessions of the first two thirds of the spend, and the rest."""
        by_age = sorted(range(len(self.sessions)), key=lambda at: self.sessions[at].started)
        spent = 0.0
        for count, at in enumerate(by_age):
            cost = self.sessions[at].cost
            if at not in self._tiny and spent + cost / 2 > _OLDER_SHARE * self.bill:
                return by_age[:count], by_age[count:]
            spent += cost
        return by_age, []

    def __len__(self) -> int:
        return len(self._outcomes)

    def run(self, states: Iterable[Values]) -> None:
        """Replay those states that are new, in one pass over the sessions."""
        new = {key: state for state in states if (key := _key(state)) not in self._outcomes}
        if new:
            results = self._measured.run(OutcomesJob(self._agent, list(new.values())))
            for number, key in enumerate(new):
                self._of_history[key] = [each[number] for each in results if each]
                self._outcomes[key] = [results[each.index][number] for each in self.sessions]

    def __contains__(self, state: Values) -> bool:
        return _key(state) in self._outcomes

    def __getitem__(self, state: Values) -> list[SessionOutcome]:
        self.run([state])
        return self._outcomes[_key(state)]

    def of_whole_history(self, state: Values) -> list[SessionOutcome]:
        """Give the outcomes of all the agent's sessions, as `replay` would count them."""
        self.run([state])
        return self._of_history[_key(state)]

    def cost(self, state: Values) -> float:
        """Give the replayed cost at the cautious end."""
        return sum(each.cautious_cost for each in self[state])

    def baseline(self) -> float:
        """Add up each session's real cost or its cost with today's settings, whichever is lower."""
        pairs = zip(self.sessions, self[self.today], strict=True)
        return sum(min(session.cost, outcome.cost) for session, outcome in pairs)

    def compactions(self, state: Values) -> int:
        return sum(each.with_rereads.compactions for each in self[state])

    def gain(self, before: Values, after: Values) -> Gain:
        if (key := (_key(before), _key(after))) not in self._gains:
            self.run([self.today, before, after])
            self._gains[key] = self._gain(before, after)
        return self._gains[key]

    def _gain(self, before: Values, after: Values) -> Gain:
        # What an earlier change has added to a session's cost can be saved again.
        caps = [
            real.cost + max(was.cost - today.cost, 0.0)
            for real, today, was in zip(self.sessions, self[self.today], self[before], strict=True)
        ]
        rows = list(zip(caps, self[before], self[after], strict=True))
        usual = [_saved(cap, was.cost, now.cost) for cap, was, now in rows]
        saved = [_saved(cap, was.cautious_cost, now.cautious_cost) for cap, was, now in rows]
        if sum(saved) > sum(usual):  # as when a compressor is removed
            saved = usual
        doubled = (
            _saved(cap, was.cost_if_loss_doubled, now.cost_if_loss_doubled)
            for cap, was, now in rows
        )
        changed_cost = sum(min(cap, was.cost) for cap, was, now in rows if was.cost != now.cost)
        return Gain(
            sum(saved),
            sum(usual),
            sum(saved[at] for at in self.older) if self.newer else None,
            sum(saved[at] for at in self.newer) if self.newer else None,
            sum(sorted(saved)[:-2]) if len(saved) - len(self._tiny) > 2 else None,
            sum(doubled),
            -sum(min(saved[at], 0.0) for at in self._tiny),
            saved,
            self.error.share * changed_cost,
        )


def _saved(really_cost: float, before: float, after: float) -> float:
    """Give the difference of two replays, less any dollars that were never really spent."""
    if after >= before:
        return before - after
    return max(min(really_cost, before) - after, 0.0)


def _key(state: Values) -> object:
    return tuple(sorted(state.items()))
