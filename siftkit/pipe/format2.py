"""Format 2: the records under the `siftkit` keys of a staged session.

Once released they never change. They meet the live classes field by field, by name; when one of
those changes, the format that follows gets a step from this one.
"""

import re
from typing import Annotated, Any

from blake3 import blake3
from msgspec import Meta, Struct, field

from siftkit.session.entries import mapping
from siftkit.session.jsontext import Json, dumps

_MOST = 10**14
_KIND_OF_ROLE = {"user": "user", "assistant": "reply", "toolResult": "result"}

Count = Annotated[int, Meta(ge=0, le=_MOST)]
Difference = Annotated[int, Meta(ge=-_MOST, le=_MOST)]
Index = Annotated[int, Meta(ge=-2, le=_MOST)]  # below 0 it stands for none
Amount = Annotated[float, Meta(ge=0, le=_MOST)]
Change = Annotated[float, Meta(ge=-_MOST, le=_MOST)]
Factor = Annotated[float, Meta(ge=0, le=10**4)]
Rate = Annotated[float, Meta(ge=0, le=10**24)]
Time = Annotated[float, Meta(ge=0, le=253_402_000_000)]


class _Record(Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class Cost(Struct, frozen=True, rename="camel"):
    input: Amount = 0.0
    output: Amount = 0.0
    cache_read: Amount = 0.0
    cache_write: Amount = 0.0
    total: Amount | None = None


class Usage(_Record, frozen=True, rename="camel"):
    input: Count
    output: Count
    cache_read: Count
    cache_write: Count
    cost: Cost = Cost()
    cache_write_1h: Count = field(default=0, name="cacheWrite1h")
    total_tokens: Count | None = None


class Size(Struct, frozen=True, gc=False):
    tokens: Amount = 0.0
    chars: Count = 0
    in_summary: Amount = 0.0


class Edit(_Record, frozen=True):
    target: Count
    size: Size
    keeps: frozenset[Count] | None = frozenset()


class Part(_Record, frozen=True):
    tokens: Amount
    chars: Count


class Piece(_Record, frozen=True, array_like=True):
    holders: tuple[Count, ...]
    reply: Count = 0
    start: Count = 0
    length: Count = 0


class Use(_Record, frozen=True, array_like=True):
    piece: Count
    edit: Count | None = None


class Subagent(_Record, frozen=True):
    usage: Usage
    link: str = ""


class Step(_Record, frozen=True):
    kind: str
    line: Count
    parent: Index = -1
    time: Time = 0.0
    model: str = ""
    tool: str = ""
    stop: str = ""
    usage: Usage | None = None
    identity: str = ""
    stamp: str = ""
    is_copy: bool = False
    size: Size = Size()
    measured: bool = False
    json_chars: Count | None = None
    edits: tuple[Edit, ...] = ()
    parts: dict[str, Part | None] | None = None
    thinking_level: str = ""
    overhead: Change | None = None
    rescale: Factor = 1.0
    recount: Factor = 1.0
    unexplained: Change = 0.0
    reach: Index = -1
    overreach: Change = 0.0
    thinking_share: Amount = 0.0
    call_share: Amount = 0.0
    too_long: bool = False
    uses: tuple[Use, ...] = ()
    first_kept: Index = -1
    summary: Amount = 0.0
    from_hook: bool = False
    tokens_before: Count = 0
    predicted_prompt: Change | None = None
    subagents: tuple[Subagent, ...] = ()
    outside_pi_total: bool = False


class Tier(_Record, frozen=True):
    input: Rate
    output: Rate
    cache_read: Rate
    cache_write: Rate
    above: Difference = 0


class Counter(_Record, frozen=True):
    weights: Annotated[tuple[Change, ...], Meta(min_length=8, max_length=8)]
    ratio: Annotated[float, Meta(gt=0, le=_MOST)]
    per_message: Amount
    reply_ratio: Amount
    per_call: Amount


class Model(_Record, frozen=True):
    tiers: tuple[Tier, ...] = ()
    assumed_rates: tuple[str, ...] = ()
    window: Annotated[int, Meta(gt=0, le=_MOST)] | None = None
    is_listed: bool = False
    asked_for: str = ""
    route: str = ""
    long_cache: bool = False
    counter: Counter | None = None


class Problem(_Record, frozen=True):
    line: Count
    message: str
    damage: bool = True


class Trace(_Record, frozen=True):
    leaf: Index
    models: dict[str, Model]
    steps: list[Step] = []  # stored with their entries
    started: Time = 0.0
    problems: list[Problem] = []
    tokenizer: str | None = None
    thinking_level: str = "off"
    is_fork: bool = False
    is_relative: bool = False
    pieces: list[Piece] | None = None
    lacks_uses: bool = False
    is_redacted: bool = False
    link: str = ""


class Rewrite(_Record, frozen=True):
    size: Size
    keeps: frozenset[Count] | None = frozenset()


class Summary(_Record, frozen=True):
    first_kept: Count
    tokens: Amount | None = None
    keeps: frozenset[Count] = frozenset()


class Changes(_Record, frozen=True):
    rewrites: dict[int, Rewrite] = {}
    edits: dict[int, tuple[Edit, ...]] = {}
    head: dict[int, Change] = {}
    prompt_chars: dict[int, Difference] = {}
    cache_neutral: frozenset[Count] = frozenset()
    cache_resets: frozenset[Count] = frozenset()
    summaries: dict[int, Summary | None] = {}


class Remark(_Record, frozen=True):
    label: str
    kind: str = ""
    counts: dict[str, Change] = {}


class Notes(_Record, frozen=True):
    changes: Changes = Changes()
    remarks: dict[int, Remark] = {}


class Carried(_Record, frozen=True):
    ran_as: str
    ran_in: Count


class Header(_Record, frozen=True):
    format: int
    file: str
    stages: list[str]
    settings: dict[str, Any]
    trace: Trace
    notes: dict[str, Notes] = {}
    carried: list[Carried] = []


def checksum(header: Json, steps: list[Any]) -> str:
    """Of the stored JSON, whatever the order of its keys and however it writes a whole number."""
    data = dumps([{key: header[key] for key in header if key != "checksum"}, steps], sort_keys=True)
    whole = re.sub(rb"\.0(?=[,\]}])", b"", data)
    return blake3(re.sub(rb"-0(?=[,\]}])", b"0", whole)).hexdigest(16)


def is_intact(header: Json, steps: list[Any]) -> bool:
    return bool(checksum(header, steps) == header["checksum"])


def folded(step: Json, entry: Json, position: int) -> Json:
    """A redacted session's record leaves out what its entry says, and has null to unsay it.

    Its size is a list, since there is one in every entry.
    """
    said = _said_by(entry, position)
    rest = {name: step.get(name) for name in step | said if step.get(name) != said.get(name)}
    if size := rest.get("size"):
        rest["size"] = [size[name] for name in Size.__struct_fields__]
    return rest


def unfolded(step: Json, entry: Json, position: int) -> Json:
    every = _said_by(entry, position) | step
    if isinstance(size := every.get("size"), list):
        every["size"] = dict(zip(Size.__struct_fields__, size, strict=False))
    return {name: value for name, value in every.items() if value is not None}


def _said_by(entry: Json, position: int) -> Json:
    holder = mapping(entry.get("message", entry))
    kind = _KIND_OF_ROLE.get(str(holder.get("role")))
    said = {
        "kind": kind,
        "measured": kind and True,
        "line": position + 2,
        "parent": position - 1 if position else None,
        "usage": holder.get("usage"),
        "tool": holder.get("toolName"),
        "stop": holder.get("stopReason"),
    }
    if "model" in holder:
        said["model"] = f"{holder.get('provider')}/{holder['model']}"
    if type(sent := holder.get("timestamp")) is int:
        said |= {"time": sent / 1000, "stamp": str(sent) if "usage" in holder else None}
    return said
