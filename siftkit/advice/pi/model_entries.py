"""An entry in Pi's `models.json` is given only where pasting it can break nothing.

Pi lends a model that it does not list all the abilities of its provider's default model. An entry
ends that loan, so it must state them itself, and Pi will believe every number in it.
"""

import re
from collections import Counter
from collections.abc import Iterable

import orjson

from siftkit.advice.pi.models import UsedModel
from siftkit.engine.ledger.catalogue import BUNDLED, is_bundled
from siftkit.engine.ledger.trace import Tier
from siftkit.session.jsontext import Json

# Pi reaches all the models of each in one way, with no special headers, and all take images.
UNIFORM_PROVIDERS = ("anthropic", "google", "google-vertex", "openai", "openai-codex", "xai")
_ANTHROPIC_CACHE = {"short": 300, "long": 3600}  # seconds


def is_built_in(model: UsedModel) -> bool:
    """Say whether Pi knows how to reach the model's provider without being told."""
    return is_bundled(model.key.partition("/")[0])


def safe_entries(models: Iterable[UsedModel]) -> dict[str, Json]:
    """Give the entry of each model for which one can be written without a guess."""
    bundled = orjson.loads(BUNDLED.read_bytes())
    return {each.key: entry for each in models if (entry := _entry(each, bundled))}


def as_models_json(entries: dict[str, Json]) -> Json:
    """Put the entries under their providers, as the file has them."""
    providers: Json = {}
    for key, entry in entries.items():
        providers.setdefault(key.partition("/")[0], {"models": []})["models"].append(entry)
    return {"providers": providers} if providers else {}


def _entry(model: UsedModel, bundled: list[Json]) -> Json | None:
    provider, _, model_id = model.key.partition("/")
    if provider not in UNIFORM_PROVIDERS or model.is_shortened or not model.rates:
        return None
    # A reseller may put its own words around the id, as in us.anthropic.ID-20250929-v1:0.
    same_model = re.compile(rf"(?:.*[a-z][./])?{re.escape(model_id)}(?:-\d{{8}})?(?:-v\d:\d)?")
    longest_replies = Counter(
        each["maxTokens"]
        for each in bundled
        if each.get("contextWindow") == model.window and same_model.fullmatch(each["id"])
    )
    if not longest_replies:  # no catalogue confirms the window that the sessions suggest
        return None
    entry: Json = {
        "id": model_id,
        "contextWindow": model.window,
        "maxTokens": longest_replies.most_common(1)[0][0],
        "input": ["text", "image"],
    }
    if model.thinks:  # else Pi would stop asking it to think
        entry["reasoning"] = True
    if provider == "anthropic":
        entry["promptCache"] = _ANTHROPIC_CACHE
    usual, *dearer = model.rates
    entry["cost"] = _cost(usual)  # else Pi would record its use as free
    if dearer:
        entry["cost"]["tiers"] = [{"inputTokensAbove": each.above} | _cost(each) for each in dearer]
    return entry


def _cost(rates: Tier) -> Json:
    prices = rates.input, rates.output, rates.cache_read, rates.cache_write
    names = "input", "output", "cacheRead", "cacheWrite"
    return {name: round(price, 4) for name, price in zip(names, prices, strict=True)}
