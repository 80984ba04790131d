"""Ask tree-sitter which functions of a source text can be folded."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from siftkit.sift.compressors.code_parser import parse
from siftkit.sift.languages import GO, PYTHON, Language

_COMMENTS = ("comment", "line_comment", "block_comment")


class RowSpan(NamedTuple):
    """A range of 0-based rows, both ends included."""

    first: int
    last: int

    @property
    def height(self) -> int:
        return self.last - self.first + 1


class Function:
    """A function with a body."""

    def __init__(self, rows: RowSpan, body: Node, language: Language) -> None:
        self.rows = rows
        self.body = _rows(body)
        self._node = body
        self._parts = parts = body.children
        if language is GO:
            self._parts = [
                part
                for child in parts
                for part in (child.children if child.type == "statement_list" else [child])
            ]
        opening = next(filter(_is_statement, parts), None) if language is PYTHON else None
        self.docstring = _rows(opening) if opening is not None and _is_docstring(opening) else None

    def statements(self) -> Iterator[RowSpan]:
        all_rows = map(_rows, filter(_is_statement, self._parts))
        return (rows for rows in all_rows if rows != self.docstring)

    def body_opens_a_row(self) -> bool:
        header_end = self._node.prev_sibling
        return header_end is not None and _last_row(header_end) < self.body.first

    def is_between_statements(self, row: int) -> bool:
        """Whether a row ends inside the body, with no statement or comment under way."""
        rest = self._parts[bisect_right(self._parts, row, key=_last_row) :]
        if row < self.body.first or (rest and rest[0].start_point[0] <= row):
            return False
        # A bare `;` may be the end of what stands before it.
        following = next((part for part in rest if part.type not in _COMMENTS), None)
        return following is None or following.is_named or following.type == "}"

    def brace_opens_a_row(self) -> bool:
        """Whether the body has nothing but its closing brace on its last row."""
        return self._parts[-1].type == "}" and _last_row(self._parts[-2]) < self.body.last


class _Region(NamedTuple):
    """Rows that no later region may share. Only one with a body can be folded."""

    rows: RowSpan
    body: Node | None = None


def foldable_functions(
    root: Node, language: Language, row_count: int, min_height: int
) -> Iterator[Function]:
    """The tall functions, in order, that do not start on a row that something else has taken."""
    taken_to = -1
    regions = _regions(root, language, min_height)
    for (first, last), body in sorted(regions, key=lambda region: region.rows):
        if first <= taken_to:
            continue
        taken_to = min(last, row_count - 1)
        rows = RowSpan(first, taken_to)
        if body is not None and rows.height >= min_height:
            yield Function(rows, body, language)


def has_syntax_error(text: str, language: Language) -> bool:
    """Whether an error is visible below the root. `has_error` alone also counts hidden ones."""
    root = parse(text, language)
    if root is None:
        return True
    pending = [*root.children] or [root]
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing:
            return True
        if node.has_error:
            pending += node.children
    return False


def _rows(node: Node) -> RowSpan:
    return RowSpan(node.start_point[0], node.end_point[0])


def _last_row(node: Node) -> int:
    return node.end_point[0]


def _regions(root: Node, language: Language, min_height: int) -> list[_Region]:
    """The regions that can be folded or can stand in the way of one.

    A short node matters only if it reaches the row on which a later region starts. So the walk goes
    from the end of the text to its start, and passes over most of the tree.
    """
    regions = []
    earliest_start = math.inf
    pending = [(root, False)]
    while pending:
        node, is_member = pending.pop()
        first, last = node.start_point[0], node.end_point[0]
        if last < earliest_start and last - first + 1 < min_height:
            continue
        node_type = node.type
        if node_type in language.functions:
            regions.append(_Region(RowSpan(first, last), node.child_by_field_name("body")))
        elif node_type in language.containers and (body := node.child_by_field_name("body")):
            heading = RowSpan(first, max(first, body.start_point[0] - 1))
            regions.append(_Region(heading))
            if last > heading.last:
                regions.append(_Region(RowSpan(last, last)))
            pending += [(member, True) for member in body.children]
        elif is_member or node_type in language.opaque or node_type in language.containers:
            regions.append(_Region(RowSpan(first, last)))
        else:
            pending += [(child, False) for child in node.children]
            continue
        earliest_start = min(earliest_start, first)
    return regions


def _is_statement(node: Node) -> bool:
    return node.is_named and node.type not in _COMMENTS


def _is_docstring(node: Node) -> bool:
    if node.type == "expression_statement" and node.named_children:
        node = node.named_children[0]
    return node.type == "string"
