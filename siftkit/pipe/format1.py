"""Format 1, as 0.1.0 wrote it, and the step from there to format 2.

These classes exist because its checksum is of their MessagePack encoding, so no name, order or
default may change. Later formats hash the JSON itself and need no classes of their own.
"""

from typing import Any

import msgspec
from blake3 import blake3
from msgspec import Struct, to_builtins

from siftkit.session.jsontext import Json

# A step's fields that later formats hold in another form, or in the notes.
_MOVED = {
    "bulk",
    "dp_chars",
    "needs",
    "only_retrieves",
    "wants_docs",
    "sifted",
    "original",
    "has_marker",
}


class _Record(Struct, frozen=True, omit_defaults=True):
    pass


class _Cost(Struct, rename="camel"):
    input: float = 0.0
    output: float = 0.0
    cache_read: float = 0.0
    cache_write: float = 0.0
    total: float | None = None


class _Usage(Struct, rename="camel", omit_defaults=True):
    input: int
    output: int
    cache_read: int
    cache_write: int
    cache_write_1h: int = 0
    total_tokens: int | None = None
    cost: _Cost = msgspec.field(default_factory=_Cost)


class _Problem(Struct):
    line: int
    message: str
    damage: bool = True


class _Bulk(_Record, frozen=True):
    tokens: float = 0.0
    chars: int = 0
    spoken: float = 0.0


class _Edit(_Record, frozen=True):
    target: int
    bulk: _Bulk


class _Part(_Record, frozen=True):
    tokens: float
    chars: int


class _Sifted(_Record, frozen=True):
    label: str
    bytes: int = 0
    bulk: _Bulk | None = None
    kind: str = ""
    claimed: int = 0
    dead_markers: int = 0
    leaked_placeholders: int = 0
    call_tokens: int = 0


class _Need(_Record, frozen=True):
    results: tuple[int, ...]
    edit: int | None = None


class _Step(_Record, frozen=True):
    kind: str
    line: int
    parent: int = -1
    time: float = 0.0
    model: str = ""
    tool: str = ""
    stop: str = ""
    usage: _Usage | None = None
    identity: str = ""
    stamp: str = ""
    bulk: _Bulk = _Bulk()
    measured: bool = False
    dp_chars: int | None = None
    edits: tuple[_Edit, ...] = ()
    parts: dict[str, _Part | None] | None = None
    overhead: float | None = None
    rescale: float = 1.0
    recount: float = 1.0
    unexplained: float = 0.0
    reach: int = -1
    overreach: float = 0.0
    thinking_share: float = 0.0
    call_share: float = 0.0
    only_retrieves: bool = False
    too_long: bool = False
    needs: tuple[_Need, ...] = ()
    first_kept: int = -1
    summary: float = 0.0
    from_hook: bool = False
    predicted_prompt: float | None = None
    wants_docs: bool = False
    sifted: _Sifted | None = None
    original: _Bulk | None = None
    has_marker: bool = False


class _Tier(_Record, frozen=True):
    input: float
    output: float
    cache_read: float
    cache_write: float
    above: int = 0


class _Counter(_Record, frozen=True):
    weights: tuple[float, ...]
    ratio: float
    per_message: float
    reply_ratio: float
    per_call: float


class _Model(_Record, frozen=True):
    tiers: tuple[_Tier, ...] = ()
    assumed_rates: tuple[str, ...] = ()
    window: int | None = None
    cache_seconds: int = 300
    counter: _Counter | None = None


class _Trace(Struct, omit_defaults=True):
    steps: list[_Step]
    leaf: int
    models: dict[str, _Model]
    started: float = 0.0
    problems: list[_Problem] = []
    tokenizer: str | None = None
    sift_ran: bool = False


def is_intact(header: Json, steps: list[Any]) -> bool:
    """Say whether the records still have the checksum that format 1 gave them."""
    trace = msgspec.convert(header["trace"] | {"steps": steps}, _Trace)
    # Through JSON and back, as it was written: that decides which values count as defaults.
    typed = msgspec.json.decode(msgspec.json.encode(trace), type=_Trace)
    digest = blake3(msgspec.msgpack.encode(typed, order="deterministic")).hexdigest(16)
    return bool(digest == header["checksum"])


def upgrade(header: Json, raw_steps: list[Any]) -> tuple[Json, list[Json]]:
    """Its models get no cache rule, so its figures before loss stay those of its own usage."""
    old = msgspec.convert(header["trace"] | {"steps": raw_steps}, _Trace)
    needed = list(dict.fromkeys(need.results for step in old.steps for need in step.needs))
    pieces = {results: number for number, results in enumerate(needed)}
    steps = [
        {name: value for name, value in to_builtins(step).items() if name not in _MOVED}
        | {
            "size": _size(step.bulk),
            "json_chars": step.dp_chars,
            "edits": [{"target": each.target, "size": _size(each.bulk)} for each in step.edits],
            "uses": [[pieces[need.results], need.edit] for need in step.needs],
        }
        for step in old.steps
    ]
    models = {
        name: to_builtins(model) | {"long_cache": model.cache_seconds > 300, "is_listed": True}
        for name, model in old.models.items()
    }
    trace = to_builtins(msgspec.structs.replace(old, steps=[])) | {"models": models}
    wants_docs = {
        at: {"label": "wants-docs"} for at, step in enumerate(old.steps) if step.wants_docs
    }
    notes: Json = {"docs": {"remarks": wants_docs}, "mask": {}}
    if old.sift_ran:  # otherwise the text is whole, and the uses can be found in it
        trace |= {"pieces": [[results] for results in needed], "lacks_uses": True}
        notes["sift"] = _sift_notes(old.steps)
    return header | {"trace": trace, "notes": notes}, steps


def _size(bulk: _Bulk) -> Json:
    return {"tokens": bulk.tokens, "chars": bulk.chars, "in_summary": bulk.spoken}


def _sift_notes(steps: list[_Step]) -> Json:
    rewrites, remarks = {}, {}
    for position, step in enumerate(steps):
        if step.only_retrieves:
            remarks[position] = Json(label="only-retrieves")
        elif sifted := step.sifted:
            counts: Json = {
                "bytes": sifted.bytes,
                "claimed_tokens": sifted.claimed,
                "dead_markers": sifted.dead_markers,
                "leaked_placeholders": sifted.leaked_placeholders,
            }
            if step.has_marker:
                counts["has_marker"] = 1
            if was := step.original:
                counts |= {"original_tokens": was.tokens, "original_chars": was.chars}
            remarks[position] = {"label": sifted.label, "kind": sifted.kind, "counts": counts}
            if sifted.bulk:
                keeps: list[int] | None = [] if sifted.label == "lossy" else None
                rewrites[position] = {"size": _size(sifted.bulk), "keeps": keeps}
    return {"changes": {"rewrites": rewrites}, "remarks": remarks}
