"""A compressor that costs next to nothing, so that the time of `try` is siftkit's own."""

from typing import Any

_KEPT_CHARS = 2000


def compress(result: Any) -> str | None:
    return result.text[:_KEPT_CHARS] if len(result.text) > _KEPT_CHARS else None
