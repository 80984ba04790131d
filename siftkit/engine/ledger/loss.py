"""Loss has one rule: text that a reply used, and that a scenario hid, is read again."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Final

from msgspec import Struct

from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.trace import NEW_CONTEXTS, REPLY, Depth, PieceId, Position, Trace, Use
from siftkit.session.model import Tree

CALL_TOKENS = 60  # to ask for one message again


class Charge(Struct, frozen=True):
    """A charge says which uses count as loss, and how many times each re-read is paid for."""

    edits_only: bool = False
    times: int = 1
    cautious: bool = False  # a result that is cut before the model sees it may be read again whole


FULL: Final = Charge()
EDITS_ONLY: Final = Charge(edits_only=True)
DOUBLED: Final = Charge(times=2)
CAUTIOUS: Final = Charge(cautious=True)
CAUTIOUS_DOUBLED: Final = Charge(times=2, cautious=True)


class Reread(Struct, gc=False):
    """A re-read fetches one message again before a reply."""

    reply: Position
    message: Position
    tokens: float  # with its call
    uses: list[Use]
    kept: Depth  # where the context started then


class VisibleContext(Struct):
    """A view says what the simulated context on one branch shows of the recorded messages."""

    lasting: dict[Position, frozenset[PieceId]]  # what rewritten messages still hold
    edited: dict[Position, frozenset[PieceId]] = {}  # and edited ones
    reread: dict[Position, Depth] = {}  # where a message stands again, in full
    summary: frozenset[PieceId] = frozenset()
    dropped: tuple[range, ...] = ()  # the depths that were neither kept nor summarised

    @classmethod
    def under(cls, changes: Changes) -> "VisibleContext":
        return cls({at: new.keeps for at, new in changes.rewrites.items() if new.keeps is not None})

    def fork(self) -> "VisibleContext":
        return VisibleContext(
            self.lasting, dict(self.edited), dict(self.reread), self.summary, self.dropped
        )

    def has_dropped(self, depth: Depth) -> bool:
        return any(depth in span for span in self.dropped)

    def forget_before(self, depth: Depth, depths: list[Depth]) -> None:
        self.edited = {at: kept for at, kept in self.edited.items() if depths[at] >= depth}
        self.reread = {at: where for at, where in self.reread.items() if where >= depth}


class UseIndex:
    """This arranges the text that replies used, to find quickly what a scenario hid from them."""

    def __init__(self, trace: Trace, tree: Tree) -> None:
        self._pieces, self._tree, self._steps = trace.pieces or [], tree, trace.steps
        # By reply, its uses under the newest message that held each; newest first.
        self.by_reply: dict[Position, list[tuple[Position, list[Use]]]] = {}
        for reply, step in enumerate(trace.steps):
            if step.uses:
                groups: dict[Position, list[Use]] = {}
                for use in step.uses:
                    groups.setdefault(next(self.holders(use, reply), -1), []).append(use)
                groups.pop(-1, None)
                self.by_reply[reply] = sorted(groups.items(), reverse=True)

    def holders(self, use: Use, reply: Position) -> Iterator[Position]:
        """List the messages on the reply's branch that held a piece, newest first."""
        holders = self._pieces[use.piece].holders
        for index in reversed(range(bisect_left(holders, reply))):
            if self._tree.is_ancestor(holders[index], reply):
                yield holders[index]

    def rereads(
        self, reply: Position, kept: Depth, view: VisibleContext, charge: Charge
    ) -> list[Reread]:
        """Fetch the newest message that held each lost piece, and note that in the view."""
        found, depths = [], self._tree.depths
        for newest, uses in self.by_reply.get(reply, ()):
            if newest in view.reread or (
                depths[newest] >= kept and newest not in view.lasting and newest not in view.edited
            ):
                continue
            lost = [
                use
                for use in uses
                if not (charge.edits_only and use.edit is None)
                and not self.is_shown(use, reply, kept, view)
            ]
            if lost:
                found.append(self.reread(reply, newest, lost, kept, view, charge))
        for use in self._steps[reply].prompt_uses if view.dropped else ():
            if not (charge.edits_only and use.edit is None):
                message = self._dropped_holder(use, reply, kept, view)
                if message is not None:
                    found.append(self.reread(reply, message, [use], kept, view, charge))
        return found

    def reread(
        self,
        reply: Position,
        message: Position,
        uses: list[Use],
        kept: Depth,
        view: VisibleContext,
        charge: Charge,
    ) -> Reread:
        """Fetch the message again before this reply, and note that in the view."""
        view.reread[message] = self._tree.depths[reply] - 1
        tokens = charge.times * (self._steps[message].size.tokens + CALL_TOKENS)
        return Reread(reply, message, tokens, uses, kept)

    def _dropped_holder(
        self, use: Use, reply: Position, kept: Depth, view: VisibleContext
    ) -> Position | None:
        """Return the newest message that held the user's words, if no summary could keep them."""
        tree, prompts = self._tree, self._pieces[use.piece].prompts
        prompts = tuple(at for at in prompts if at < reply and tree.is_ancestor(at, reply))
        if any(at in view.reread or not view.has_dropped(tree.depths[at]) for at in prompts):
            return None
        if self.is_shown(use, reply, kept, view):
            return None
        holders = list(self.holders(use, reply))
        repeated = (at for at in holders if use.edit is None and self._steps[at].kind == REPLY)
        if not all(view.has_dropped(tree.depths[at]) for at in repeated):
            return None  # the model had written them itself, and a summary saw that
        return max((*prompts, *holders), default=None)

    def hidden_uses(self, changes: Changes) -> Iterator[tuple[Position, Use, Position]]:
        """Find the uses that rewrites alone hide, each as a reply, a use and a message."""
        view, depths = VisibleContext.under(changes), self._tree.depths
        kept: list[Depth] = []  # in the recorded context
        for position, step in enumerate(self._steps):
            start = kept[step.parent] if step.parent >= 0 else 0
            kept.append(depths[step.kept_from(position)] if step.kind in NEW_CONTEXTS else start)
            for newest, uses in self.by_reply.get(position, ()):
                for use in uses if newest in view.lasting else ():
                    if not self.is_shown(use, position, start, view):
                        yield position, use, newest

    def is_shown(self, use: Use, reply: Position, kept: Depth, view: VisibleContext) -> bool:
        piece, depths = use.piece, self._tree.depths
        for holder in self.holders(use, reply):
            if depths[holder] < kept:
                break
            keeps = view.edited.get(holder, view.lasting.get(holder))
            if keeps is None or piece in keeps:
                return True
        holders = self._pieces[piece].holders
        return piece in view.summary or not view.reread.keys().isdisjoint(holders)
