"""The usage that Pi records for one request."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, le=10**12)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]

_BUCKETS = ("input", "output", "cacheRead", "cacheWrite")


class Cost(Struct, rename="camel", gc=False):
    input: Dollars = 0.0
    output: Dollars = 0.0
    cache_read: Dollars = 0.0
    cache_write: Dollars = 0.0
    total: Dollars | None = None

    @property
    def billed(self) -> float:
        if self.total is not None:
            return self.total
        return self.input + self.output + self.cache_read + self.cache_write


class Usage(Struct, rename="camel", omit_defaults=True, gc=False):
    input: Count
    output: Count
    cache_read: Count
    cache_write: Count
    cache_write_1h: Count = msgspec.field(default=0, name="cacheWrite1h")
    total_tokens: Count | None = None
    cost: Cost = msgspec.field(default_factory=Cost)

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @property
    def tokens(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output


def parse_usage(raw: object) -> tuple[Usage | None, str | None]:
    """The usage, and what was wrong with it. A bad figure counts as 0; the others are kept."""
    try:
        return msgspec.convert(raw, Usage), None
    except (msgspec.ValidationError, UnicodeError):
        pass
    if not isinstance(raw, dict):
        return None, "usage is missing; the request counts as 0 tokens"
    counts, bad = _salvage(raw, (*_BUCKETS, "cacheWrite1h", "totalTokens"), Count)
    bad += [name for name in _BUCKETS if raw.get(name) is None]
    raw_cost = raw.get("cost")
    costs, bad_costs = _salvage(
        raw_cost if isinstance(raw_cost, dict) else {}, (*_BUCKETS, "total"), Dollars
    )
    bad += [f"cost.{name}" for name in bad_costs]
    usage = msgspec.convert({**dict.fromkeys(_BUCKETS, 0), **counts, "cost": costs}, Usage)
    if not bad:
        return usage, None
    return usage, f"usage has a negative, missing or impossible {', '.join(bad)}; counted as 0"


def _salvage(
    raw: dict[str, Any], names: tuple[str, ...], kind: Any
) -> tuple[dict[str, Any], list[str]]:
    good, bad = {}, []
    for name in names:
        if raw.get(name) is not None:
            try:
                good[name] = msgspec.convert(raw[name], kind, strict=False)
            except (msgspec.ValidationError, UnicodeError):
                bad.append(name)
    return good, bad
