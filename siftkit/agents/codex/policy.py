"""This is how Codex compacts: when, what it keeps, what that costs and what stays cached."""

from __future__ import annotations

from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from siftkit.agents.codex import rules
from siftkit.engine.compaction.checkpoint import RUN_END, RUN_START, Checkpoint
from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.compaction.policy import Decision, Policy, WrittenSummary, register
from siftkit.engine.compaction.summaries import SummarySize, written_tokens
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.trace import Depth, Position, Request

if TYPE_CHECKING:
    from siftkit.engine.compaction.branch import Branch
    from siftkit.engine.compaction.context import Context
    from siftkit.engine.ledger.ledger import Ledger

_BELOW = Decision("below-threshold")


class _SummaryRequest(NamedTuple):
    """The request for a summary is the previous request's prompt, and all that came since."""

    sent_before: int
    fresh: int


def window_of(ledger: Ledger, parameters: Parameters, model: str) -> int:
    """Return the window that Codex takes this model to have."""
    if model in ledger.windows and ledger.windows[model].source == "given":
        return ledger.window_of(model)
    facts = ledger.facts(model)
    is_known = facts.is_listed and rules.is_from_openai(model)
    return parameters.agent_window or (is_known and facts.window) or rules.USUAL_WINDOW


@register
class CodexLimit(Policy):
    """Codex replaces the whole conversation with the user's prompts and a summary."""

    name = "codex"
    title = "Codex's own compaction"
    uses_threshold = True
    is_compared = False

    @classmethod
    def thresholds(cls, ledger: Ledger, parameters: Parameters, model: str) -> dict[str, float]:
        latest = int(rules.LIMIT_SHARE * window_of(ledger, parameters, model))
        return {
            "Codex compacts at": min(
                parameters.compact_at or parameters.growth_limit or latest, latest
            )
        }

    def __init__(self, branch: Branch, parameters: Parameters) -> None:
        super().__init__(branch, parameters)
        ledger = branch.ledger
        self._traits = ledger.trace.traits
        self._windows = {name: window_of(ledger, parameters, name) for name in ledger.model_names}
        if rules.ADDS_REASONING not in self._traits:
            limits = (self.thresholds(ledger, parameters, name) for name in self._windows)
            self.idle_up_to = int(min((min(each.values()) for each in limits), default=0)) - 1

    def check(self, point: Checkpoint, context: Context) -> Decision:
        if context.usage_depth <= context.compacted_at:  # no request has followed the last one
            return _BELOW
        window, share = self._windows[point.model], self.parameters.run_end_share
        limit = float(int(rules.LIMIT_SHARE * window))
        if self.parameters.compact_at:
            limit = min(limit, self.parameters.compact_at)
        elif self.parameters.growth_limit and context.request is not None:
            start = self.branch.timeline.rows.head.item(context.request) + context.summary
            limit = min(limit, start + self.parameters.growth_limit)
        if point.kind == RUN_END:
            if not share:
                return _BELOW
            limit = min(limit, share * rules.USABLE_SHARE * window)
        last = self._last_counted(point, context)
        if self.context_tokens(last, context) < limit:
            return _BELOW
        return Decision("threshold", min(last + 1, len(self.branch.steps) - 1))

    def _last_counted(self, point: Checkpoint, context: Context) -> Depth:
        """Find the last step that Codex counts. A turn's new prompt comes after the check."""
        depth = point.depth
        if point.kind == RUN_START:
            while depth > context.usage_depth and self.branch.kinds[depth] != kinds.REPLY:
                depth -= 1
        return depth

    def context_tokens(self, depth: Depth, context: Context) -> int:
        """Add to the last request's tokens an estimate of all that followed it."""
        branch, since = self.branch, context.usage_depth
        if since <= context.compacted_at:
            held = branch.estimate_between(context, min(context.kept, depth + 1), depth + 1, depth)
            return round(context.summary) + held
        sums = branch.estimates.so_far(depth)
        tokens = context.usage_tokens + sums.item(depth + 1) - sums.item(since + 1)
        if rules.ADDS_REASONING in self._traits:
            turn = max(branch.openers.item(depth), context.kept)
            tokens += self._reasoning[turn] - self._reasoning[context.kept]
        return int(tokens)

    @cached_property
    def _reasoning(self) -> list[float]:
        return [0.0, *accumulate(s.thinking_share * s.size.tokens for s in self.branch.steps)]

    @cached_property
    def _prompts(self) -> list[float]:
        """Sum the tokens of the user's prompts before each depth."""
        steps = self.branch.steps
        return [0.0, *accumulate(step.size.tokens * (step.kind == kinds.USER) for step in steps)]

    def summarise(
        self, point: Checkpoint, context: Context, decision: Decision, size: SummarySize
    ) -> WrittenSummary:
        branch, cut, request = self.branch, decision.cut, context.request
        assert cut is not None
        is_local = rules.LOCAL_SUMMARIES in self._traits
        most = rules.KEPT_PROMPT_TOKENS_LOCALLY if is_local else rules.KEPT_PROMPT_TOKENS
        left = size.tokens + min(self._prompts[cut], most)
        if request is None:
            return WrittenSummary(left, 0, size.output, 0.0)
        last = branch.positions[max(cut - 1, context.sent)]
        asked = self._summary_request(request, last, context)
        cost = self._cost(request, asked, size.output, self._is_cached(request, point.next_reply))
        return WrittenSummary(left, sum(asked), size.output, cost)

    def summarise_as_recorded(self, position: Position, context: Context) -> WrittenSummary:
        ledger, request = self.branch.ledger, context.request
        step = ledger.steps[position]
        usage = step.usage if step.usage and step.usage.tokens else None
        billed = ledger.prices.charge(step.model, usage)[0] if usage else 0.0
        output = round(written_tokens(step))
        if request is None:
            return WrittenSummary(step.summary, usage.prompt if usage else 0, output, billed)
        asked = self._summary_request(request, position, context)
        if usage is None:
            is_next = request + 1 < len(ledger.requests)
            is_cached = self._is_cached(request, ledger.requests[request + 1] if is_next else None)
            cost = self._cost(request, asked, output, is_cached)
            return WrittenSummary(step.summary, sum(asked), output, cost)
        # The bill stands, and only what the scenario changed in the request is priced.
        real, is_cached = self._recorded_request(request, position), usage.cache_read > 0
        change = self._cost(request, asked, 0, is_cached) - self._cost(request, real, 0, is_cached)
        tokens = max(usage.prompt + sum(asked) - sum(real), 0)
        return WrittenSummary(step.summary, tokens, output, max(billed + change, 0.0))

    def _summary_request(
        self, previous: Request, last: Position, context: Context
    ) -> _SummaryRequest:
        timeline, sent = self.branch.timeline, self.branch.ledger.requests[previous]
        before = timeline.heads[sent] + timeline.before[sent] + context.offset
        fresh = timeline.whole[last] - timeline.before[sent]
        return _SummaryRequest(max(round(before), 0), max(round(fresh), 0))

    def _recorded_request(self, previous: Request, position: Position) -> _SummaryRequest:
        ledger, fresh = self.branch.ledger, 0.0
        while position >= ledger.requests[previous]:
            fresh += ledger.steps[position].size.tokens
            position = ledger.steps[position].parent
        return _SummaryRequest(int(ledger.prompt[previous]), round(fresh))

    def _is_cached(self, previous: Request, next_reply: Position | None) -> bool:
        """Say whether a summary request would find the previous request in the cache."""
        if rules.LOCAL_SUMMARIES in self._traits and rules.TOOLS_IN_MESSAGES not in self._traits:
            return False  # it drops the tools, which stand at the very start
        return self.branch.ledger.is_still_cached(previous, next_reply)

    def _cost(self, terms: Request, asked: _SummaryRequest, output: int, is_cached: bool) -> float:
        ledger = self.branch.ledger
        read = asked.sent_before * is_cached
        uncached = sum(asked) - read
        written = uncached * bool(ledger.writes[terms])
        return float(ledger.price(terms, uncached - written, output, read, written))

    def cached_after(self, context: Context) -> float:
        """Keep only the tools and base instructions cached, as Codex reorders all the rest."""
        branch = self.branch
        latest = branch.ledger.prompt_before(branch.positions[context.compacted_at])
        moved = branch.ledger.prompts[latest].get(rules.SURROUNDINGS)
        return -moved.tokens if moved else 0.0
