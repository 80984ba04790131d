"""The search: rounds of the best further moves, until none is worth making.

A round depends only on the state that it starts from, so advice that was followed is not followed
by more.
"""

from collections.abc import Callable
from itertools import pairwise, permutations

from msgspec import Struct

from siftkit.reports.tune import levers
from siftkit.reports.tune.levers import Move
from siftkit.reports.tune.trials import LEAST_SHARE, Trials
from siftkit.scenario.choices import stage_from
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
        """Compaction, the largest lever, goes first. `also` is tried in the first pass."""
        path: Path = ()
        while True:
            for ways_on in (self._compaction_ways, self._other_ways):
                ways = [path + more for more in ways_on(self.after(path))]
                self.trials.run([*also, *self.trade_states(path), *map(self.after, ways)])
                if (best := self._best(path, ways)) != path:
                    path = best
                    break
            else:
                return self._ranked(path)

    def ways_on(self, state: Values) -> list[Path]:
        return self._compaction_ways(state) + self._other_ways(state)

    def _compaction_ways(self, state: Values) -> list[Path]:
        """The size and DP are tried together, since each changes what the other does."""
        dp = levers.dp_move(state)
        ways: list[Path] = [(dp,)]
        for size in self._size_moves(state):
            ways += (size,), (size, dp), (dp, size)
        return ways

    def _size_moves(self, state: Values) -> list[Move]:
        moves = levers.size_moves(state, self.least_size)
        return [move for move in moves if self.can_be_set(move.values["compact_at"])]

    def _other_ways(self, state: Values) -> list[Path]:
        return [(move,) for move in levers.other_moves(state, self.losing_tools)]

    def trade_states(self, path: Path) -> list[Values]:
        """The other sizes, with Pi's policy and with the one advised; nothing else changed."""
        below = int(round(_SHOWN_BELOW_THE_LEAST * self.least_size, -3))
        sizes = [move.values for move in self._size_moves(self.start)]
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
            results = trials[state]
            compactions = sum(results[at].after_loss.compactions for at in trials.older)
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
            if (
                _adds_a_stage(path[count])
                and self.alone(path[count]) < LEAST_SHARE * self.trials.bill
            ):
                return BY_LUCK
        return ""

    def alone(self, move: Move) -> float:
        """What an extension saves under the recorded compactions."""
        profiles = [each.result for each in self.trials.profiles]
        left_out = stage_from(move.values, move.lever).excluded_tools
        tools = (each.tools[name] for each in profiles for name in left_out if name in each.tools)
        return sum(each.alone[move.lever] for each in profiles) - sum(t.after_loss for t in tools)

    def _savings(self, path: Path) -> list[float]:
        costs = [self.trials.cost(self.after(path[:count])) for count in range(len(path) + 1)]
        return [before - after for before, after in pairwise(costs)]

    def _ranked(self, path: Path) -> Path:
        """The same end, if it can be had with each lever once and the largest saving first."""
        merged: dict[str, Move] = {}
        for move in path:
            first = merged.get(move.lever, move)
            merged[move.lever] = Move(move.lever, first.values | move.values, first.installs)
        savings = self._savings(path)
        if len(merged) == len(path) and savings == sorted(savings, reverse=True):
            return path
        moves = [move for move in merged.values() if self.start | move.values != self.start]
        orders = list(permutations(moves))
        self.trials.run(
            self.after(order[:count]) for order in orders for count in range(len(moves))
        )
        sound = [order for order in orders if not self.objection(order)]
        return max(sound, key=self._savings, default=path)
