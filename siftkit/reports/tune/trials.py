"""Settings tried on a whole history, what each saves, and the limits that keep advice sane."""

from collections.abc import Iterable
from itertools import compress
from operator import gt, sub

from msgspec import Struct

from siftkit.history.history import Surveyed
from siftkit.history.passes import Passes
from siftkit.reports.tune.jobs import LEAST_GAP, Pace, Profile, Tried, TryJob
from siftkit.settings.model import Values

LEAST_SESSIONS_TO_TEST = 4
LEAST_SHARE = 0.01  # of the bill; less is within the ledger's error
_REQUESTS_PER_COMPACTION = 40
_SHORT_GAPS = 0.1
_ROUNDING = 0.0005  # dollars


class Gain(Struct, frozen=True):
    """What one state saves against another, after loss, seen four ways."""

    overall: float
    unseen: float | None
    without_best_two: float | None
    if_loss_doubled: float
    by_session: list[float]

    def objection(self, bill: float) -> str:
        if self.overall < LEAST_SHARE * bill:
            return "saves under 1%" if self.overall > -_ROUNDING else "loses money"
        tests = {
            "loses money on newer sessions": self.unseen,
            "loses money without its best two": self.without_best_two,
            "loses money if loss is doubled": self.if_loss_doubled,
        }
        return next((why for why, saved in tests.items() if (saved or 0) < -_ROUNDING), "")


class _Conduct(Struct):
    """What the limits look at in one state, with or without re-reads."""

    overflows: list[int]  # by session
    compactions: int
    too_often: str


class Trials:
    """The search sees the older two thirds of the sessions. The rest can only rule a step out."""

    def __init__(
        self, passes: Passes, profiles: list[Surveyed[Profile]], max_compactions: int | None
    ) -> None:
        self._passes, self.profiles, self._max_compactions = passes, profiles, max_compactions
        by_age = sorted(
            range(len(profiles)), key=lambda at: (profiles[at].started, profiles[at].file)
        )
        used = [at for at in by_age if profiles[at].result.requests]
        unseen = len(used) // 3 if len(used) >= LEAST_SESSIONS_TO_TEST else 0
        self.newer = used[len(used) - unseen :]
        self.older = sorted(set(by_age) - set(self.newer), key=by_age.index)
        self.requests = [each.result.requests for each in profiles]
        self.bills = [each.result.caveats.spent.cost for each in profiles]
        self.bill = sum(self.bills)
        self._results: dict[object, list[Tried]] = {}
        self._costs: dict[object, list[float]] = {}
        self._gains: dict[object, Gain] = {}
        self._conducts: dict[object, list[_Conduct]] = {}

    def __len__(self) -> int:
        return len(self._results)

    def run(self, states: Iterable[Values]) -> None:
        """In one pass over the sessions."""
        new = {_key(state): state for state in states if _key(state) not in self._results}
        if new:
            sessions = self._passes.later(TryJob(list(new.values())))
            for number, key in enumerate(new):
                self._results[key] = [each[number] for each in sessions]
                self._costs[key] = [each.cost for each in self._results[key]]

    def __getitem__(self, state: Values) -> list[Tried]:
        return self._results[_key(state)]

    def cost(self, state: Values, sessions: Iterable[int] | None = None) -> float:
        costs = self._costs[_key(state)]
        return sum(costs if sessions is None else map(costs.__getitem__, sessions))

    def compactions(self, state: Values) -> int:
        return self._conduct(state)[0].compactions

    def gain(self, before: Values, after: Values) -> Gain:
        if (key := (_key(before), _key(after))) not in self._gains:
            self._gains[key] = self._gain(before, after)
        return self._gains[key]

    def _gain(self, before: Values, after: Values) -> Gain:
        pairs = zip(self[before], self[after], strict=True)
        saved = list(map(sub, self._costs[_key(before)], self._costs[_key(after)]))
        return Gain(
            sum(saved),
            sum(saved[at] for at in self.newer) if self.newer else None,
            sum(sorted(saved)[:-2]) if saved[2:] else None,
            sum(was.cost_if_loss_doubled - now.cost_if_loss_doubled for was, now in pairs),
            saved,
        )

    def broken_limit(self, state: Values, start: Values) -> str:
        """With and without re-reads. What is no worse than at the `start` breaks none."""
        for now, was in zip(self._conduct(state), self._conduct(start), strict=True):
            if any(map(gt, now.overflows, was.overflows)):
                return "overflows"
            if now.too_often and (now.compactions > was.compactions or not was.too_often):
                return now.too_often
        return ""

    def _conduct(self, state: Values) -> list[_Conduct]:
        if (key := _key(state)) not in self._conducts:
            after = [each.after_loss for each in self[state]]
            before = [each.before_loss for each in self[state]]
            self._conducts[key] = [
                _Conduct(
                    [each.overflows for each in paces],
                    sum(each.compactions for each in paces),
                    self._too_often(paces),
                )
                for paces in (after, before)
            ]
        return self._conducts[key]

    def _too_often(self, paces: list[Pace]) -> str:
        most, counts = self._max_compactions, [each.compactions for each in paces]
        if most is not None and max(counts) > most:
            return f"over {most} in a session"
        if _REQUESTS_PER_COMPACTION * sum(counts) > sum(compress(self.requests, counts)):
            return f"over 1 in {_REQUESTS_PER_COMPACTION} requests"
        paces = list(compress(paces, counts))
        if sum(each.short_gaps for each in paces) > _SHORT_GAPS * sum(each.gaps for each in paces):
            return f"often under {LEAST_GAP} apart"
        return ""


def _key(state: Values) -> object:
    return tuple(sorted(state.items()))
