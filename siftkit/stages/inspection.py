"""A stage's look at a session's text, and the turning of new text into numbers."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

from msgspec import Struct

from siftkit.agents.pi.writer import pi_message, system_message, with_text
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import Changes, Rewrite
from siftkit.engine.ledger.counter import billed_tokens, counter_of, message_size, readers
from siftkit.engine.ledger.trace import PieceId, Position, Size, Trace
from siftkit.measure.counts import SUMMARY_RESULT_CHARS
from siftkit.measure.phrases import hidden_share
from siftkit.measure.quotes import encoded
from siftkit.measure.uses import piece_texts, sent_text
from siftkit.session.content import Content, CountableText, Text
from siftkit.session.entry import Entry
from siftkit.session.json_fields import mapping
from siftkit.session.jsontext import Json
from siftkit.session.model import Session
from siftkit.tokens import local

# Like `map`, but it may spread the items over processes, so they and the function must pickle.
Mapper = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]
_AT_ONCE = 500  # results that are measured together, each in several copies


class ToolResult(Struct, frozen=True):
    """This is one tool result, with the arguments of the call that it answers."""

    position: Position
    entry: Entry
    arguments: Json

    @property
    def text(self) -> str:
        return self.entry.content.text

    @property
    def message(self) -> Json:
        """Give the result as a Pi extension would get it."""
        return pi_message(self.entry)


class Inspection:
    """A stage sees the session as the stages before it left that. Their changes are `so_far`."""

    def __init__(
        self, session: Session, trace: Trace, so_far: Changes | None = None, mapper: Mapper = map
    ) -> None:
        self.session, self.trace, self.map = session, trace, mapper
        self.so_far = so_far or Changes()
        self.texts: dict[Position, str] = {}  # what `shorten` was given
        self.edited_texts: dict[Position, str] = {}  # what a message's first edit leaves
        self.added: dict[Position, list[Json]] = {}  # entries of the stage's own, after that one
        self.details: dict[Position, Json] = {}  # new `details` to write with those

    def results(self) -> list[ToolResult]:
        """List the tool results of every branch, in file order."""
        found = []
        arguments: dict[str, Json] = {}
        for position, entry in enumerate(self.session.entries):
            if entry.kind == kinds.REPLY:
                arguments |= {call.id: mapping(call.arguments) for call in entry.content.calls}
            elif entry.kind == kinds.RESULT:
                found.append(ToolResult(position, entry, arguments.get(entry.call_id, {})))
        return found

    def content(self, position: Position) -> Content:
        return self.session.entries[position].content

    def system_messages(self) -> Iterable[tuple[Position, Json]]:
        """Yield the system messages that the pipe will write, with those that compactions hold."""
        for position, entry in enumerate(self.session.entries):
            if message := system_message(entry):
                yield position, message

    def shorten(
        self, texts: Mapping[Position, str], lossless: Collection[Position] = ()
    ) -> Changes:
        """Give these results this text from the start. Their images stay."""
        self.texts |= texts
        return Changes(rewrites=self.measure(texts, lossless))

    def measure(
        self, texts: Mapping[Position, str], lossless: Collection[Position] = ()
    ) -> dict[Position, Rewrite]:
        """Work out what these results would be with this text."""
        rewrites, waiting = dict[Position, Rewrite](), iter(texts)
        while some := {at: self._with_text(at, texts[at]) for at in islice(waiting, _AT_ONCE)}:
            rewrites |= self.measure_contents(some, lossless)
        return rewrites

    def measure_contents(
        self, contents: Mapping[Position, Content], lossless: Collection[Position] = ()
    ) -> dict[Position, Rewrite]:
        """Work out the size that these messages would have with this content, and what it hides."""
        steps, texts, pairs = self.trace.steps, list[str](), []
        for position, content in contents.items():
            old, new = CountableText(self.content(position)), CountableText(content)
            written = "\n".join(new.texts + new.calls)
            most = SUMMARY_RESULT_CHARS if steps[position].kind == kinds.RESULT else None
            texts += ("\n".join(old.texts + old.calls), written, written[:most])
            pairs.append((old, new))
        features = local.features(texts, self.trace.tokenizer).reshape(-1, 3, local.FEATURES)
        rewrites = {}
        for position, (old, new), rows in zip(contents, pairs, features, strict=True):
            size, step = self._size(position, old, new, rows), steps[position]
            if position in lossless:
                rewrites[position] = Rewrite(size, None)
                continue
            text = sent_text(contents[position], step)
            keeps, hidden = self._pieces_in(text, self._held.get(position, ())), None
            if step.kind == kinds.RESULT:
                was, now = "\n".join(old.texts), "\n".join(new.texts)
                hidden = hidden_share(was, now, old.images, new.images)
            rewrites[position] = Rewrite(size, keeps, hidden)
        return rewrites

    def _size(
        self, position: Position, old: CountableText, new: CountableText, counts: local.Floats
    ) -> Size:
        """Scale the measured size by the ratio of the local counts of the new and the old text."""
        counter = counter_of(self.trace, self._readers[position])
        was, now, in_summary = billed_tokens(counter, counts).tolist()
        size = message_size(counter, now, in_summary, new.chars, new.images)
        ratio = size.tokens / (message_size(counter, was, 0, 0, old.images).tokens or 1)
        ratio += self.trace.steps[position].thinking_share * (_thinking_left(old, new) - ratio)
        return Size(round(self.size_of(position).tokens * ratio, 2), size.chars, size.in_summary)

    def size_of(self, position: Position) -> Size:
        return (self.so_far.rewrites.get(position) or self.trace.steps[position]).size

    def size_of_new(self, content: Content, beside: Position) -> Size:
        """Work out the size of a message that the recording lacks."""
        new = CountableText(content)
        tokens = self.tokens_of("\n".join(new.texts + new.calls), beside)
        counter = counter_of(self.trace, self._readers[beside])
        return message_size(counter, tokens, tokens, new.chars, new.images)

    def tokens_of(self, text: str, position: Position) -> float:
        """Count new text as the model that reads this step counts."""
        features = local.features([text], self.trace.tokenizer)
        return float(billed_tokens(counter_of(self.trace, self._readers[position]), features)[0])

    def pieces_in(self, text: str) -> frozenset[PieceId]:
        return self._pieces_in(encoded(text), range(len(self.piece_texts)))

    def _pieces_in(self, data: bytes, among: Iterable[PieceId]) -> frozenset[PieceId]:
        return frozenset(piece for piece in among if self.piece_texts[piece] in data)

    def write_results(self, positions: Iterable[Position]) -> None:
        """Give those of these results that were shortened their new text, in new entries."""
        entries = self.session.entries
        for position in self.texts.keys() & positions:
            text, details = self.texts[position], self.details.get(position)
            entries[position] = with_text(entries[position], text, details)

    def _with_text(self, position: Position, text: str) -> Content:
        return Content([Text(text), *self.content(position).images])

    @cached_property
    def piece_texts(self) -> list[bytes]:
        return piece_texts(self.session, self.trace)

    @cached_property
    def _readers(self) -> list[str]:
        return readers(self.trace)

    @cached_property
    def _held(self) -> dict[Position, list[PieceId]]:
        held: dict[Position, list[PieceId]] = {}
        for number, piece in enumerate(self.trace.pieces or ()):
            for holder in piece.holders:
                held.setdefault(holder, []).append(number)
        return held


def _thinking_left(old: CountableText, new: CountableText) -> float:
    """Only the bill shows the size of thinking, whose text may be empty."""
    chars = sum(map(len, old.thinking))
    left = (
        sum(map(len, new.thinking)) / chars
        if chars
        else len(new.thinking) / len(old.thinking or " ")
    )
    return min(left, 1.0)
