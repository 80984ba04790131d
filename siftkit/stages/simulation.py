"""Scenarios over one session. Whatever two of them share is worked out once."""

from msgspec.structs import replace

from siftkit.compaction.branch import Branch
from siftkit.compaction.policies import run_policy
from siftkit.ledger.changes import Changes
from siftkit.ledger.cost import Outcome
from siftkit.ledger.ledger import DEFAULT_WINDOW, Ledger
from siftkit.ledger.timeline import Timeline
from siftkit.ledger.trace import Trace
from siftkit.settings.model import AS_RECORDED, Settings, check_fit
from siftkit.stages.mask import mask_changes
from siftkit.stages.sift import sift_changes
from siftkit.stages.slim import slim_changes


class Simulation:
    """`retrievals` adds what the model would have had to fetch back; without it, the best case."""

    def __init__(self, trace: Trace, settings: Settings) -> None:
        self.trace, self.settings = trace, settings
        self.ledger = Ledger(trace, settings.price, settings.window, settings.reserve_tokens)
        self._check_fit()
        self._window_needs_reserve = any(
            each.source == "disproved" for each in self.ledger.windows.values()
        )
        self._ledgers = {self._ledger_key(settings): self.ledger}
        self._branches: dict[object, Branch] = {}
        self._outcomes: dict[object, Outcome] = {}

    def _check_fit(self) -> None:
        settings, usual = self.settings, Settings()
        changed = {
            name
            for name in usual.__struct_fields__
            if getattr(settings, name) != getattr(usual, name)
        }
        # One session on a small model must not end a run over a whole history.
        largest = max([DEFAULT_WINDOW, *(each.tokens for each in self.ledger.windows.values())])
        check_fit(settings, changed, largest)

    @property
    def recorded(self) -> Outcome:
        return self.outcome(replace(self.settings, **AS_RECORDED))

    def outcome(self, settings: Settings, retrievals: bool = False) -> Outcome:
        branch = self.branch(settings, retrievals)
        key = branch, settings.policy if settings.policy == "recorded" else settings
        if key not in self._outcomes:
            self._outcomes[key] = run_policy(branch, settings)
        return self._outcomes[key]

    def price(self, changes: Changes) -> Outcome:
        """These changes, with the recorded compactions."""
        if not changes:
            return self.recorded
        return run_policy(Branch(Timeline(self.ledger, changes)), Settings())

    def branch(self, settings: Settings, retrievals: bool = False) -> Branch:
        s = settings
        key = (
            self._ledger_key(s),
            s.sift and (s.sift_min_length, s.sift_excluded_tools),
            s.slim and s.sections,
            s.mask
            and (s.mask_keep, s.mask_trigger, s.mask_min_free, s.mask_exempt, s.mask_when_cold),
            retrievals and (s.sift or s.slim),
        )
        if key not in self._branches:
            ledger = self._ledger(settings)
            self._branches[key] = Branch(
                Timeline(ledger, self._changes(ledger, settings, retrievals))
            )
        return self._branches[key]

    def _changes(self, ledger: Ledger, settings: Settings, retrievals: bool) -> Changes:
        changes = Changes()
        if settings.sift:
            changes += sift_changes(ledger, settings, retrievals)
        if settings.slim:
            changes += slim_changes(ledger, settings.sections, retrievals)
        if settings.mask:
            changes += mask_changes(
                self.outcome(replace(settings, mask=False, policy="recorded")), settings
            )
        return changes

    def _ledger_key(self, settings: Settings) -> object:
        return settings.window, self._window_needs_reserve and settings.reserve_tokens

    def _ledger(self, settings: Settings) -> Ledger:
        key = self._ledger_key(settings)
        if key not in self._ledgers:
            self._ledgers[key] = Ledger(
                self.trace, settings.price, settings.window, settings.reserve_tokens
            )
        return self._ledgers[key]
