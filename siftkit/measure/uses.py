"""Finding the text that each reply used, and the earlier messages that held it.

This is the evidence for all loss. It knows of no stage: stages and summaries say what they hide.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.trace import Piece, Position, Step, Trace, Use
from siftkit.measure.quotes import Quotes, TextSearch, call_text, encoded, quotes_of
from siftkit.session.content import Content, Image, ToolCall
from siftkit.session.model import Session, Tree
from siftkit.session.prompt import DOCS

_CAN_BE_READ_AGAIN = (kinds.RESULT, kinds.REPLY)
_MESSAGES_SEARCHED = 200  # for an edit that starts or ends inside a line
_PROMPTS = kinds.MESSAGES - {*_CAN_BE_READ_AGAIN, kinds.BRANCH_SUMMARY, kinds.SUMMARY_MESSAGE}


def find_uses(session: Session, trace: Trace) -> None:
    """Set the trace's `pieces`, and each reply's `uses` and `prompt_uses`."""
    finder = _Finder(session, trace)
    found = finder.scan()
    pieces = finder.pieces(found)
    numbers = {text: number for number, text in enumerate(pieces)}
    for (reply, of_prompts), uses in groupby(found.uses, attrgetter("reply", "of_a_prompt")):
        own = tuple([Use(numbers[each.text], each.edit) for each in uses])
        if of_prompts:
            trace.steps[reply].prompt_uses = own
        else:
            trace.steps[reply].uses = own
    trace.pieces = list(pieces.values())


def piece_texts(session: Session, trace: Trace) -> list[bytes]:
    """Return the text of each of the trace's pieces, which the trace itself does not hold."""
    texts = []
    for reply, pieces in groupby(trace.pieces or (), attrgetter("reply")):
        calls = call_text(session.entries[reply].content)
        texts += [calls[each.start : each.start + each.length] for each in pieces]
    return texts


def sent_text(content: Content, step: Step) -> bytes:
    """Return the text that a step with this content puts before the model."""
    if step.failed or step.kind in (kinds.METADATA, kinds.EDIT):
        return b""
    if step.kind == kinds.SYSTEM and content.prompt:
        # Without the docs, so that dropping them changes no evidence.
        return encoded("\n".join(t for n, t in content.prompt.items() if t and n != DOCS))
    texts = ["" if isinstance(each, (ToolCall, Image)) else each.text for each in content.blocks]
    text = encoded("\n".join([*texts, content.unnumbered] if content.unnumbered else texts))
    return text + b"\n" + call_text(content) if step.kind == kinds.REPLY else text


class _TextUse(NamedTuple):
    reply: Position
    of_a_prompt: bool
    text: bytes
    edit: int | None


class _Found:
    def __init__(self) -> None:
        self.holders: defaultdict[bytes, list[Position]] = defaultdict(list)
        self.pinned: defaultdict[bytes, list[Position]] = defaultdict(list)  # by users, summaries
        self.uses: list[_TextUse] = []


