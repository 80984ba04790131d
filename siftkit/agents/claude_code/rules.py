"""These are the figures by which Claude Code compacts and is billed, as checked on 2.1.358."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import Final

AGENT: Final = "claude-code"

SMALL_WINDOW, LARGE_WINDOW = 200_000, 1_000_000
LEAST_SETTING, DEFAULT_SETTING = 100_000, 400_000  # of autoCompactWindow
OUTPUT_RESERVE, MARGIN = 20_000, 13_000  # it compacts this far below the setting
INSTRUCTION_TOKENS = 1500  # that ask for a summary
NOTE_TOKENS = 500  # put back after a summary, beside all that the first prompt had
OLDER_PUT_BACK_TOKENS = 9200  # the median in public sessions, without the summary itself
QUICK_REFILL_REPLIES = QUICK_REFILLS_TO_ABORT = 3
FAST_PRICE_FACTOR, OLDER_FAST_PRICE_FACTOR = 2.0, 6.0

# The traits of a session, which its reader notes for the policy.
KEEPS_NO_TAIL: Final = "keeps-no-tail"
PUTS_BACK_FILES: Final = "puts-back-files"
_LAST_VERSIONS = {KEEPS_NO_TAIL: (2, 1, 49), PUTS_BACK_FILES: (2, 1, 210)}

SURROUNDINGS = "environment"  # the part of the prompt with CLAUDE.md and the lists of skills

_CLAUDE = re.compile(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?")
_DECORATION = re.compile(r"^.*?(?=claude-)|(?:[-@]\d{8})?(?:-v\d(?::\d)?)?(?:\[1m\])?$")


def traits_of(version: str) -> frozenset[str]:
    """Say how this version of Claude Code differs from today's."""
    numbers = tuple(map(int, re.findall(r"\d{1,6}", version[:20])))
    return frozenset(name for name, last in _LAST_VERSIONS.items() if () < numbers <= last)


@lru_cache(maxsize=256)
def plain_model(name: str) -> str:
    """Take the provider, the date and the mark of a large window off a model's name."""
    return _DECORATION.sub("", name[-200:].lower())


def generation(model: str) -> tuple[int, int] | None:
    """Give the version of a Claude model, such as (4, 6), or None for any other model."""
    found = _CLAUDE.search(model)
    return (int(found[1]), int(found[2] or 0)) if found else None


def chars_per_token(model: str) -> float:
    """Give the figure by which Claude Code sizes the text that followed the last reply."""
    version = generation(model)
    return 4.6 if version and version < (4, 7) else 3.4


def fast_price_factor(model: str) -> float:
    is_older = generation(model) in ((4, 6), (4, 7))
    return OLDER_FAST_PRICE_FACTOR if is_older else FAST_PRICE_FACTOR


def size_at(window: int, output_reserve: int | None, share: float | None) -> int:
    """Give the size at which Claude Code compacts in a window, or under that setting."""
    usable = window - (output_reserve or OUTPUT_RESERVE)
    return max(min(usable - MARGIN, int(usable * (share or 1))), 1)


def put_back_tokens(traits: Container[str]) -> int:
    """Give the tokens that this version usually puts back after a summary."""
    return OLDER_PUT_BACK_TOKENS if PUTS_BACK_FILES in traits else NOTE_TOKENS
