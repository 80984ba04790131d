"""The DP extension (pi-better-compact) compacts when its formula finds a net benefit.

The formula decides with the extension's own estimates and fixed prices. It never prices anything.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from msgspec import Struct

from siftkit.engine.compaction.checkpoint import Checkpoint
from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.compaction.policy import Decision, register
from siftkit.engine.policies.pi_compaction import NOTHING_TO_COMPACT, PiCompaction

if TYPE_CHECKING:
    from siftkit.engine.compaction.branch import Branch
    from siftkit.engine.compaction.context import Context
    from siftkit.engine.ledger.ledger import Ledger

_DEBOUNCE = 1.05
_LEAST_CUTS_KEPT = 3
_LEAST_RETENTION = 0.37
_DEFAULT_AVERAGE = 4000
_INSTRUCTION_TOKENS = 70
_QUALITY_FROM = 0.30


class Statistics(Struct, frozen=True):
    """The formula takes these figures of the session so far. The letters are the extension's."""

    turns: int
    requests: int
    average_tokens: int
    compactions: int
    turns_to_come: float  # E
    requests_per_turn: float  # L
    expected_requests: float  # N
    retention: float  # r


class CandidateCut(Struct, frozen=True):
    """This is one place to cut, with the terms of the formula in dollars."""

    depth: int
    split_turn: bool
    total_tokens: int
    keep_tokens: int
    history_tokens: int
    future_savings: float
    cache_invalidation: float
    summary_request: float
    information_loss: float
    quality_gain: float

    @property
    def net_benefit(self) -> float:
        costs = self.cache_invalidation + self.summary_request + self.information_loss
        return self.future_savings - costs + self.quality_gain


class Evaluation:
    """An evaluation applies the extension's formula to the possible cuts at one moment."""

    def __init__(
        self, branch: Branch, now: int, window: int, context: Context, parameters: Parameters
    ) -> None:
        self._branch, self._now, self._window = branch, now, window
        self._kept, self.parameters = context.kept, parameters
        # The extension ignores edits, but what was read again is a message like any other.
        self._rereads = [each for each in context.amendments.items if each.is_reread]
        self.statistics = _statistics(branch, now, context, parameters)
        self._first, end = branch.cuts_between(context.kept, now)
        held_back = math.floor((end - self._first) * parameters.dp_min_keep_ratio)
        self._end = max(self._first, end - max(_LEAST_CUTS_KEPT, held_back))

    def best(self) -> CandidateCut | None:
        p = self.parameters
        # Under these conditions the benefit only grows as the cut moves later.
        if self.statistics.expected_requests > 2 and p.dp_p_input >= p.dp_p_cache:
            newest = next(filter(self._allowed, range(self._end - 1, self._first - 1, -1)), None)
            return None if newest is None else self._candidate(self._branch.cuts[newest])
        return next(iter(self.ranked()), None)

    def ranked(self) -> list[CandidateCut]:
        """List every candidate, best first. The newest wins a tie."""
        newest_first = filter(self._allowed, range(self._end - 1, self._first - 1, -1))
        candidates = [self._candidate(self._branch.cuts[index]) for index in newest_first]
        return sorted(candidates, key=lambda candidate: -candidate.net_benefit)

    def _allowed(self, index: int) -> bool:
        cut = self._branch.cuts[index]
        return self.parameters.cut_at != "user" or bool(self._branch.openers[cut] == cut)

    def _size(self, start: int, end: int) -> int:
        again = sum(each.estimate for each in self._rereads if start <= each.depth < end)
        return self._branch.dp_sums[end] - self._branch.dp_sums[start] + again

    def _candidate(self, cut: int) -> CandidateCut:
        branch, p, stats, window = self._branch, self.parameters, self.statistics, self._window
        splits = bool(branch.splits_turn(self._kept, cut))
        total, keep = self._size(self._kept, self._now + 1), self._size(cut, self._now + 1)
        history = self._size(self._kept, branch.openers[cut] if splits else cut)
        requests = stats.expected_requests
        decay = ((p.dp_v + total) ** 2 - (p.dp_v + keep) ** 2) / window
        terms = (
            (requests - 1) * p.dp_p_cache * history,
            (p.dp_s + keep) * (p.dp_p_input - p.dp_p_cache),
            p.dp_p_cache * (p.dp_v + history)
            + p.dp_p_input * _INSTRUCTION_TOKENS
            + p.dp_p_out * p.dp_s,
            p.dp_beta * (1 - stats.retention) * requests * stats.average_tokens * p.dp_p_input,
            p.dp_quality_penalty * p.dp_p_input * decay if total > _QUALITY_FROM * window else 0.0,
        )
        return CandidateCut(cut, splits, total, keep, history, *(term / 1e6 for term in terms))


def _statistics(branch: Branch, now: int, context: Context, p: Parameters) -> Statistics:
    turns, requests = branch.turns[now], branch.replies[now]
    average = context.usage_sum // context.usage_count if context.usage_count else 0
    to_come = p.dp_e_fixed or max(math.floor(p.dp_baseline_e / 2), p.dp_baseline_e - turns)
    per_turn = p.dp_l or (requests / turns if turns else 1)
    return Statistics(
        turns,
        requests,
        average or _DEFAULT_AVERAGE,
        context.compactions,
        to_come,
        per_turn,
        max(1, to_come * per_turn),
        max(p.dp_r ** (context.compactions + 1), _LEAST_RETENTION),
    )


@register
class DynamicPolicy(PiCompaction):
    """This policy is the DP extension with Pi's own compaction turned off."""

    name = "dp"
    title = "DP compaction"
    checks_inside_runs = False

    @classmethod
    def thresholds(cls, ledger: Ledger, parameters: Parameters, model: str) -> dict[str, float]:
        return {
            "DP must compact at": ledger.window_of(model) * parameters.dp_force_threshold,
            "DP may compact from": ledger.window_of(model) * parameters.dp_check_threshold,
        }

    def __init__(self, branch: Branch, parameters: Parameters) -> None:
        super().__init__(branch, parameters)
        self._last_checked: int | None = None

    def check(self, point: Checkpoint, context: Context) -> Decision:
        p = self.parameters
        if not context.usage_is_known:
            return Decision("usage-unknown")
        tokens = self.context_tokens(point.depth, context)
        if tokens / point.window <= p.dp_check_threshold:
            self._last_checked = tokens
            return Decision("below-threshold")
        if self._last_checked is not None and tokens <= _DEBOUNCE * self._last_checked:
            return Decision("debounced")
        self._last_checked = tokens
        verdict = self.verdict(point, context) or Decision("no-candidate")
        if verdict.cut is None:
            return verdict
        # Pi prepares its own cut first, and gives up there before it asks the extension.
        if self.cut(point, context) is None:
            return NOTHING_TO_COMPACT
        self._last_checked = None
        return verdict

    def verdict(self, point: Checkpoint, context: Context) -> Decision | None:
        """Say what the formula decides now, or return None if it has no cut to choose from."""
        p = self.parameters
        best = Evaluation(self.branch, point.depth, point.window, context, p).best()
        if best is None:
            return None
        use = self.context_tokens(point.depth, context) / point.window
        if best.net_benefit <= 0 and use < p.dp_force_threshold:
            return Decision("no-benefit")
        reason = "benefit" if best.net_benefit > 0 else "forced"
        return Decision(reason, best.depth, from_hook=True, is_cached=True)
