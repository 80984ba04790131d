"""These are the figures by which Codex compacts and is billed, as checked on version 0.177.4."""

import re
from typing import Final

BYTES_PER_TOKEN = 4  # in Codex's estimate of what followed the last request
USUAL_WINDOW = 272_000  # also taken for a model that Codex does not know
LIMIT_SHARE = 0.9  # of the window; no setting makes Codex compact later
USABLE_SHARE = 0.95  # of the window
KEPT_PROMPT_TOKENS = 64_000
KEPT_PROMPT_TOKENS_LOCALLY = 20_000

# The traits of a session, which its reader notes for the policy.
LOCAL_SUMMARIES: Final = "local-summaries"  # the provider has no compaction of its own
TOOLS_IN_MESSAGES: Final = "tools-in-messages"  # so a local summary request keeps them
ADDS_REASONING: Final = "adds-reasoning"  # earlier turns' reasoning counts towards the limit again

SURROUNDINGS = "environment"  # the part of the prompt with permissions, skills and AGENTS.md

_CATALOGUE_PROVIDER = "openai-codex"  # its listings have the windows that Codex uses
_OPENAI_MODEL = re.compile(r"gpt-(?!oss)|codex-|o\d")
_REMOTE_PROVIDERS = ("openai", "azure")


def provider_of(model: str, configured: str) -> str:
    """Name the provider whose list prices hold. Users name their own routes to OpenAI freely."""
    is_openai = configured == "openai" or _OPENAI_MODEL.match(model)
    return _CATALOGUE_PROVIDER if is_openai else configured


def compacts_remotely(configured_provider: str) -> bool:
    return configured_provider.lower() in _REMOTE_PROVIDERS


def price_factor(service_tier: object, model: str) -> float:
    """Say how many times the list price a request costs at this tier of service."""
    if service_tier == "priority":
        return 2.5 if model.startswith("gpt-5.5") else 2.0
    return 0.5 if service_tier == "flex" else 1.0


def is_from_openai(model_key: str) -> bool:
    """Say whether a provider/id is that of a model whose window Codex may know."""
    return model_key.startswith(f"{_CATALOGUE_PROVIDER}/")
