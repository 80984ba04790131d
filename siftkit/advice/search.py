"""The search makes the best change again and again, until none is worth making.

Each choice depends only on the state that it starts from, so advice that was followed is not
followed by more. The size comes first, then other settings, and installs last.
"""

from msgspec import Struct
from msgspec.structs import replace

from siftkit.advice import objections
from siftkit.advice.changes import NEARBY_FACTORS, Change, Levers, after
from siftkit.advice.objections import Objection, ObjectionReason
from siftkit.advice.trials import Trials
from siftkit.settings.model import Values

LEAST_SIZE = 100_000
TOLERANCE = 0.1
_SIZES = tuple(
    1000 * size for size in (100, 110, 120, 130, 140, 150, 160, 180, 200, 250, 300, 400, 600)
)
_RECORDED_COMPACTIONS: Values = {"policy": "recorded", "compact_at": None}


class AdviceLimits(Struct, frozen=True):
    """These are the bounds that the user and the agent put on the advice."""

    least_size: int = LEAST_SIZE
    tolerance: float = TOLERANCE
    max_compactions: int | None = None


class SizeChoice(Struct, frozen=True):
    """These are the sizes that would be best if every model could be given one."""

    advised: int | None = None  # None if the present size is near enough to the cheapest
    cheapest: int | None = None  # None if no smaller size is safe and saves money


def at_size(state: Values, size: int | None) -> Values:
    """Give the state with every model compacting at that size, or sooner."""
    return state | {"compact_at": size} if size else state


class Search(Struct):
    """This looks for changes among an agent's levers, and judges them by the trials."""

    trials: Trials
    levers: Levers
    limits: AdviceLimits

    def run(self, start: Values) -> list[Change]:
        """List the changes to make: each lever once, and settings before installs."""
        made: dict[str, Change] = {}
        visited = [start]
        while change := self._next_size(visited[-1]) or self._next_other(visited[-1]):
            if (state := after(visited[-1], change)) in visited:
                break
            visited.append(state)
            first = made.get(change.lever, change)
            made[change.lever] = replace(
                change, values=first.values | change.values, installs=first.installs
            )
        changes = [each for each in made.values() if after(start, each) != start]
        return sorted(changes, key=lambda each: each.installs)

    def sizes(self, state: Values) -> list[int]:
        """List the sizes to try, from the smallest."""
        least, present = self.limits.least_size, state["compact_at"] or float("inf")
        lower = (size for size in sorted({least, *_SIZES}) if least <= size < present)
        return list(filter(self.levers.can_set, lower))

    def choose_size(self, state: Values) -> SizeChoice:
        """Choose the largest size that costs little more than the cheapest safe one."""
        trials, sizes = self.trials, self.sizes(state)
        trials.run([state, *(at_size(state, size) for size in sizes)])
        costs = {size: trials.cost(at_size(state, size)) for size in reversed(sizes)}
        by_cost = sorted(costs, key=costs.__getitem__)
        cheapest = next((each for each in by_cost if not self.size_objection(state, each)), None)
        if cheapest is None:
            return SizeChoice()
        compacted = (
            each for each in trials[at_size(state, cheapest)] if each.with_rereads.compactions
        )
        bound = costs[cheapest] + self.limits.tolerance * sum(e.cautious_cost for e in compacted)
        # One size for all models is simpler, and is what earlier advice promised for the rest.
        in_use = self.levers.size_in_use(state)
        is_near = in_use in costs and min(costs[in_use], trials.cost(state)) <= bound
        if in_use and is_near and not self.size_objection(state, in_use):
            return SizeChoice(in_use, cheapest)
        if trials.cost(state) <= bound:
            return SizeChoice(None, cheapest)
        near = (size for size, cost in costs.items() if cost <= bound)
        return SizeChoice(next(s for s in near if not self.size_objection(state, s)), cheapest)

    def size_objection(self, state: Values, size: int, thorough: bool = True) -> Objection | None:
        """Judge a size for every model, and the sizes on either side of it.

        Unless it is `thorough`, those count only if they have been replayed already.
        """
        sized = {each: at_size(state, round(each * size)) for each in (1.0, *NEARBY_FACTORS)}
        return self._first_objection(
            {at: (state, each) for at, each in sized.items() if thorough or each in self.trials}
        )

    def objection(self, state: Values, change: Change) -> Objection | None:
        """Judge a change of any other lever, at the state's sizes and on either side of them."""
        if found := self._first_objection(self.pairs(state, change)):
            return found
        return self._objection_to_install(state, change) if change.installs else None

    def _objection_to_install(self, state: Values, change: Change) -> Objection | None:
        """Object unless an install earns its place on top of the best that settings can do."""
        trials, least = self.trials, objections.least_saving(self.trials)
        if change.is_stage:
            # A few tokens less can move a compaction to a luckier place, but only by chance.
            alone = state | _RECORDED_COMPACTIONS
            if (saved := trials.gain(alone, after(alone, change)).cautious) < least:
                return Objection(ObjectionReason.LITTLE_BY_ITSELF, saved)
        elif size := self.choose_size(state).advised:  # for models that cannot be given it yet
            saved = trials.gain(state, at_size(state, size)).cautious
            return Objection(ObjectionReason.SIZE_COMES_FIRST, saved)
        found = self._first_objection(self.pairs(self._cheapest_within_limits(state), change))
        return found and replace(found, at_cheapest_size=True)

    def pairs(self, state: Values, change: Change) -> dict[float, tuple[Values, Values]]:
        """Give the states before and after a change, by the factor on their sizes."""
        nearby = {each: self.levers.with_sizes_scaled(state, each) for each in NEARBY_FACTORS}
        return {at: (each, after(each, change)) for at, each in ({1.0: state} | nearby).items()}

    def _first_objection(self, pairs: dict[float, tuple[Values, Values]]) -> Objection | None:
        trials, least = self.trials, objections.least_saving(self.trials)
        for factor, (before, changed) in pairs.items():
            if factor != 1.0:  # the nearby sizes are replayed together, and only when needed
                trials.run(state for pair in pairs.values() for state in pair)
            found = self._broken_limit(before, changed)
            if found := found or objections.failed_test(trials.gain(before, changed), least):
                return replace(found, size_factor=factor)
        return None

    def _broken_limit(self, before: Values, changed: Values) -> Objection | None:
        return objections.broken_limit(self.trials, before, changed, self.limits.max_compactions)

    def _cheapest_within_limits(self, state: Values) -> Values:
        smaller = [at_size(state, size) for size in self.sizes(state)]
        safe = [each for each in smaller if not self._broken_limit(state, each)]
        return min([state, *safe], key=self.trials.cost)

    def _next_size(self, state: Values) -> Change | None:
        """All models inform the choice, but those that settings reach must not lose by it."""
        size = self.choose_size(state).advised
        change = self.levers.size_change(state, size) if size else None
        if change is None:
            return None
        changed = after(state, change)
        loses = objections.failed_test(self.trials.gain(state, changed))
        return None if loses or objections.harm(self.trials, changed) else change

    def _next_other(self, state: Values) -> Change | None:
        changes = self.levers.other_changes(state)
        self.trials.run(
            each
            for change in changes
            for pair in self.pairs(state, change).values()
            for each in pair
        )
        changes.sort(key=lambda each: (each.installs, self.trials.cost(after(state, each))))
        return next((each for each in changes if not self.objection(state, each)), None)
