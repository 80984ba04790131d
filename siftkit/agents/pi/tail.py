"""Finds the cut of a compaction that holds copies of the messages it keeps, and no id."""

from collections import Counter
from collections.abc import Sequence

from siftkit.agents.pi.entries import PiEntry
from siftkit.agents.pi.records import message_of, text_of
from siftkit.session.json_fields import epoch_seconds, mapping, string
from siftkit.session.jsontext import Json
from siftkit.session.model import ROOT

# Metadata and omitted messages lie among the kept ones. This ends a search that finds nothing.
_MOST_STRANGERS_IN_A_ROW = 200
_ROLE_OF_TYPE = {"custom_message": "custom", "branch_summary": "branchSummary"}


def first_kept(entries: Sequence[PiEntry], tail: list[object]) -> PiEntry:
    """Return the earliest ancestor of the last entry that the tail copies, or else that entry."""
    wanted = Counter(_mark(mapping(message)) for message in tail)
    found, position, strangers = entries[-1], entries[-1].parent, 0
    while wanted and position != ROOT and strangers < _MOST_STRANGERS_IN_A_ROW:
        entry = entries[position].whole()
        role = _ROLE_OF_TYPE.get(entry["type"])
        mark = _mark(entry | {"role": role} if role else message_of(entry))
        strangers += 1
        if mark in wanted:
            found, strangers = entries[position], 0
            wanted[mark] -= 1
            if not wanted[mark]:
                del wanted[mark]
        position = entries[position].parent
    return found


def _mark(message: Json) -> tuple[str, str, int | str]:
    """The text tells messages apart only where they have no time, since a copy may be pruned."""
    sent = round(1000 * epoch_seconds(message.get("timestamp")))
    return (
        string(message.get("role")),
        string(message.get("toolCallId")),
        sent or text_of(message.get("content")),
    )
