"""What a policy's compactions would have destroyed, and how often it would have cancelled one."""

from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import asdict

from siftkit.history.job import SessionInScope
from siftkit.reports import words
from siftkit.reports.report import Row

if TYPE_CHECKING:  # a cached run needs no numpy
    from siftkit.engine.ledger.cost import Replay


class DroppedHistory(Struct, array_like=True, gc=False):
    """Counts what a compaction neither kept nor summarised. `report.summed` adds sessions up."""

    dropped_prompts: int = 0
    dropped_tokens: int = 0
    wiped_summaries: int = 0
    cancelled_compactions: int = 0

    @classmethod
    def of(cls, session: SessionInScope, run: "Replay") -> "DroppedHistory":
        made = [each for each in run.compactions if session.counted[each.billed_to]]
        return cls(
            sum(each.dropped_prompts for each in made),
            sum(each.dropped_tokens for each in made),
            sum(each.wiped_summary for each in made),
            sum(session.counted[position] for position in run.cancelled),
        )

    def fields(self) -> Row:
        return asdict(self)

    def clause(self) -> str:
        """End a sentence that starts "DP would have". It is empty if no harm was done."""
        dropped = [f"{self.dropped_prompts:,} of your prompts"] * bool(self.dropped_prompts)
        if self.dropped_tokens:
            size = f"{words.tokens(self.dropped_tokens)} tokens"
            dropped = [f"{size}, including {dropped[0]}," if dropped else size]
        harms = [f"dropped {each} without summarising them" for each in dropped]
        if count := self.wiped_summaries:
            harms.append(f"wiped {words.counted(count, 'earlier summary', 'earlier summaries')}")
        if count := self.cancelled_compactions:
            harms.append(f"cancelled Pi's own compaction {words.counted(count, 'time')}")
        return ", and ".join(filter(None, [", ".join(harms[:-1]), *harms[-1:]]))

    def sentence(self, subject: str = "DP") -> str:
        """Give a sentence to follow a verdict, after a space, or nothing."""
        return f" {subject} would have {harms}." if (harms := self.clause()) else ""
