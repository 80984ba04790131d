"""Finding the text that each reply used, and the earlier messages that held it.

This is the evidence for all loss. It knows of no stage: stages and summaries say what they hide.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter, itemgetter

from siftkit.ledger import trace as kinds
from siftkit.ledger.trace import Piece, PieceId, Position, Step, Trace, Use
from siftkit.measure.quotes import Quotes, Sought, call_text, encoded, quotes_of
from siftkit.session.entries import blocks, message_of, string
from siftkit.session.jsontext import Json
from siftkit.session.model import Session, Tree
from siftkit.session.prompt import DOCS, prompt_patch

_CAN_BE_READ_AGAIN = (kinds.RESULT, kinds.REPLY)
_MESSAGES_SEARCHED = 200  # for an edit that starts or ends inside a line
_NOTHING_SOUGHT = b"\n"  # stands for a text that holds none of what is sought
_FEW_TEXTS = 40  # for more, looking for each in turn is slower than splitting the text


def find_uses(session: Session, trace: Trace, earlier: Trace | None = None) -> None:
    """Set the trace's `pieces` and each reply's `uses`. `earlier` is of its first entries."""
    finder, steps = _Finder(session, trace), trace.steps
    known, pieces = 0, []
    if earlier and earlier.pieces is not None and all(each.length for each in earlier.pieces):
        known, pieces = len(earlier.steps), earlier.pieces[:]
        for step, old in zip(steps, earlier.steps, strict=False):
            step.uses = old.uses
        found = _find_later_uses(finder, known)
    else:
        found = finder.scan(finder.texts(0, len(steps)), finder.quotes(range(len(steps))))
    places = {(each.reply, each.start, each.length): at for at, each in enumerate(pieces)}
    numbers: dict[bytes, PieceId] = {}
    for text, piece in finder.pieces(found).items():
        number = numbers[text] = places.get((piece.reply, piece.start, piece.length), len(pieces))
        pieces[number : number + 1] = [piece]
    for reply, uses in groupby(found.uses, itemgetter(0)):
        if reply >= known:
            steps[reply].uses = tuple([Use(numbers[text], edit) for _, text, edit in uses])
    trace.pieces = pieces


def _find_later_uses(finder: "_Finder", known: int) -> "_Found":
    """Their own context shows what the new replies may have used. Only that is sought before."""
    end = len(finder.steps)
    new = finder.quotes(range(known, end))
    quoted = {text for each in new.values() for text in each.texts}
    first = min((finder.starts[reply] for reply in new), default=end)
    near = finder.scan(finder.texts(first, end), finder.quotes(range(first, known)) | new, quoted)
    used = near.ends.union(text for reply, text, _ in near.uses if reply >= known)
    if first == 0 or not used:
        return near if first == 0 else _Found()
    texts = (
        [
            (at, text if not text or any(map(text.__contains__, used)) else _NOTHING_SOUGHT)
            for at, text in finder.texts(0, end)
        ]
        if len(used) <= _FEW_TEXTS
        else list(finder.texts(0, end))
    )
    quotes = finder.quotes(at for at, text in texts if text != _NOTHING_SOUGHT)
    return finder.scan(texts, quotes, used)


def piece_texts(session: Session, trace: Trace) -> list[bytes]:
    texts = []
    for reply, pieces in groupby(trace.pieces or (), attrgetter("reply")):
        calls = call_text(message_of(session.entries[reply]))
        texts += [calls[each.start : each.start + each.length] for each in pieces]
    return texts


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


class _Found:
    def __init__(self) -> None:
        self.holders: defaultdict[bytes, list[Position]] = defaultdict(list)
        self.pinned: defaultdict[bytes, list[Position]] = defaultdict(list)  # by users, summaries
        self.ends: set[bytes] = set()  # that were found inside lines
        self.uses: list[tuple[Position, bytes, int | None]] = []  # reply, text and edit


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

    def quotes(self, positions: Iterable[Position]) -> dict[Position, Quotes]:
        steps, entries = self.steps, self.session.entries
        return {
            at: quotes_of(message_of(entries[at]))
            for at in positions
            if steps[at].kind == kinds.REPLY and steps[at].call_share
        }

    def texts(self, first: Position, end: Position) -> Iterator[tuple[Position, bytes]]:
        entries = self.session.entries
        return ((at, sent_text(entries[at], self.steps[at])) for at in range(first, end))

    def scan(
        self,
        texts: Iterable[tuple[Position, bytes]],
        quotes: dict[Position, Quotes],
        only: set[bytes] | None = None,
    ) -> _Found:
        last_quoted = {text: at for at, each in quotes.items() for text in each.texts}
        sought, found = Sought(last_quoted.keys() if only is None else only), _Found()
        recent: deque[tuple[Position, bytes]] = deque(maxlen=_MESSAGES_SEARCHED)
        for position, text in texts:
            if quoted := quotes.pop(position, None):
                self._find_ends(found, filter(sought.texts.__contains__, quoted.old_ends), recent)
                self._find_uses(found, position, quoted)
                for each in quoted.texts:
                    if last_quoted[each] == position:  # no later holder matters
                        sought.texts.discard(each)
            if not quotes:
                break
            if text:
                kind = self.steps[position].kind
                index = found.holders if kind in _CAN_BE_READ_AGAIN else found.pinned
                if text != _NOTHING_SOUGHT:
                    for each in sought.held_by(text, kind == kinds.RESULT):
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
                        found.ends.add(end)

    def _find_uses(self, found: _Found, reply: Position, quotes: Quotes) -> None:
        for text in sorted(filter(found.holders.__contains__, quotes.texts)):
            edit = quotes.old_lines.get(text)
            if self._can_be_lost(found, text, reply, edit is not None):
                found.uses.append((reply, text, edit))

    def _can_be_lost(self, found: _Found, text: bytes, reply: Position, is_edit: bool) -> bool:
        """It stood in the recorded context, and only where a summary would not keep it."""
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
        return stood and not any(
            (holder >= start or steps[holder].kind == kinds.SYSTEM) and is_ancestor(holder, reply)
            for holder in reversed(found.pinned.get(text, ()))
        )

    def pieces(self, found: _Found) -> dict[bytes, Piece]:
        """In the order of first use."""
        last_uses = {text: reply for reply, text, _ in found.uses}
        pieces, calls, calls_of = {}, b"", -1
        for reply, text, _ in found.uses:
            if text not in pieces:
                if reply != calls_of:
                    calls, calls_of = call_text(message_of(self.session.entries[reply])), reply
                holders, start = found.holders[text], calls.find(text)
                earlier = tuple(holders[: bisect_left(holders, last_uses[text])])
                pieces[text] = Piece(earlier, reply, max(start, 0), len(text) * (start >= 0))
        return pieces
