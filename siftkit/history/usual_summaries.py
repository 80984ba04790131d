"""A session that never compacted is replayed with summaries as large as the user's real ones.

Pi's sessions take no part: each of those has always been replayed on its own evidence alone.
"""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from msgspec.structs import replace

from siftkit.history.one_file import SessionRecord
from siftkit.scenario.choices import Choices
from siftkit.session.names import PI


def with_usual_summaries(choices: Choices, records: Iterable[SessionRecord]) -> Choices:
    """Add to each agent's way of compacting the median size of its summaries in these sessions."""
    if "summary_tokens" in choices.given:
        return choices
    sizes = defaultdict[str, list[float]](list)
    for record in records:
        if record.agent != PI and record.summaries:
            sizes[record.agent] += record.summaries
    # Rounded, so that one more summary seldom outdates the cached results.
    usual = {
        agent: choices.today.get(agent, {}) | {"usual_summary_tokens": int(round(median(own), -2))}
        for agent, own in sizes.items()
    }
    return replace(choices, today=choices.today | usual)
