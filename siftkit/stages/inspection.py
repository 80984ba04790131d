"""A stage's look at a session's text, and the turning of new text into numbers."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

from msgspec import Struct

from siftkit.ledger import trace as kinds
from siftkit.ledger.changes import Changes, Rewrite
from siftkit.ledger.counter import billed_tokens, counter_of, message_size, readers
from siftkit.ledger.trace import PieceId, Position, Size, Trace
from siftkit.measure.counts import SUMMARY_RESULT_CHARS
from siftkit.measure.quotes import encoded
from siftkit.measure.uses import piece_texts
from siftkit.session.entries import blocks, mapping, message_of, string, text_of, tool_calls
from siftkit.session.jsontext import Json, js_length
from siftkit.session.model import Session
from siftkit.tokens import local
from siftkit.tokens.pi import IMAGE_CHARS

# Like `map`, but it may spread the items over processes, so they and the function must pickle.
Mapper = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]


class ToolResult(Struct, frozen=True):
    position: Position
    message: Json
    arguments: Json  # of its call

    @property
    def text(self) -> str:
        return text_of(self.message.get("content"))


class Inspection:
    """The session as the stages before left it, whose changes are `so_far`."""

    def __init__(
        self, session: Session, trace: Trace, so_far: Changes | None = None, mapper: Mapper = map
    ) -> None:
        self.session, self.trace, self.map = session, trace, mapper
        self.so_far = so_far or Changes()
        self.texts: dict[Position, str] = {}  # what `shorten` was given
        self.details: dict[Position, Json] = {}  # new `details` to write with those

    def results(self) -> list[ToolResult]:
        found = []
        arguments: dict[str, Json] = {}
        for position, step in enumerate(self.trace.steps):
            if step.kind == kinds.REPLY:
                for call in tool_calls(self.message(position)):
                    arguments[string(call.get("id"))] = mapping(call.get("arguments"))
            elif step.kind == kinds.RESULT:
                message = self.message(position)
                call_id = string(message.get("toolCallId"))
                found.append(ToolResult(position, message, arguments.get(call_id, {})))
        return found

    def message(self, position: Position) -> Json:
        return message_of(self.session.entries[position])

    def system_messages(self) -> Iterable[tuple[Position, Json]]:
        """With those that compactions hold."""
        for position, (entry, step) in enumerate(
            zip(self.session.entries, self.trace.steps, strict=True)
        ):
            if step.kind == kinds.SYSTEM:
                yield position, message_of(entry)
            elif step.kind == kinds.COMPACTION and (folded := mapping(entry.get("systemMessage"))):
                yield position, folded

    def shorten(
        self, texts: Mapping[Position, str], lossless: Collection[Position] = ()
    ) -> Changes:
        """These results have this text from the start. Their images stay."""
        self.texts |= texts
        return Changes(rewrites=self.measure(texts, lossless))

    def measure(
        self, texts: Mapping[Position, str], lossless: Collection[Position] = ()
    ) -> dict[Position, Rewrite]:
        """A new size is the measured size times the ratio of local counts."""
        triples = [
            text
            for at, new in texts.items()
            for text in (text_of(self.message(at).get("content")), new, new[:SUMMARY_RESULT_CHARS])
        ]
        features = local.features(triples, self.trace.tokenizer).reshape(-1, 3, local.FEATURES)
        rewrites = {}
        for (position, text), rows in zip(texts.items(), features, strict=True):
            counter = counter_of(self.trace, self._readers[position])
            images = len(self._images(position))
            old, new, in_summary = billed_tokens(counter, rows).tolist()
            size = message_size(counter, new, in_summary, js_length(text), images)
            earlier = self.so_far.rewrites.get(position) or self.trace.steps[position]
            ratio = size.tokens / (message_size(counter, old, 0, 0, images).tokens or 1)
            rewrites[position] = Rewrite(
                Size(
                    round(earlier.size.tokens * ratio, 2),
                    size.chars + IMAGE_CHARS * images,
                    size.in_summary,
                ),
                None
                if position in lossless
                else self.pieces_in(text, self._held.get(position, ())),
            )
        return rewrites

    def tokens_of(self, text: str, position: Position) -> float:
        """Of new text, as the model that reads this step counts."""
        features = local.features([text], self.trace.tokenizer)
        return float(billed_tokens(counter_of(self.trace, self._readers[position]), features)[0])

    def pieces_in(self, text: str, among: Iterable[PieceId] | None = None) -> frozenset[PieceId]:
        data, pieces = encoded(text), self.piece_texts
        wanted = range(len(pieces)) if among is None else among
        return frozenset(piece for piece in wanted if pieces[piece] in data)

    def write_results(self, positions: Iterable[Position]) -> None:
        """Those that `shorten` was given get their new text, in entries of their own."""
        entries = self.session.entries
        for position in self.texts.keys() & positions:
            content = [{"type": "text", "text": self.texts[position]}, *self._images(position)]
            details = {"details": self.details[position]} if position in self.details else {}
            message = self.message(position) | {"content": content} | details
            entries[position] = entries[position] | {"message": message}

    def _images(self, position: Position) -> list[Json]:
        content = blocks(self.message(position).get("content"))
        return [block for block in content if block.get("type") == "image"]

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
