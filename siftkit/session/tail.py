"""A compaction that holds copies of the messages it keeps, instead of the first one's id."""

from collections import Counter

from siftkit.session.entries import epoch_seconds, mapping, message_of, string, text_of
from siftkit.session.jsontext import Json
from siftkit.session.model import ROOT, Session

# Metadata and omitted messages lie among the kept ones. This ends a search that finds nothing.
_MOST_STRANGERS_IN_A_ROW = 200
_ROLE_OF_TYPE = {"custom_message": "custom", "branch_summary": "branchSummary"}


def first_kept(session: Session, compaction: int, tail: list[object]) -> int:
    """The position of the earliest ancestor that the tail copies; with none, the compaction's."""
    wanted = Counter(_mark(mapping(message)) for message in tail)
    found, position, strangers = compaction, session.parents[compaction], 0
    while wanted and position != ROOT and strangers < _MOST_STRANGERS_IN_A_ROW:
        entry = session.entries[position]
        role = _ROLE_OF_TYPE.get(entry["type"])
        mark = _mark(entry | {"role": role} if role else message_of(entry))
        strangers += 1
        if mark in wanted:
            found, strangers = position, 0
            wanted[mark] -= 1
            if not wanted[mark]:
                del wanted[mark]
        position = session.parents[position]
    return found


def _mark(message: Json) -> tuple[str, str, int | str]:
    """The text tells messages apart only where they have no time, since a copy may be pruned."""
    sent = round(1000 * epoch_seconds(message.get("timestamp")))
    return (
        string(message.get("role")),
        string(message.get("toolCallId")),
        sent or text_of(message.get("content")),
    )
