"""The search: rounds of the best further moves, until none is worth making.

A round depends only on the state that it starts from, so advice that was followed is not followed
by more.
"""

from collections.abc import Callable, Iterator
from itertools import permutations

from msgspec import Struct

from siftkit.reports.tune import levers
from siftkit.reports.tune.levers import Move
from siftkit.reports.tune.trials import LEAST_SHARE, Trials
from siftkit.scenario.choices import switched_off
from siftkit.settings.model import Values

_NEAR_TIE = 0.005  # of the older sessions' bill
_SHOWN_BELOW_THE_LEAST = 0.8  # one size that the limit rules out, for the trade table

BY_LUCK = "saves under 1% by itself"

Path = tuple[Move, ...]


def _adds_a_stage(move: Move) -> bool:
    return move.installs and move.lever != levers.DP


class Search(Struct):
    trials: Trials
    start: Values
    least_size: int
    losing_tools: tuple[str, ...]
    can_be_set: Callable[[int], bool]  # whether a size changes any of Pi's settings

    def after(self, path: Path) -> Values:
        state = self.start
        for move in path:
            state = state | move.values
        return state

    def run(self, also: list[Values]) -> Path:
        """`also` is tried in the first round's pass."""
        path: Path = ()
        while True:
            ways = [path + more for more in self.ways_on(self.after(path))]
            alone = [
                state for way in ways if _adds_a_stage(way[-1]) for state in self.alone(way[-1])
            ]
            self.trials.run([*also, *alone, *self.trade_states(path), *map(self.after, ways)])
            if (best := self._best(path, ways)) == path:
                return self._each_lever_once(path)
            path = best

    def ways_on(self, state: Values) -> Iterator[Path]:
        """The size and DP are tried together, since each changes what the other does."""
        dp = levers.dp_move(state)
        yield (dp,)
        for size in levers.size_moves(state, self.least_size):
            if self.can_be_set(size.values["compact_at"]):
                yield from ((size,), (size, dp), (dp, size))
        yield from ((move,) for move in levers.other_moves(state, self.losing_tools))

    def trade_states(self, path: Path) -> list[Values]:
        """The other sizes, with Pi's policy and with the one advised; nothing else changed."""
        below = int(round(_SHOWN_BELOW_THE_LEAST * self.least_size, -3))
        sizes = [move.values for move in levers.size_moves(self.start, self.least_size)]
        policies = [self.start, self.start | {"policy": self.after(path)["policy"]}]
        states = [policy | size for policy in policies for size in ({}, *sizes)]
        is_lower = self.start["compact_at"] is None or below < self.start["compact_at"]
        return [*states, *[self.start | {"compact_at": below}] * is_lower]

    def _best(self, path: Path, ways: list[Path]) -> Path:
        """The cheapest on the older sessions. Of those nearly as cheap, the simplest."""
        trials = self.trials
        sound = [path, *(way for way in ways if not self.objection(way, len(path)))]
        costs = [trials.cost(self.after(way), trials.older) for way in sound]
        bound = min(costs) + _NEAR_TIE * sum(trials.bills[at] for at in trials.older)

        def intricacy(way: Path) -> tuple[int, int, int, int]:
            state = self.after(way)
            compactions = sum(trials[state][at].after_loss.compactions for at in trials.older)
            return (
                sum(move.installs for move in way),
                len(way),
                compactions,
                -(state["compact_at"] or 0),
            )

        return min(
            (way for way, cost in zip(sound, costs, strict=True) if cost <= bound), key=intricacy
        )

    def objection(self, path: Path, first: int = 0) -> str:
        """To any of its moves from the first on: a user may stop after each."""
        for count in range(first, len(path)):
            before, after = self.after(path[:count]), self.after(path[: count + 1])
            why = self.trials.gain(before, after).objection(self.trials.bill)
            if why := why or self.trials.broken_limit(after, before):
                return why
            # A few tokens less can move a compaction to a luckier place, but only by chance.
            if _adds_a_stage(path[count]):
                own = self.trials.gain(*self.alone(path[count])).overall
                if own < LEAST_SHARE * self.trials.bill:
                    return BY_LUCK
        return ""

    def alone(self, move: Move) -> tuple[Values, Values]:
        """Without and with an extension, under the recorded compactions."""
        recorded = self.start | switched_off()
        return recorded, recorded | move.values

    def _each_lever_once(self, path: Path) -> Path:
        """A lever that a later round moved again is set at once, if some order allows that."""
        merged: dict[str, Move] = {}
        for move in path:
            first = merged.get(move.lever, move)
            merged[move.lever] = Move(move.lever, first.values | move.values, first.installs)
        if len(merged) == len(path):
            return path
        moves = [move for move in merged.values() if self.start | move.values != self.start]
        orders = list(permutations(moves))
        self.trials.run(
            self.after(order[:count]) for order in orders for count in range(len(moves))
        )
        return next((order for order in orders if not self.objection(order)), path)
