"""These rules say what each provider's prompt cache keeps, and for how long."""

import re
from typing import Final

from msgspec import Struct

SHORT: Final = "short"
LONG: Final = "long"
LOOK_BACK = 20  # positions from a request's own breakpoint within which it finds an earlier one


class CacheRule(Struct, frozen=True):
    """A rule describes one provider's cache. By default any unchanged prefix can be read."""

    seconds: int = 300
    long_seconds: int = 3600
    can_retain: bool = False  # PI_CACHE_RETENTION makes a difference
    # Only prefixes that ended a request are readable, a marked summary request is billed as a
    # write, and a long write costs more.
    has_breakpoints: bool = False


RULES = {
    "": CacheRule(),
    "anthropic": CacheRule(can_retain=True, has_breakpoints=True),
    "openai": CacheRule(long_seconds=1800, can_retain=True),
    "half-hour": CacheRule(seconds=1800, long_seconds=1800),
}

_ANTHROPIC_API = "anthropic-messages"
_CLAUDE = r"(?i)claude|\b(?:opus|sonnet|haiku)\b"
_MARK_CLAUDE_IN_ANY_API = ("amazon-bedrock", "openrouter")
# For a reply that does not name its API.
_SPEAK_ANTHROPIC_TO_CLAUDE = (
    "opencode",
    "github-copilot",
    "vercel-ai-gateway",
    "cloudflare-ai-gateway",
)


def route_of(provider: str, model_id: str, api: str = "") -> str:
    """Give the key of this model's rule."""
    is_anthropic_api = api == _ANTHROPIC_API if api else provider in _SPEAK_ANTHROPIC_TO_CLAUDE
    has_marks = is_anthropic_api or provider in _MARK_CLAUDE_IN_ANY_API
    if provider == "anthropic" or (has_marks and re.search(_CLAUDE, model_id)):
        return "anthropic"
    if provider == "openai":
        version = re.match(r"gpt-(\d+)(?:\.(\d+))?", model_id)
        is_recent = version and (int(version[1]), int(version[2] or 0)) >= (5, 6)
        return "half-hour" if is_recent else "openai"
    return "half-hour" if provider in ("openai-codex", "deepseek") else ""
