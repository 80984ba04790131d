"""Agents read the same files again and again, so recent answers are worth keeping."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Concatenate, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")

_ENTRIES = 128
# Shorter texts would crowd out those that cost most. Longer ones would hold too much memory.
_LENGTHS = range(2000, 65_536)


def remembered(
    function: Callable[Concatenate[str, _Arguments], _Answer],
) -> Callable[Concatenate[str, _Arguments], _Answer]:
    """For a pure function of a text, whose answers nobody changes. They stay in memory only."""
    cached: Callable[..., _Answer] = lru_cache(_ENTRIES)(function)

    @wraps(function)
    def answer(text: str, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Answer:
        return (cached if len(text) in _LENGTHS else function)(text, *args, **kwargs)

    return answer
