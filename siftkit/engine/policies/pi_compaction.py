"""This is how Pi compacts, whatever rule decides when: its estimate, its cut and its summary."""

from __future__ import annotations

from bisect import bisect_left
from typing import TYPE_CHECKING, Any

from siftkit.engine.compaction.checkpoint import Checkpoint
from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.compaction.policy import Decision, Policy, WrittenSummary
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import SUMMARY_WRAPPER_TOKENS
from siftkit.engine.ledger.trace import Depth, Position, Request
from siftkit.tokens.pi import estimate

if TYPE_CHECKING:
    from siftkit.engine.compaction.branch import Branch
    from siftkit.engine.compaction.context import Context
    from siftkit.engine.compaction.summaries import SummarySize
    from siftkit.engine.ledger.arrays import Amounts, Depths, Flags, Floats
    from siftkit.engine.ledger.ledger import Ledger
    from siftkit.engine.ledger.timeline import Timeline

NOTHING_TO_COMPACT = Decision("nothing-to-cut")
_GIVES_A_MESSAGE = kinds.MESSAGES | {kinds.SYSTEM}

# Pi's instructions around the conversation in a summary request, at 4.5 characters a token.
_FIRST_SUMMARY_TOKENS = (912 + 310) / 4.5
_NEXT_SUMMARY_TOKENS = (1331 + 310) / 4.5
_TURN_PREFIX_TOKENS = (696 + 310) / 4.5
MOST_INSTRUCTION_TOKENS = _FIRST_SUMMARY_TOKENS + _TURN_PREFIX_TOKENS  # that a cut can avoid


class PiCompaction(Policy):
    """This is the base of the policies that run in Pi. Each adds its own `check`."""

    def context_tokens(self, depth: Depth, context: Context) -> int:
        """Add estimates to the last usage, or use only estimates once that usage is stale."""
        branch, since = self.branch, context.usage_depth
        if since > context.compacted_at and not branch.edited_between(since, depth):
            sums = branch.estimates_with_system.so_far(depth)
            return context.usage_tokens + int(sums.item(depth + 1) - sums.item(since + 1))
        latest = branch.ledger.prompt_before(branch.positions[depth])
        chars = sum(part.chars for part in branch.ledger.prompts[latest].values())
        prompt = estimate(chars + branch.timeline.changes.prompt_chars.get(latest, 0))
        summary = estimate(round(4 * context.summary))
        return prompt + summary + branch.estimate_between(context, context.kept, depth + 1, depth)

    def cut(self, point: Checkpoint, context: Context) -> Depth | None:
        """Find where Pi cuts, or return None if that leaves nothing to summarise."""
        branch, now, kept = self.branch, point.depth, context.kept
        first, end = branch.cuts_between(kept, now)
        if first == end or context.compacted_at == now:
            return None
        sums = branch.estimates_with_system.so_far(now)[kept:]
        if amendments := context.amendments.items:
            added = sums * 0
            for each in amendments:
                added[each.depth - kept + 1] += each.estimate
            sums = sums + added.cumsum()
        keep = keep_of(branch.ledger, self.parameters, point.model)
        reached = min(kept + int(sums.searchsorted(sums[-1] - keep, side="right")) - 1, now)
        cut = branch.cuts[min(max(bisect_left(branch.cuts, reached), first), end - 1)]
        messages = branch.estimates.so_far(now)
        if messages[cut] == messages[kept]:
            return None
        while branch.kinds[cut - 1] not in _GIVES_A_MESSAGE and cut - 1 != context.compacted_at:
            cut -= 1
        while branch.kinds[cut] == kinds.COMPACTION:  # a recorded one, which this replay lacks
            cut += 1
        return cut

    def summarise(
        self, point: Checkpoint, context: Context, decision: Decision, size: SummarySize
    ) -> WrittenSummary:
        branch, cut = self.branch, decision.cut
        assert cut is not None
        start = context.compacted_at + 1 if decision.from_hook else context.kept
        tokens = int(
            summary_request(branch, point.depth, context.kept, start, cut, context.summary)
            + round(sum(each.in_summary for each in context.amendments.between(start, cut)))
        )
        request = branch.payer(point, context.request)
        cost = _summary_cost(branch.ledger, request, tokens, size.output, decision.is_cached)
        return WrittenSummary(size.tokens, tokens, size.output, cost)

    def summarise_as_recorded(self, position: Position, context: Context) -> WrittenSummary:
        timeline, ledger, request = self.branch.timeline, self.branch.ledger, context.request
        step = ledger.steps[position]
        cut = ledger.tree.depths[step.kept_from(position)]
        amended = sum(each.in_summary for each in context.amendments.between(0, cut))
        if step.usage and step.usage.tokens:
            change = max(round(timeline.summarised[position][1] + amended), -step.usage.input)
            tokens, output = step.usage.prompt + change, step.usage.output
            cost = ledger.prices.charge(step.model, step.usage)[0]
            if change and request is not None:
                cost += float(ledger.price(request, change, 0, 0, 0, tier_prompt=tokens))
        else:
            tokens, output = predicted_summary_request(timeline, position, context.summary, amended)
            cost = _summary_cost(ledger, request, tokens, output, step.from_hook)
        return WrittenSummary(step.summary, tokens, output, cost)

    def cached_after(self, context: Context) -> float:
        """Keep only the system prompt cached, as the summary comes straight after it."""
        return 0.0


