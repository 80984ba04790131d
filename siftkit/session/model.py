"""A session in memory, and the tree that its entries form."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import repeat
from operator import eq
from typing import TypeVar

from msgspec import Struct

from siftkit.errors import InputError
from siftkit.session import limits
from siftkit.session.entry import ROOT as ROOT
from siftkit.session.entry import Entry, Header

State = TypeVar("State")


class Problem(Struct, frozen=True):
    """Something is wrong at this line. The message never quotes the transcript."""

    line: int
    message: str
    damage: bool = True


class Session(Struct):
    """A session has its entries in file order. Their ids are unique, and parents come first.

    A *position* is an index into `entries`.
    """

    file: str
    header: Header
    entries: list[Entry] = []
    positions: dict[str, int] = {}  # by id
    leaf: int = ROOT  # the end of the active branch
    problems: list[Problem] = []

    def add(self, entry: Entry) -> None:
        """Append an entry, which becomes the leaf."""
        self.positions[entry.id] = self.leaf = len(self.entries)
        self.entries.append(entry)

    def report(self, problem: Problem) -> None:
        """Note a problem, and refuse a session that has too many."""
        self.problems.append(problem)
        if len(self.problems) > limits.MAX_PROBLEMS:
            raise InputError(f"it has more than the limit of {limits.MAX_PROBLEMS:,} damaged lines")

    @property
    def parents(self) -> list[int]:
        return [entry.parent for entry in self.entries]

    @property
    def staged(self) -> bool:
        return self.header.is_simulated

    @property
    def has_trace(self) -> bool:
        """Say whether siftkit wrote the session, as a stage or by redacting it."""
        return self.header.stored is not None


def path_to(parents: Sequence[int], position: int) -> list[int]:
    """List the positions from the root down to this one."""
    path = []
    while position != ROOT:
        path.append(position)
        position = parents[position]
    return path[::-1]


class Tree:
    """A tree visits entries depth first, giving each the state that its ancestors left."""

    def __init__(self, parents: Sequence[int], leaf: int) -> None:
        self.parents = parents
        self._last_child: dict[int, int] = {}  # of each step that has several
        count = len(parents)
        self._is_one_branch = leaf == count - 1 and all(map(eq, parents, range(ROOT, count)))
        if self._is_one_branch:
            self.active = self.depths = self.order = list(range(count))
        else:
            self.active, self.depths, self.order = path_to(parents, leaf), [], []
            self._lay_out()

    def _lay_out(self) -> None:
        parents = self.parents
        children: dict[int, list[int]] = {}
        for position, parent in enumerate(parents):
            self.depths.append(self.depths[parent] + 1 if parent != ROOT else 0)
            children.setdefault(parent, []).append(position)
        for position in self.active:  # side branches first, so the active one inherits the state
            siblings = children[parents[position]]
            if siblings[-1] != position:
                siblings.remove(position)
                siblings.append(position)
        waiting = children.get(ROOT, [])[::-1]
        while waiting:
            position = waiting.pop()
            self.order.append(position)
            waiting += children.get(position, [])[::-1]
        self._last_child = {
            parent: siblings[-1] for parent, siblings in children.items() if len(siblings) > 1
        }

    def is_active(self, position: int) -> bool:
        """Say whether a step lies on the branch that ends at the leaf."""
        depth = self.depths[position]
        return depth < len(self.active) and self.active[depth] == position

    def is_ancestor(self, position: int, of: int) -> bool:
        """A step counts as its own ancestor."""
        if self._is_one_branch:
            return position <= of
        if self.is_active(of):
            return position <= of and self.is_active(position)
        first, end = self._spans[position]
        return first <= self._spans[of][0] < end

    @cached_property
    def _spans(self) -> dict[int, tuple[int, int]]:
        """Map each step to the stretch of `order` that its subtree takes."""
        counts = [1] * len(self.parents)
        for position in reversed(range(len(counts))):
            if (parent := self.parents[position]) != ROOT:
                counts[parent] += counts[position]
        return {at: (first, first + counts[at]) for first, at in enumerate(self.order)}

    def walk(self, state: State, copy: Callable[[State], State]) -> Iterator[tuple[int, State]]:
        """Yield each position with a state to change in place. Branches get copies of it."""
        return self._forking(state, copy) if self._last_child else zip(self.order, repeat(state))

    def _forking(self, state: State, copy: Callable[[State], State]) -> Iterator[tuple[int, State]]:
        saved: dict[int, State] = {}
        for position in self.order:
            parent = self.parents[position]
            if parent in self._last_child:
                at_fork = saved.setdefault(parent, state)
                state = saved.pop(parent) if self._last_child[parent] == position else copy(at_fork)
            yield position, state
