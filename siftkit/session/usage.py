"""The tokens and dollars of one request. Stored traces use these names of fields."""

from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct

from siftkit.session.containers import decode_whole

Count = Annotated[int, Meta(ge=0, le=10**12)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]

_BUCKETS = ("input", "output", "cacheRead", "cacheWrite")
_FIELDS = ("input", "output", "cache_read", "cache_write")


class Cost(Struct, rename="camel", gc=False):
    """A cost is what the transcript says that a request was billed, in dollars."""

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
    """A usage counts a request's tokens. `input` leaves out the cached ones."""

    input: Count
    output: Count
    cache_read: Count
    cache_write: Count
    cache_write_1h: Count = msgspec.field(default=0, name="cacheWrite1h")
    total_tokens: Count | None = None
    cost: Cost = msgspec.field(default_factory=Cost)
    # What siftkit has found out about a usage that is not simply one request's:
    last_prompt: Count = 0  # of the last request, where several are summed
    last_output: Count = 0
    repeated_input: Count = 0  # tokens of `input` that are counted as cached too
    price_factor: float = 1.0  # times the list price, as for priority or fast service
    is_partial: bool = False  # it was recorded before the reply ended, so `output` may be too low

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @property
    def tokens(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output

    @property
    def request(self) -> "Usage":
        """Give the one request whose prompt was the context. Usually that is all of this usage."""
        if not (self.last_prompt or self.repeated_input):
            return self
        plain, output = max(self.input - self.repeated_input, 0), self.output
        read, write, long = self.cache_read, self.cache_write, self.cache_write_1h
        if 0 < self.last_prompt < self.prompt:  # nothing says how it differed from the others
            share, output = self.last_prompt / self.prompt, min(self.last_output, output)
            plain, write, long = int(share * plain), int(share * write), int(share * long)
            read = self.last_prompt - plain - write
        return self._part(Usage(plain, output, read, write, long))

    def _part(self, part: "Usage") -> "Usage":
        """Give some of these tokens their share of the cost."""
        costs = [
            getattr(self.cost, name) * getattr(part, name) / (getattr(self, name) or 1)
            for name in _FIELDS
        ]
        whole = sum(getattr(self.cost, name) for name in _FIELDS)
        share = sum(costs) / whole if whole else part.tokens / (self.tokens or 1)
        costs.append(self.cost.billed * share)
        part.cost = Cost(*costs)
        return part


def total_usage(added: Iterable[Usage], less: Iterable[Usage] = ()) -> Usage:
    """Add up usages and take others away. No figure falls below zero."""
    sums = [0.0] * 10
    for sign, usages in ((1, added), (-1, less)):
        for usage in usages:
            tokens = [getattr(usage, name) for name in (*_FIELDS, "cache_write_1h")]
            costs = [getattr(usage.cost, name) for name in (*_FIELDS, "billed")]
            sums = [total + sign * own for total, own in zip(sums, tokens + costs, strict=True)]
    plain, output, read, write, long = (max(int(count), 0) for count in sums[:5])
    cost = Cost(*(max(round(amount, 12), 0.0) for amount in sums[5:]))
    return Usage(plain, output, read, write, long, cost=cost)


_DECODER = msgspec.json.Decoder(Usage)


def decode_usage(text: Raw, line: int) -> tuple[Usage | None, str | None]:
    """Do what `parse_usage` does, for a usage that is still JSON text."""
    try:
        return _DECODER.decode(text), None
    except msgspec.DecodeError:
        return parse_usage(decode_whole(b'{"usage":%b}' % (bytes(text) or b"null"), line)["usage"])


def parse_usage(raw: object) -> tuple[Usage | None, str | None]:
    """Return the usage and what was wrong with it. A bad figure counts as 0."""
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