class _Finder:
    """What it finds of one text depends on no other text, and on nothing after the last use."""

    def __init__(self, session: Session, trace: Trace) -> None:
        self.session, self.steps = session, trace.steps
        self.tree = Tree(session.parents, session.leaf)
        self.starts: list[Position] = []  # where the recorded context starts at each step
        self.edited: dict[Position, list[Position]] = {}  # a message, and recorded edits of it
        for position, step in enumerate(self.steps):
            start = self.starts[step.parent] if step.parent >= 0 else 0
            is_new = step.kind in kinds.NEW_CONTEXTS
            self.starts.append(step.kept_from(position) if is_new else start)
            for edit in step.edits:
                self.edited.setdefault(edit.target, []).append(position)

    def scan(self) -> _Found:
        """Note, in one pass, which messages hold each text and which replies use it."""
        entries = self.session.entries
        quotes = {
            position: quotes_of(entries[position].content)
            for position, step in enumerate(self.steps)
            if step.kind == kinds.REPLY and step.call_share
        }
        last_quoted = {text: at for at, each in quotes.items() for text in each.texts}
        sought, found = TextSearch(last_quoted), _Found()
        recent: deque[tuple[Position, bytes]] = deque(maxlen=_MESSAGES_SEARCHED)
        for position, step in enumerate(self.steps):
            if quoted := quotes.pop(position, None):
                self._find_ends(found, filter(sought.texts.__contains__, quoted.old_ends), recent)
                self._find_uses(found, position, quoted)
                for each in quoted.texts:
                    if last_quoted[each] == position:  # no later holder matters
                        sought.texts.discard(each)
            if not quotes:
                break
            if text := sent_text(entries[position].content, step):
                index = found.holders if step.kind in _CAN_BE_READ_AGAIN else found.pinned
                for each in sought.held_by(text, step.kind == kinds.RESULT):
                    index[each].append(position)
                recent.append((position, text))
        return found

    def _find_ends(
        self, found: _Found, ends: Iterable[bytes], recent: Iterable[tuple[Position, bytes]]
    ) -> None:
        for end in ends:
            if end not in found.holders and end not in found.pinned:
                for position, text in recent:
                    if end in text:
                        again = self.steps[position].kind in _CAN_BE_READ_AGAIN
                        (found.holders if again else found.pinned)[end].append(position)

    def _find_uses(self, found: _Found, reply: Position, quotes: Quotes) -> None:
        for text in sorted(filter(found.holders.__contains__, quotes.texts)):
            edit = quotes.old_lines.get(text)
            if self._can_be_lost(found, text, reply, edit is not None):
                found.uses.append(_TextUse(reply, False, text, edit))
        for text in sorted(filter(found.pinned.__contains__, quotes.texts)):
            keepers = {self.steps[at].kind for at in self._pinning(found, text, reply)}
            if keepers and keepers <= _PROMPTS:
                found.uses.append(_TextUse(reply, True, text, quotes.old_lines.get(text)))

    def _pinning(self, found: _Found, text: bytes, reply: Position) -> Iterator[Position]:
        """Yield the prompts and summaries in this reply's recorded context that hold the text."""
        start = self.starts[reply]
        for holder in reversed(found.pinned.get(text, ())):
            is_there = holder >= start or self.steps[holder].kind == kinds.SYSTEM
            if is_there and self.tree.is_ancestor(holder, reply):
                yield holder

    def _can_be_lost(self, found: _Found, text: bytes, reply: Position, is_edit: bool) -> bool:
        """Say whether the text stood in the context, and only where a summary would drop it."""
        steps, is_ancestor, stood = self.steps, self.tree.is_ancestor, False
        start = self.starts[reply]
        for holder in reversed(found.holders[text]):
            if holder < start:
                break
            if not is_ancestor(holder, reply):
                continue
            if holder in self.edited and any(is_ancestor(at, reply) for at in self.edited[holder]):
                continue
            if not is_edit and steps[holder].kind != kinds.RESULT:
                return False
            stood = True
            if is_edit:
                break
        return stood and next(self._pinning(found, text, reply), None) is None

    def pieces(self, found: _Found) -> dict[bytes, Piece]:
        """Make a piece of each text that was used, in the order of first use."""
        last_uses = {each.text: each.reply for each in found.uses}
        of_prompts = {each.text for each in found.uses if each.of_a_prompt}
        pieces, calls, calls_of = {}, b"", -1
        for reply, _, text, _ in found.uses:
            if text not in pieces:
                if reply != calls_of:
                    calls, calls_of = call_text(self.session.entries[reply].content), reply
                holders, start = found.holders[text], calls.find(text)
                earlier = tuple(holders[: bisect_left(holders, last_uses[text])])
                pinned = found.pinned[text] if text in of_prompts else ()
                prompts = tuple(at for at in pinned if self.steps[at].kind in _PROMPTS)
                length = len(text) * (start >= 0)
                pieces[text] = Piece(earlier, reply, max(start, 0), length, prompts)
        return pieces
