"""This prices scenarios on one session. Whatever two of them share is worked out once."""

import numpy as np
from msgspec.structs import replace

from siftkit.engine.compaction.branch import Branch
from siftkit.engine.compaction.replay import Observer, run_policy
from siftkit.engine.ledger.arrays import Floats
from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.cost import Replay
from siftkit.engine.ledger.ledger import Ledger
from siftkit.engine.ledger.loss import FULL, Charge
from siftkit.engine.ledger.timeline import Timeline
from siftkit.engine.ledger.trace import Position
from siftkit.engine.ledger.windows import DEFAULT_WINDOW
from siftkit.scenario.choices import FROM_PI, Scenario
from siftkit.scenario.measured import MeasuredSession
from siftkit.settings.model import SIZES_BELOW_THE_WINDOW, Settings, check_fit
from siftkit.stages.stage import Notes, Remark, ReplayableStage, Stage


class Simulation:
    """A simulation replays one session under any scenario.

    `scenario` is the user's own. It gives the prices, and the recorded side its windows."""

    def __init__(self, measured: MeasuredSession, scenario: Scenario) -> None:
        self.measured, self.trace, self.scenario = measured, measured.trace, scenario
        self._ledgers: dict[object, Ledger] = {}
        self._changes: dict[tuple[Stage, ...], Changes] = {(): Changes()}
        self._branches: dict[object, Branch] = {}
        self._replays: dict[object, dict[Charge | None, Replay]] = {}
        self._as_recorded = scenario.only()
        self.ledger = self._ledger(self._as_recorded.settings)
        self._check_fit(scenario)

    def _check_fit(self, scenario: Scenario) -> None:
        settings, usual = scenario.settings, Settings()
        # Pi's own sizes may be meant for a larger model than this session's.
        of_pi = {"reserve_tokens": dict(settings.pi_reserves).get("")}
        of_pi |= scenario.values.get(FROM_PI, {})
        sizes = {
            name: getattr(usual if getattr(settings, name) == of_pi.get(name) else settings, name)
            for name in SIZES_BELOW_THE_WINDOW
        }
        changed = {name for name, size in sizes.items() if size != getattr(usual, name)}
        # One session on a small model must not end a run over a whole history.
        largest = max([DEFAULT_WINDOW, *(each.tokens for each in self.ledger.windows.values())])
        check_fit(Settings(window=settings.window, **sizes), changed, largest)

    @property
    def recorded(self) -> Replay:
        return self.replay(self._as_recorded)

    def costs(self, scenario: Scenario, charge: Charge | None = FULL) -> Floats:
        """Give the dollars spent at each step, after loss.

        A re-read that happens to bring on a useful compaction earns nothing: no session, and no
        part of one, is cheaper for its loss.
        """
        if charge and charge.cautious:
            by_quotes = replace(charge, cautious=False)
            costs, run = self.costs(scenario, by_quotes), self.replay(scenario, charge)
            return costs if run is self.replay(scenario, by_quotes) else with_loss(costs, run.costs)
        after, before = self.replay(scenario, charge), self.replay(scenario)
        return before.costs if after is before else with_loss(before.costs, after.costs)

    def replay(self, scenario: Scenario, charge: Charge | None = None) -> Replay:
        """Replay a scenario. Without a charge, the model never misses what was hidden."""
        runs = self._replays.setdefault(self.key(scenario), {})
        if charge and charge.cautious and charge not in runs:
            by_quotes = self.replay(scenario, replace(charge, cautious=False))
            changes = self.changes(scenario.stages)
            if not self.ledger.first_sight.reads_any_again(changes, by_quotes.edits):
                runs[charge] = by_quotes
        if charge not in runs:
            run = runs[charge] = self.observe(scenario, charge)
            if charge and not run.rereads and not self._recovery(scenario):
                runs[charge] = runs.setdefault(None, run)
        return runs[charge]

    def knows_cautious(self, scenario: Scenario) -> bool:
        """Say whether the session holds what the cautious rule needs for this scenario."""
        return self.ledger.first_sight.is_known(self.changes(scenario.stages))

    def forget(self, scenario: Scenario) -> None:
        """Its replays will not be asked for again."""
        self._replays.pop(self.key(scenario), None)

    def key(self, scenario: Scenario) -> object:
        """Return a value that is the same for two scenarios that give the same replays."""
        settings, ledger = scenario.settings, self._ledger(scenario.settings)
        policy = (
            None
            if settings.policy_class.keeps_recorded
            else replace(settings, cache_retention=None)
        )
        return scenario.stages, ledger, policy

    def observe(
        self, scenario: Scenario, charge: Charge | None = None, observer: Observer | None = None
    ) -> Replay:
        """Make a new replay, which is not kept, and tell the observer of its decisions."""
        self._check_fit(scenario)
        branch, changes = self.branch(scenario), self.changes(scenario.stages)
        if charge:
            changes += self._recovery(scenario)
        editors = [each for stage in scenario.stages if (each := stage.editor(branch.ledger))]
        return run_policy(branch, scenario.settings, changes, editors, charge, observer)

    def price(self, changes: Changes) -> Replay:
        """Price these changes before loss, with the recorded compactions."""
        if not changes:
            return self.recorded
        return run_policy(Branch(Timeline(self.ledger, changes)), Settings())

    def notes(self, stages: tuple[Stage, ...], stage: Stage) -> Notes:
        return self.measured.notes_of(stages, stage)

    def remarks(self, stages: tuple[Stage, ...], stage: Stage) -> dict[Position, Remark]:
        """Say what became of each tool result in one of these stages."""
        notes = self.notes(stages, stage)
        return (
            stage.remarks(notes, self.ledger)
            if isinstance(stage, ReplayableStage)
            else notes.remarks
        )

    def changes(self, stages: tuple[Stage, ...]) -> Changes:
        """Return what these stages change together."""
        if stages not in self._changes:
            so_far = self.changes(stages[:-1])
            own = self.own_changes(stages, stages[-1])
            self._changes[stages] = so_far + own if own else so_far
        return self._changes[stages]

    def own_changes(self, stages: tuple[Stage, ...], stage: Stage) -> Changes:
        so_far = self.changes(stages[: stages.index(stage)])
        return stage.changes(self.notes(stages, stage), self.ledger, so_far)

    def branch(self, scenario: Scenario) -> Branch:
        ledger, changes = self._ledger(scenario.settings), self.changes(scenario.stages)
        key = ledger, id(changes)
        if key not in self._branches:
            self._branches[key] = Branch(Timeline(ledger, changes))
        return self._branches[key]

    def _recovery(self, scenario: Scenario) -> Changes:
        """Return the user's own edits to get hidden text back, where no tool can read it again."""
        for stage in scenario.stages:
            if isinstance(stage, ReplayableStage):
                notes = self.notes(scenario.stages, stage)
                if edits := stage.recovery(notes, self.ledger):
                    return edits
        return Changes()

    def _ledger(self, settings: Settings) -> Ledger:
        key = settings.window, settings.cache_retention
        if (plain := (settings.window, None)) not in self._ledgers:
            self._ledgers[plain] = Ledger(
                self.trace, settings.price, settings.window, settings.pi_reserves
            )
        if key not in self._ledgers and settings.cache_retention:
            self._ledgers[key] = self._ledgers[plain].with_retention(settings.cache_retention)
        return self._ledgers[key]


def with_loss(before: Floats, after: Floats) -> Floats:
    """Share the session's whole loss, if it has any, among the steps that cost more."""
    dearer = np.maximum(after - before, 0.0)
    loss = float(after.sum() - before.sum())
    costs: Floats = before + dearer * (loss / dearer.sum()) if loss > 0 and dearer.any() else before
    return costs
