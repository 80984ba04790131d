"""This is how Claude Code compacts: when, what it keeps, what that costs and what stays cached."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from siftkit.agents.claude_code import rules
from siftkit.engine.compaction.checkpoint import RUN_END, Checkpoint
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
_CHARS_PER_ESTIMATED_TOKEN = 4  # in `Branch.estimates`


class _SummaryRequest(NamedTuple):
    marked: int  # the tokens before its cache mark
    plain: int


def window_of(ledger: Ledger, model: str) -> int:
    """Return the window that Claude Code uses. Before 4.7, the large one had to be asked for."""
    if model in ledger.windows and ledger.windows[model].source == "given":
        return ledger.window_of(model)
    if (rules.generation(model) or (0, 0)) >= (4, 7):
        return ledger.facts(model).window or rules.LARGE_WINDOW
    number = ledger.model_names.index(model) if model in ledger.model_names else -1
    largest = ledger.prompt[ledger.model == number].max(initial=0)
    return rules.LARGE_WINDOW if largest > rules.SMALL_WINDOW else rules.SMALL_WINDOW


def limit_of(ledger: Ledger, parameters: Parameters, model: str) -> int:
    """Return the size at which Claude Code compacts on this model."""
    window, terms = window_of(ledger, model), (parameters.output_reserve, parameters.limit_share)
    by_model = dict(parameters.model_compact_at)
    own = by_model.get(rules.plain_model(model), by_model.get(""))
    if sizes := [size for size in (parameters.compact_at, own) if size]:
        return min(*sizes, rules.size_at(window, *terms))
    version = rules.generation(model)
    if version and (version < (4, 6) or (version == (4, 6) and window > rules.SMALL_WINDOW)):
        return window  # only once the provider has refused a prompt
    return rules.size_at(min(window, rules.DEFAULT_SETTING), *terms)


@register
class ClaudeCodeWindow(Policy):
    """Claude Code replaces all but the last reply, and what followed it, with a summary."""

    name = rules.AGENT
    title = "Claude Code's own compaction"
    uses_threshold = True
    is_compared = False

    @classmethod
    def thresholds(cls, ledger: Ledger, parameters: Parameters, model: str) -> dict[str, float]:
        return {"Claude Code compacts at": limit_of(ledger, parameters, model)}

    @classmethod
    def aborts_run(cls, gaps: Sequence[int]) -> bool:
        streaks = groupby(gaps, lambda gap: gap <= rules.QUICK_REFILL_REPLIES)
        return any(
            is_quick and len(list(streak)) >= rules.QUICK_REFILLS_TO_ABORT
            for is_quick, streak in streaks
        )

    def __init__(self, branch: Branch, parameters: Parameters) -> None:
        super().__init__(branch, parameters)
        ledger = branch.ledger
        self._limits = {name: limit_of(ledger, parameters, name) for name in ledger.model_names}
        self._scales = {
            name: _CHARS_PER_ESTIMATED_TOKEN / rules.chars_per_token(name) for name in self._limits
        }
        safe = (limit / max(self._scales[name], 1) for name, limit in self._limits.items())
        self.idle_up_to = int(min(safe, default=0)) - 1

    def check(self, point: Checkpoint, context: Context) -> Decision:
        if point.kind == RUN_END or context.usage_depth <= context.compacted_at:
            return _BELOW
        limit = self._limits[point.model]
        is_refused = point.next_prompt + context.offset > point.window
        if self.context_tokens(point.depth, context) < limit and not is_refused:
            return _BELOW
        keeps_tail = rules.KEEPS_NO_TAIL not in self.branch.ledger.trace.traits
        return Decision("threshold", context.usage_depth if keeps_tail else point.depth + 1)

    def context_tokens(self, depth: Depth, context: Context) -> int:
        """Add to the last request's tokens an estimate of all that followed it."""
        branch, since = self.branch, context.usage_depth
        if since <= context.compacted_at:
            held = branch.estimate_between(context, min(context.kept, depth + 1), depth + 1, depth)
            return round(context.summary) + held
        sums = branch.estimates.so_far(depth)
        newer = sums.item(depth + 1) - sums.item(since + 1)
        return int(context.usage_tokens + newer * self._scales.get(branch.steps[since].model, 1))

    def summarise(
        self, point: Checkpoint, context: Context, decision: Decision, size: SummarySize
    ) -> WrittenSummary:
        left, request = size.tokens + self._put_back, context.request
        if request is None:
            return WrittenSummary(left, 0, size.output, 0.0)
        asked = self._summary_request(request, point.position, context)
        cost = self._cost(request, asked, size.output, point.next_reply)
        return WrittenSummary(left, sum(asked), size.output, cost)

    @cached_property
    def _put_back(self) -> float:
        ledger = self.branch.ledger
        if own := [ledger.steps[position].put_back for position in ledger.compactions]:
            return median(own)
        return rules.put_back_tokens(ledger.trace.traits)

    def summarise_as_recorded(self, position: Position, context: Context) -> WrittenSummary:
        ledger, request = self.branch.ledger, context.request
        step = ledger.steps[position]
        if step.usage and step.usage.tokens:
            # The bill stands, and only what the scenario changed in the request is priced.
            usage, cost = step.usage, ledger.prices.charge(step.model, step.usage)[0]
            change = 0
            if request is not None:
                change = self._prompt_of(request, context) - int(ledger.prompt[request])
                read = change * (2 * usage.cache_read > usage.prompt)
                cost += float(ledger.price(request, change - read, 0, read, 0, usage.prompt))
            tokens = max(usage.prompt + change, 0)
            return WrittenSummary(step.summary, tokens, usage.output, max(cost, 0.0))
        output = round(written_tokens(step))
        if request is None:
            return WrittenSummary(step.summary, 0, output, 0.0)
        asked = self._summary_request(request, position, context)
        following = ledger.requests[request + 1 : request + 2]
        cost = self._cost(request, asked, output, following[0] if following else None)
        return WrittenSummary(step.summary, sum(asked), output, cost)

    def _prompt_of(self, request: Request, context: Context) -> int:
        timeline, sent = self.branch.timeline, self.branch.ledger.requests[request]
        return max(round(timeline.heads[sent] + timeline.before[sent] + context.offset), 0)

    def _summary_request(self, last: Request, now: Position, context: Context) -> _SummaryRequest:
        """The request repeats the last prompt, with its cache mark one round further back."""
        ledger, timeline = self.branch.ledger, self.branch.timeline
        prompt, sent = self._prompt_of(last, context), ledger.requests[last]
        before = ledger.steps[sent].parent
        while before >= 0 and ledger.steps[before].kind != kinds.REPLY:
            before = ledger.steps[before].parent
        opened_a_turn = before < 0 or ledger.steps[before].stop != "toolUse"
        if opened_a_turn or rules.KEEPS_NO_TAIL in ledger.trace.traits:
            tail = max(round(timeline.whole[now] - timeline.before[sent]), 0)
            return _SummaryRequest(prompt, tail + rules.INSTRUCTION_TOKENS)
        last_round = min(max(round(timeline.before[sent] - timeline.before[before]), 0), prompt)
        return _SummaryRequest(prompt - last_round, last_round + rules.INSTRUCTION_TOKENS)

    def _cost(
        self, last: Request, asked: _SummaryRequest, output: int, next_reply: Position | None
    ) -> float:
        ledger = self.branch.ledger
        read = asked.marked * ledger.is_still_cached(last, next_reply)
        written = (asked.marked - read) * bool(ledger.writes[last])
        return float(ledger.price(last, sum(asked) - read - written, output, read, written))

    def cached_after(self, context: Context) -> float:
        """Keep only the tools and the system prompt cached, but not CLAUDE.md and the like."""
        return -self._uncached_head

    @cached_property
    def _uncached_head(self) -> float:
        """A new context that found something in the cache shows how long the cached part is."""
        ledger, is_new = self.branch.ledger, True
        for step in self.branch.steps:
            if step.kind == kinds.COMPACTION:
                is_new = True
            elif step.usage and step.overhead is not None:
                if is_new and 0 < step.usage.cache_read <= step.overhead:
                    return step.overhead - step.usage.cache_read
                is_new = False
        latest = ledger.prompts[ledger.prompt_before(self.branch.positions[-1])]
        return latest[rules.SURROUNDINGS].tokens if rules.SURROUNDINGS in latest else 0.0
