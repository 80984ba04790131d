"""Offering each tool result of a session to sift, and noting in its trace what comes of that."""

from collections.abc import Callable, Iterable

from siftkit.ledger import estimates
from siftkit.ledger import trace as kinds
from siftkit.ledger.counter import billed_tokens
from siftkit.ledger.survey import SUMMARY_RESULT_CHARS
from siftkit.ledger.trace import Bulk, Sifted, Trace
from siftkit.session.entries import mapping, message_of, string, text_of, tool_calls
from siftkit.session.jsontext import Json, js_json, js_length
from siftkit.session.model import Session
from siftkit.sift.extension import Outcome, offer
from siftkit.sift.settings import SiftSettings
from siftkit.sift.stash import assumed_folder
from siftkit.stages.evidence import Evidence, find_needs
from siftkit.tokens import local

Offer = tuple[Json, Json, str]  # a result, its call's arguments, the stash folder
Mapper = Callable[[Callable[[Offer], Outcome], list[Offer]], Iterable[Outcome]]

ALREADY_COMPRESSED = "already-compressed"
# Results are independent, so exclusions and the minimum are applied to the numbers afterwards.
# That way one pass serves every setting.
_EVERY_RESULT = SiftSettings(min_length=0)


class Compression:
    """sift's pass over one session. Only this holds the texts; the trace gets numbers."""

    def __init__(
        self, session: Session, trace: Trace, stash_folder: str | None = None, mapper: Mapper = map
    ) -> None:
        folder = stash_folder or assumed_folder(session.header["id"])
        offers = _offers(session, trace, folder)
        self.outcomes = dict(zip(offers, mapper(_offer, list(offers.values())), strict=True))
        self.originals = {
            at: text_of(message.get("content")) for at, (message, _, _) in offers.items()
        }
        for position, step in enumerate(trace.steps):
            if step.kind == kinds.RESULT:
                outcome = self.outcomes.get(position)
                size = len(self.originals.get(position, "").encode(errors="surrogatepass"))
                step.sifted = Sifted(outcome.label if outcome else ALREADY_COMPRESSED, size)
        self._size_compressed(trace, offers)
        self.evidence: list[Evidence] = find_needs(session, trace, self.outcomes)
        trace.sift_ran = True

    def _size_compressed(self, trace: Trace, offers: dict[int, Offer]) -> None:
        """A compressed result's size is its measured size times the ratio of local counts."""
        changed = {
            at: outcome.text for at, outcome in self.outcomes.items() if outcome.text is not None
        }
        texts = [
            text
            for at, new in changed.items()
            for text in (
                self.originals[at],
                new,
                new[:SUMMARY_RESULT_CHARS],
                js_json(offers[at][1]),
            )
        ]
        features = local.features(texts, trace.tokenizer).reshape(-1, 4, local.FEATURES)
        readers = estimates.readers(trace)
        for (position, text), rows in zip(changed.items(), features, strict=True):
            step, outcome = trace.steps[position], self.outcomes[position]
            counter = estimates.counter_of(trace, readers[position])
            old, new, spoken, call = billed_tokens(counter, rows).tolist()
            bulk = estimates.message_bulk(counter, new, spoken, js_length(text))
            tokens = step.bulk.tokens * bulk.tokens / (old + counter.per_message)
            assert step.sifted
            step.sifted.bulk = Bulk(round(tokens, 2), bulk.chars, bulk.spoken)
            step.sifted.kind, step.sifted.claimed = outcome.kind or "", outcome.tokens_saved
            step.sifted.dead_markers = outcome.dead_markers
            step.sifted.leaked_placeholders = outcome.leaked_placeholders
            step.sifted.call_tokens = round(call + counter.per_call)


def _offer(item: Offer) -> Outcome:
    message, arguments, folder = item
    return offer(message, arguments, _EVERY_RESULT, folder)


def _offers(session: Session, trace: Trace, folder: str) -> dict[int, Offer]:
    offers = {}
    arguments: dict[str, Json] = {}
    for position, (entry, step) in enumerate(zip(session.entries, trace.steps, strict=True)):
        message = message_of(entry)
        if step.kind == kinds.REPLY:
            for call in tool_calls(message):
                arguments[string(call.get("id"))] = mapping(call.get("arguments"))
        elif step.kind == kinds.RESULT and step.original is None:
            offers[position] = message, arguments.get(string(message.get("toolCallId")), {}), folder
    return offers
