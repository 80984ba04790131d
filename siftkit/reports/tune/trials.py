"""Settings tried on a whole history, what each saves, and the limits that keep advice sane."""

from collections.abc import Iterable

from msgspec import Struct

from siftkit.errors import SettingError
from siftkit.history.history import History, Surveyed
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


class Trials:
    """The search sees the older two thirds of the sessions. The rest can only rule a step out."""

    def __init__(
        self, history: History, profiles: list[Surveyed[Profile]], max_compactions: int | None
    ) -> None:
        self._history, self.profiles, self._max_compactions = history, profiles, max_compactions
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

    def __len__(self) -> int:
        return len(self._results)

    def run(self, states: Iterable[Values]) -> None:
        """In one pass over the sessions."""
        new = {_key(state): state for state in states if _key(state) not in self._results}
        if new:
            sessions = self._history.survey(TryJob(list(new.values())))
            if len(sessions) != len(self.profiles):
                raise SettingError(
                    "the sessions changed while they were being read; run tune again"
                )
            for number, key in enumerate(new):
                self._results[key] = [each.result[number] for each in sessions]

    def __getitem__(self, state: Values) -> list[Tried]:
        return self._results[_key(state)]

    def cost(self, state: Values, sessions: Iterable[int] | None = None) -> float:
        results = self[state]
        return sum(
            results[at].cost for at in (range(len(results)) if sessions is None else sessions)
        )

    def compactions(self, state: Values) -> int:
        return sum(each.after_loss.compactions for each in self[state])

    def gain(self, before: Values, after: Values) -> Gain:
        pairs = list(zip(self[before], self[after], strict=True))
        saved = [was.cost - now.cost for was, now in pairs]
        return Gain(
            sum(saved),
            sum(saved[at] for at in self.newer) if self.newer else None,
            sum(sorted(saved)[:-2]) if saved[2:] else None,
            sum(was.cost_if_loss_doubled - now.cost_if_loss_doubled for was, now in pairs),
            saved,
        )

    def broken_limit(self, state: Values, start: Values) -> str:
        """With and without re-reads. What is no worse than at the `start` breaks none."""
        for side in ("after_loss", "before_loss"):
            paces: list[Pace] = [getattr(each, side) for each in self[state]]
            was: list[Pace] = [getattr(each, side) for each in self[start]]
            if any(now.overflows > old.overflows for now, old in zip(paces, was, strict=True)):
                return "overflows"
            broken = self._too_often(paces)
            is_worse = sum(each.compactions for each in paces) > sum(
                each.compactions for each in was
            )
            if broken and (is_worse or not self._too_often(was)):
                return broken
        return ""

    def _too_often(self, paces: list[Pace]) -> str:
        most = self._max_compactions
        if most is not None and any(each.compactions > most for each in paces):
            return f"over {most} in a session"
        requests = sum(
            count for count, each in zip(self.requests, paces, strict=True) if each.compactions
        )
        if _REQUESTS_PER_COMPACTION * sum(each.compactions for each in paces) > requests:
            return f"over 1 in {_REQUESTS_PER_COMPACTION} requests"
        if sum(each.short_gaps for each in paces) > _SHORT_GAPS * sum(each.gaps for each in paces):
            return f"often under {LEAST_GAP} apart"
        return ""


def _key(state: Values) -> object:
    return tuple(sorted(state.items()))
