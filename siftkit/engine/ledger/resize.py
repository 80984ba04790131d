"""This tracks the recorded changes in the sizes of messages that are already in the history.

A session can have one in every turn and on every side branch, so they share what they can. A
number for each message in each of them would take memory that grows with the square of its length.
"""

from array import array
from copy import copy
from typing import Protocol

import numpy as np
from msgspec import Struct

from siftkit.engine.ledger.arrays import Depths, Floats, Ints
from siftkit.engine.ledger.trace import Depth

_MOST_SCALE = 1e100  # well inside what a float can hold
_MOST_EDITS = 128  # beyond this many, it is cheaper to add up the sizes afresh


class Totals(Protocol):
    def before(self, depth: Depths) -> Floats:
        """Return the total over the messages before that depth, or those depths."""


class Resize(Struct, frozen=True, eq=False):
    """A resize is a change made at a depth. `earlier` is the one before it on the same branch."""

    depth: Depth
    earlier: "Resize | None"
    totals: Totals
    factor: float = 1.0

    def before(self, depth: Depths) -> Floats:
        """Return the change in the messages before that depth, or those depths."""
        return self.factor * self.totals.before(np.minimum(depth, self.depth))


class Deltas:
    """This holds amounts for some of the messages, whose depths are given in order."""

    def __init__(self, depths: Ints, amounts: Floats) -> None:
        self.depths, self.amounts = depths, amounts
        self._sums = np.concatenate([[0.0], np.cumsum(amounts)])

    def before(self, depth: Depths) -> Floats:
        sums: Floats = self._sums.take(self.depths.searchsorted(depth))
        return sums


_NO_EDITS = Deltas(np.zeros(0, int), np.zeros(0))


class ContextSums:
    """This sums a branch's context before each depth, in units that a rescale leaves alone.

    Its list of sums only grows, so a shallow copy keeps the state of one moment.
    """

    def __init__(self, sizes: "array[float]", start: Depth) -> None:
        self.scale = 1.0  # tokens to a unit
        self._sums = array("d", [0.0])
        self._sums.frombytes(np.cumsum(sizes[start:]).tobytes())
        self._start = start
        self._shared: ContextSums | None = None  # has the depths before the start
        self._edits = _NO_EDITS

    @property
    def tokens(self) -> float:
        return self.scale * (self._sums[-1] + float(self._edits.amounts.sum()))

    @property
    def is_worn_out(self) -> bool:
        """Say whether it is time to add up the sizes afresh."""
        is_in_range = 1 / _MOST_SCALE < self.scale < _MOST_SCALE
        return not is_in_range or len(self._edits.depths) > _MOST_EDITS

    def append(self, tokens: float) -> None:
        self._sums.append(self._sums[-1] + tokens / self.scale)

    def edit(self, deltas: Deltas) -> None:
        depths = np.append(self._edits.depths, deltas.depths)
        units = np.append(self._edits.amounts, deltas.amounts / self.scale)
        order = depths.argsort(kind="stable")
        self._edits = Deltas(depths[order], units[order])

    def branch(self) -> "ContextSums":
        """Return the sums for a side branch that starts here."""
        side = copy(self)
        side._start, side._sums = self._start + len(self._sums) - 1, self._sums[-1:]
        side._shared = self
        return side

    def before(self, depth: Depths) -> Floats:
        """Only the active branch, which shares nothing, may be asked for many depths at once."""
        part, single = self, int(depth) if self._shared else 0
        while part._shared and single < part._start:
            part = part._shared
        unedited: Floats = np.frombuffer(part._sums).take(depth - part._start, mode="clip")
        return unedited + self._edits.before(depth)
