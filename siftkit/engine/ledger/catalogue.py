"""A catalogue gives list prices and context windows: the user's own over the bundled ones."""

import os
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from siftkit.engine.ledger.trace import Tier
from siftkit.session.json_fields import model_name, name_of

BUNDLED = Path(os.path.dirname(__file__), "models.json")
BUNDLED_ON = "2026-12-21"
_CUSTOM_MODEL_WINDOW = 128_000

_Rate = Annotated[float, Meta(ge=0, le=1e9)]


class _Rates(Struct, rename="camel", frozen=True, gc=False):
    input: _Rate = 0.0
    output: _Rate = 0.0
    cache_read: _Rate = 0.0
    cache_write: _Rate = 0.0
    input_tokens_above: int = 0
    tiers: "tuple[_Rates, ...]" = ()


class Listing(Struct, rename="camel", frozen=True, gc=False):
    """Only these fields are ever taken from a catalogue, which may also hold API keys."""

    provider: str
    id: str
    context_window: Annotated[int, Meta(gt=0, le=10**12)] | None = _CUSTOM_MODEL_WINDOW
    cost: _Rates = _Rates()
    is_only_overridden: bool = False  # `modelOverrides` names it, but Pi does not list it

    @property
    def tiers(self) -> tuple[Tier, ...]:
        if not (self.cost.input or self.cost.output):
            return ()
        levels = (self.cost, *sorted(self.cost.tiers, key=lambda tier: tier.input_tokens_above))
        return tuple(
            Tier(
                each.input, each.output, each.cache_read, each.cache_write, each.input_tokens_above
            )
            for each in levels
        )


class Catalogue(Struct, frozen=True):
    own: tuple[Listing, ...] = ()

    def find(self, provider: str, ids: tuple[str, ...]) -> Listing | None:
        """Give the provider's listing or, for a retired model, the usual one elsewhere."""
        same_id = [[*self._own_named(name), *_bundled(name)] for name in ids]
        for listings in same_id:
            for listing in listings:
                if provider in (listing.provider, model_name(listing.provider)):
                    return listing
        maker = provider.partition("-")[0]  # openai-codex is nearer to openai than to a reseller
        for elsewhere in filter(None, same_id):
            listings = [each for each in elsewhere if each.provider == maker] or elsewhere
            # A provider that no catalogue knows may be a local server, with no price at all.
            sells = is_bundled(provider) or is_bundled(maker)
            prices = [each.cost for each in listings if each.tiers and sells] or [_Rates()]
            windows = [each.context_window for each in listings if each.context_window]
            usual_window = Counter(sorted(windows)).most_common(1)[0][0] if windows else None
            return Listing(provider, ids[0], usual_window, Counter(prices).most_common(1)[0][0])
        return None

    def lists(self, listing: Listing) -> bool:
        """Say whether a listing is a catalogue's own, not put together from other providers'."""
        listings = *self.own, *_bundled(listing.id)
        return not listing.is_only_overridden and any(listing is each for each in listings)

    def stated(self, key: str, is_shortened: bool = False) -> list[Listing]:
        """Return the models that Pi itself lists, and that traces call by this provider/id."""
        provider, _, name = key.partition("/")
        latest = {(each.provider, each.id): each for each in (*_bundled(name), *self.own)}
        return [
            each
            for each in latest.values()
            if provider in (each.provider, name_of(each.provider))
            and model_name(each.id) == name
            and not (each.is_only_overridden or (is_shortened and each.id == name))
        ]

    def _own_named(self, name: str) -> list[Listing]:
        """List the latest first. The name may have lost its folders or its account number."""
        exact = [each for each in reversed(self.own) if each.id == name]
        return exact or [each for each in reversed(self.own) if model_name(each.id) == name]


def model_key(name: str) -> str:
    """Shorten a provider/id to the form in which traces hold it."""
    provider, _, model_id = name.partition("/")
    return f"{provider}/{model_name(model_id)}"


@cache
def _bundled_file() -> bytes:
    return BUNDLED.read_bytes()


def is_bundled(provider: str) -> bool:
    """Say whether Pi's own catalogue has a model of this provider."""
    return b'"provider":' + msgspec.json.encode(provider) in _bundled_file()


@cache
def _bundled(model_id: str) -> list[Listing]:
    """The file has one model per line, so only the lines wanted need parsing."""
    data, wanted = _bundled_file(), b'"id":' + msgspec.json.encode(model_id)
    listings, end = [], 0
    while (found := data.find(wanted, end)) >= 0:
        end = data.index(b"\n", found)
        line = data[data.rindex(b"\n", 0, found) : end].rstrip(b",\r")
        listings.append(msgspec.json.decode(line, type=Listing))
    return listings
