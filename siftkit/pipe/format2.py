"""Format 2: the records under the `siftkit` keys of a staged session.

Once released they never change. They meet the live classes field by field, by name; when one of
those changes, the format that follows gets a step from this one.
"""

import re
from typing import Any

from blake3 import blake3
from msgspec import Struct, field

from siftkit.session.jsontext import Json, dumps


class _Record(Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class Cost(Struct, frozen=True, rename="camel"):
    input: float = 0.0
    output: float = 0.0
    cache_read: float = 0.0
    cache_write: float = 0.0
    total: float | None = None


class Usage(_Record, frozen=True, rename="camel"):
    input: int
    output: int
    cache_read: int
    cache_write: int
    cost: Cost = Cost()
    cache_write_1h: int = field(default=0, name="cacheWrite1h")
    total_tokens: int | None = None


class Size(_Record, frozen=True):
    tokens: float = 0.0
    chars: int = 0
    in_summary: float = 0.0


class Edit(_Record, frozen=True):
    target: int
    size: Size
    keeps: frozenset[int] | None = frozenset()


class Part(_Record, frozen=True):
    tokens: float
    chars: int


class Piece(_Record, frozen=True, array_like=True):
    holders: tuple[int, ...]
    reply: int = 0
    start: int = 0
    length: int = 0


class Use(_Record, frozen=True, array_like=True):
    piece: int
    edit: int | None = None


class Subagent(_Record, frozen=True):
    usage: Usage
    link: str = ""


class Step(_Record, frozen=True):
    kind: str
    line: int
    parent: int = -1
    time: float = 0.0
    model: str = ""
    tool: str = ""
    stop: str = ""
    usage: Usage | None = None
    identity: str = ""
    stamp: str = ""
    is_copy: bool = False
    size: Size = Size()
    measured: bool = False
    json_chars: int | None = None
    edits: tuple[Edit, ...] = ()
    parts: dict[str, Part | None] | None = None
    thinking_level: str = ""
    overhead: float | None = None
    rescale: float = 1.0
    recount: float = 1.0
    unexplained: float = 0.0
    reach: int = -1
    overreach: float = 0.0
    thinking_share: float = 0.0
    call_share: float = 0.0
    too_long: bool = False
    uses: tuple[Use, ...] = ()
    first_kept: int = -1
    summary: float = 0.0
    from_hook: bool = False
    tokens_before: int = 0
    predicted_prompt: float | None = None
    subagents: tuple[Subagent, ...] = ()
    outside_pi_total: bool = False


class Tier(_Record, frozen=True):
    input: float
    output: float
    cache_read: float
    cache_write: float
    above: int = 0


class Counter(_Record, frozen=True):
    weights: tuple[float, ...]
    ratio: float
    per_message: float
    reply_ratio: float
    per_call: float


class Model(_Record, frozen=True):
    tiers: tuple[Tier, ...] = ()
    assumed_rates: tuple[str, ...] = ()
    window: int | None = None
    is_listed: bool = False
    asked_for: str = ""
    route: str = ""
    long_cache: bool = False
    counter: Counter | None = None


class Problem(_Record, frozen=True):
    line: int
    message: str
    damage: bool = True


class Trace(_Record, frozen=True):
    leaf: int
    models: dict[str, Model]
    steps: list[Step] = []  # stored with their entries
    started: float = 0.0
    problems: list[Problem] = []
    tokenizer: str | None = None
    thinking_level: str = "off"
    is_fork: bool = False
    is_relative: bool = False
    pieces: list[Piece] | None = None
    lacks_uses: bool = False


class Rewrite(_Record, frozen=True):
    size: Size
    keeps: frozenset[int] | None = frozenset()


class Summary(_Record, frozen=True):
    first_kept: int
    tokens: float | None = None
    keeps: frozenset[int] = frozenset()


class Changes(_Record, frozen=True):
    rewrites: dict[int, Rewrite] = {}
    edits: dict[int, tuple[Edit, ...]] = {}
    head: dict[int, float] = {}
    prompt_chars: dict[int, int] = {}
    cache_neutral: frozenset[int] = frozenset()
    cache_resets: frozenset[int] = frozenset()
    summaries: dict[int, Summary | None] = {}


class Remark(_Record, frozen=True):
    label: str
    kind: str = ""
    counts: dict[str, float] = {}


class Notes(_Record, frozen=True):
    changes: Changes = Changes()
    remarks: dict[int, Remark] = {}


class Carried(_Record, frozen=True):
    ran_as: str
    ran_in: int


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
    return blake3(re.sub(rb"\.0(?=[,\]}])", b"", data).replace(b":-0,", b":0,")).hexdigest(16)


def is_intact(header: Json, steps: list[Any]) -> bool:
    return bool(checksum(header, steps) == header["checksum"])
