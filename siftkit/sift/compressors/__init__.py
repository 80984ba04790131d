"""The lossy compressors: one module for each kind of content, named after it.

Each has a function `compress(text, hints)` that returns an `Abridgement`, or None to decline.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module

from siftkit.sift.content import Abridgement, Hints, Kind

Compressor = Callable[[str, Hints], Abridgement | None]


def run_compressor(kind: Kind, text: str, hints: Hints) -> Abridgement | None:
    return _load(kind)(text, hints)


@cache
def _load(kind: Kind) -> Compressor:
    # On first use, so that a run compiles only the patterns that its content needs.
    compressor: Compressor = import_module(f"{__name__}.{kind}").compress
    return compressor