def keep_of(ledger: Ledger, parameters: Parameters, model: str) -> int:
    """Return how many recent tokens Pi keeps on this model."""
    own = dict(parameters.model_keep_recent_tokens)
    return own.get(ledger.settings_key(model), parameters.keep_recent_tokens)


def summary_request(
    branch: Branch, now: Depth, kept: Depths, start: Depths, cut: Depths, summary: Amounts
) -> Floats:
    """Count the input tokens to summarise from `start` to `cut`, for one context or for many."""
    text, splits = branch.in_summary.sums(now), branch.splits_turn(kept, cut)
    history_end = cut + splits * (branch.openers[cut] - cut)
    has_history = text[history_end] > text[start]
    conversation = (text[cut] - text[start]).clip(0)
    tokens: Floats = _with_instructions(conversation, summary, has_history, splits).round()
    return tokens


def predicted_summary_request(
    timeline: Timeline, position: Position, previous_summary: float, added: float = 0.0
) -> tuple[int, int]:
    """Predict the input and output tokens of a recorded compaction from its text alone."""
    steps = timeline.ledger.steps
    step = steps[position]
    splits = step.first_kept >= 0 and steps[step.first_kept].kind not in kinds.TURN_OPENERS
    conversation = timeline.summarised[position][0] + added
    tokens = _with_instructions(conversation, previous_summary, True, splits)
    return round(tokens), round(step.summary - SUMMARY_WRAPPER_TOKENS)


def _with_instructions(
    conversation: Amounts, previous: Amounts, has_history: Flags | bool, splits_turn: Flags | bool
) -> Any:
    """Add Pi's instructions and the previous summary, to one size or to an array of them."""
    updating = (previous > 0) * (previous - SUMMARY_WRAPPER_TOKENS + _NEXT_SUMMARY_TOKENS)
    starting = (previous <= 0) * _FIRST_SUMMARY_TOKENS * has_history
    return conversation + (updating + starting) + _TURN_PREFIX_TOKENS * splits_turn


def _summary_cost(
    ledger: Ledger, request: Request | None, tokens: int, output: int, is_cached: bool
) -> float:
    """Price a summary at that request's usual rates. None of its input is read from the cache."""
    if request is None:
        return 0.0
    rule = ledger.cache_rule(ledger.model_names[ledger.model[request]])
    written = tokens * (is_cached and rule.has_breakpoints)
    return float(ledger.price(ledger.typical(request), tokens - written, output, 0, written))
