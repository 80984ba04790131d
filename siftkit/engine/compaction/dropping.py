"""This counts what a compaction destroys when an extension chooses the cut, as DP does.

Such an extension summarises only what came after the previous compaction. The messages which that
one kept are then neither kept nor summarised.
"""

from siftkit.engine.compaction.branch import Branch
from siftkit.engine.compaction.context import Context
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.cost import Compaction


def drop_previous_tail(branch: Branch, compaction: Compaction, context: Context) -> None:
    """Count what this compaction drops, and note in the context that no summary holds it."""
    depths, timeline = branch.ledger.tree.depths, branch.timeline
    cut, start = depths[compaction.first_kept], context.compacted_at + 1
    # The first part of a split turn gets a summary of its own.
    splits_turn = bool(branch.splits_turn(context.kept, cut))
    history_end = int(branch.openers[cut]) if splits_turn else cut
    dropped = range(context.kept, min(start, history_end))
    if dropped:
        before, through = (
            timeline.dropped(branch.positions[depth], compaction.after)
            for depth in (dropped.start, dropped.stop)
        )
        amended = context.amendments.tokens_from(dropped.start, dropped.stop)
        compaction.dropped_tokens = round(through - before + amended)
        compaction.dropped_prompts = branch.kinds[dropped.start : dropped.stop].count(kinds.USER)
        context.view.dropped += (dropped,)
    # With no new history, the extension writes "No prior history." over the previous summary.
    has_history = not kinds.MESSAGES.isdisjoint(branch.kinds[start:history_end])
    if splits_turn and context.summary and not has_history:
        compaction.wiped_summary = True
        context.view.dropped = (range(max(context.kept, dropped.stop)),)
