"""A pretend model provider: its tokenizer, its prompt cache and its bill."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import orjson

CATALOGUE = Path(__file__).parents[2] / "siftkit" / "engine" / "ledger" / "models.json"
CACHE_LIFETIME_MS = 300_000
_APIS = {"anthropic": "anthropic-messages", "openai": "openai-responses"}
# Anthropic leaves the few tokens after the last cache breakpoint uncached.
_TOKENS_AFTER_BREAKPOINT = 3
# OpenAI caches in blocks, from a least size on.
_CACHE_BLOCK, _LEAST_CACHED = 128, 1024
_TOKEN = re.compile(r"[ ._]?[A-Za-z][a-z]{0,6}| ?[0-9]{1,3}|\s+| ?[!-/:-@\[-`{-~]{1,3}|.")


def count_tokens(text: str) -> int:
    """Like a real tokenizer it is none that siftkit knows: about 3.5 characters a token."""
    return _TOKEN.subn("", text)[1]


@cache
def _catalogue() -> dict[tuple[str, str], dict[str, Any]]:
    return {(row["provider"], row["id"]): row for row in orjson.loads(CATALOGUE.read_bytes())}


class Provider:
    """Bills the requests of one session to one model, which must have no price tiers."""

    def __init__(self, name: str, model: str) -> None:
        listed = _catalogue()[name, model]
        self.name = name
        self.model = model
        self.api = _APIS[name]
        self.window: int = listed["contextWindow"]
        self._rates: dict[str, float] = listed["cost"]
        self._cached_tokens = 0
        self._cached_at = 0

    def keep_cached(self, tokens: int) -> None:
        """Note that the next prompt shares only so many leading tokens with the last."""
        self._cached_tokens = min(self._cached_tokens, tokens)

    def request(self, prompt: int, output: int, now: int) -> dict[str, Any]:
        """The usage of a request that goes through the cache."""
        read = self._cached_tokens if now - self._cached_at <= CACHE_LIFETIME_MS else 0
        self._cached_at = now
        if self._rates["cacheWrite"]:
            self._cached_tokens = prompt - _TOKENS_AFTER_BREAKPOINT
            return self.usage(prompt, output, read, self._cached_tokens - read)
        self._cached_tokens = prompt
        return self.usage(
            prompt, output, read - read % _CACHE_BLOCK if read >= _LEAST_CACHED else 0
        )

    def usage(self, prompt: int, output: int, read: int = 0, written: int = 0) -> dict[str, Any]:
        tokens = {
            "input": prompt - read - written,
            "output": output,
            "cacheRead": read,
            "cacheWrite": written,
        }
        cost = {name: self._rates[name] / 1e6 * count for name, count in tokens.items()}
        # Not sum(), which rounds differently from Python 3.12 on.
        total = cost["input"] + cost["output"] + cost["cacheRead"] + cost["cacheWrite"]
        return {**tokens, "totalTokens": prompt + output, "cost": {**cost, "total": total}}
