"""Finding the text that each reply used, and the earlier messages that held it.

This is the evidence for all loss. It knows of no stage: stages and summaries say what they hide.
"""

import re
from bisect import bisect_left
from collections import defaultdict

from siftkit.ledger import trace as kinds
from siftkit.ledger.trace import Piece, PieceId, Position, Step, Trace, Use
from siftkit.measure.quotes import (
    FileNames,
    Quotes,
    call_text,
    encoded,
    is_identifier,
    lines_in,
    words_in,
)
from siftkit.session.entries import blocks, message_of, string
from siftkit.session.jsontext import Json
from siftkit.session.model import Session, Tree
from siftkit.session.prompt import DOCS, prompt_patch

# A line of a file after what a search or a diff puts before it.
_PREFIXED_LINE = re.compile(rb"\n(?:[+-]|\d+[:\t]|[^\s:]{1,300}[:-]\d+[:-])[ \t]*(.*)")
_CAN_BE_READ_AGAIN = (kinds.RESULT, kinds.REPLY)
_MESSAGES_SEARCHED = 200  # for an edit that starts or ends inside a line


def find_uses(session: Session, trace: Trace) -> None:
    """Set the trace's `pieces` and each reply's `uses`."""
    _Finder(session, trace).run()


def piece_texts(session: Session, trace: Trace) -> list[bytes]:
    pieces = trace.pieces or []
    calls = {at: call_text(message_of(session.entries[at])) for at in {p.reply for p in pieces}}
    return [calls[each.reply][each.start : each.start + each.length] for each in pieces]


def sent_text(entry: Json, step: Step) -> bytes:
    """What an entry puts before the model."""
    holder = message_of(entry) or entry
    if step.failed or step.kind == kinds.METADATA or holder.get("excludeFromContext"):
        return b""
    if step.kind == kinds.SYSTEM:
        # Without the docs, so that dropping them changes no evidence.
        return encoded("\n".join(t for n, t in prompt_patch(holder).items() if t and n != DOCS))
    texts = []
    for name in ("summary", "command", "output"):
        if name in holder:
            texts.append(string(holder[name]))
    for block in blocks(holder.get("content")):
        texts.append(string(block.get("text") or block.get("thinking")))
    text = encoded("\n".join(texts))
    return text + b"\n" + call_text(holder) if step.kind == kinds.REPLY else text


class _Finder:
    def __init__(self, session: Session, trace: Trace) -> None:
        self.session, self.trace, self.steps = session, trace, trace.steps
        self.tree = Tree(session.parents, session.leaf)
        self.quotes = {
            position: Quotes(message_of(session.entries[position]))
            for position, step in enumerate(self.steps)
            if step.kind == kinds.REPLY and step.call_share
        }
        self.holders: defaultdict[bytes, list[Position]] = defaultdict(list)
        self.pinned: defaultdict[bytes, list[Position]] = defaultdict(list)  # by users, summaries
        self.edited: dict[Position, Position] = {}  # a message, and the recorded edit of it
        self.first_uses: dict[bytes, tuple[PieceId, Position]] = {}

    def run(self) -> None:
        every = self.quotes.values()
        lines = set[bytes]().union(*(q.lines for q in every), *(q.old_lines for q in every))
        names = set(filter(is_identifier, set[bytes]().union(*(q.words for q in every))))
        file_names = FileNames(set[bytes]().union(*(q.file_names for q in every)))
        words, last_quoted = names | file_names.by_word.keys(), self._last_quoted()
        starts: list[Position] = []  # where the recorded context starts at each step
        recent: list[tuple[Position, bytes]] = []
        last = max(self.quotes, default=-1)
        for position, step in enumerate(self.steps[: last + 1]):
            start = starts[step.parent] if step.parent >= 0 else 0
            starts.append(step.kept_from(position) if step.kind in kinds.NEW_CONTEXTS else start)
            self.edited.update({edit.target: position for edit in step.edits})
            if quotes := self.quotes.pop(position, None):
                self._find_ends(quotes, recent[-_MESSAGES_SEARCHED:])
                step.uses = self._uses(position, quotes, start)
                if done := last_quoted.pop(position):  # no later holder matters
                    lines -= done
                    names -= done
                    file_names.forget(done)
            if not (text := sent_text(self.session.entries[position], step)):
                continue
            held = lines.intersection(lines_in(text))
            if step.kind == kinds.RESULT:
                held |= lines.intersection(map(bytes.strip, _PREFIXED_LINE.findall(b"\n" + text)))
            if found := words.intersection(words_in(text)):
                held.update(found & names, file_names.held_by(text, found))
            index = self.holders if step.kind in _CAN_BE_READ_AGAIN else self.pinned
            for piece in held:
                index[piece].append(position)
            recent.append((position, text))
            if len(recent) > 2 * _MESSAGES_SEARCHED:
                del recent[:_MESSAGES_SEARCHED]
        self.trace.pieces = self._pieces()

    def _last_quoted(self) -> dict[Position, set[bytes]]:
        """By reply, what no later one quotes."""
        later, last = set[bytes](), {}
        for position, quotes in reversed(self.quotes.items()):
            last[position] = quotes.everything() - later
            later |= last[position]
        return last

    def _find_ends(self, quotes: Quotes, recent: list[tuple[Position, bytes]]) -> None:
        for end in quotes.old_ends:
            if end in quotes.old_lines and end not in self.holders and end not in self.pinned:
                for position, text in recent:
                    if end in text:
                        again = self.steps[position].kind in _CAN_BE_READ_AGAIN
                        (self.holders if again else self.pinned)[end].append(position)

    def _uses(self, reply: Position, quotes: Quotes, start: Position) -> tuple[Use, ...]:
        uses = []
        for text in sorted(quotes.everything() & self.holders.keys()):
            edit = quotes.old_lines.get(text)
            if self._can_be_lost(text, reply, start, edit is not None):
                piece = self.first_uses.setdefault(text, (len(self.first_uses), reply))[0]
                uses.append(Use(piece, edit))
        return tuple(uses)

    def _can_be_lost(self, text: bytes, reply: Position, start: Position, is_edit: bool) -> bool:
        """It stood in the recorded context, and only where a summary would not keep it."""
        steps, is_ancestor, stood = self.steps, self.tree.is_ancestor, False
        for holder in reversed(self.holders[text]):
            if holder < start:
                break
            if not is_ancestor(holder, reply):
                continue
            if holder in self.edited and is_ancestor(self.edited[holder], reply):
                continue
            if not is_edit and steps[holder].kind != kinds.RESULT:
                return False
            stood = True
            if is_edit:
                break
        return stood and not any(
            (holder >= start or steps[holder].kind == kinds.SYSTEM) and is_ancestor(holder, reply)
            for holder in reversed(self.pinned.get(text, ()))
        )

    def _pieces(self) -> list[Piece]:
        last_uses = {use.piece: at for at, step in enumerate(self.steps) for use in step.uses}
        pieces, calls, calls_of = [], b"", -1
        for text, (piece, reply) in self.first_uses.items():
            if reply != calls_of:
                calls, calls_of = call_text(message_of(self.session.entries[reply])), reply
            holders = self.holders[text]
            earlier = tuple(holders[: bisect_left(holders, last_uses[piece])])
            start = calls.find(text)
            pieces.append(Piece(earlier, reply, max(start, 0), len(text) * (start >= 0)))
        return pieces
