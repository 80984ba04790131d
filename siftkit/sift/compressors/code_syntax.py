"""Ask tree-sitter which functions of a source text can be folded."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from siftkit.sift.compressors.code_parser import parse
from siftkit.sift.languages import PYTHON, Language

_COMMENTS = ("comment", "line_comment", "block_comment")


class Rows(NamedTuple):
    """A range of 0-based rows, both ends included."""

    first: int
    last: int

    @property
    def height(self) -> int:
        return self.last - self.first + 1


class Function(NamedTuple):
    rows: Rows
    body: Rows
    docstring: Rows | None
    statements: Iterator[Rows]


class _Region(NamedTuple):
    """Rows that no later region may share. Only one with a body can be folded."""

    rows: Rows
    body: Node | None = None


def foldable_functions(
    text: str, language: Language, row_count: int, min_height: int
) -> Iterator[Function]:
    """The tall functions, in order, that do not start on a row that something else has taken."""
    taken_to = -1
    root = parse(text, language)
    regions = [] if root is None else _regions(root, language, min_height)
    for (first, last), body in sorted(regions, key=lambda region: region.rows):
        if first <= taken_to:
            continue
        taken_to = min(last, row_count - 1)
        rows = Rows(first, taken_to)
        if body is not None and rows.height >= min_height:
            yield _function(rows, body, language)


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


def _rows(node: Node) -> Rows:
    return Rows(node.start_point[0], node.end_point[0])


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
            regions.append(_Region(Rows(first, last), node.child_by_field_name("body")))
        elif node_type in language.containers and (body := node.child_by_field_name("body")):
            heading = Rows(first, max(first, body.start_point[0] - 1))
            regions.append(_Region(heading))
            if last > heading.last:
                regions.append(_Region(Rows(last, last)))
            pending += [(member, True) for member in body.children]
        elif is_member or node_type in language.opaque or node_type in language.containers:
            regions.append(_Region(Rows(first, last)))
        else:
            pending += [(child, False) for child in node.children]
            continue
        earliest_start = min(earliest_start, first)
    return regions


def _function(rows: Rows, body: Node, language: Language) -> Function:
    opening = next(_code_children(body), None) if language is PYTHON else None
    docstring = _rows(opening) if opening is not None and _is_docstring(opening) else None
    statements = (
        statement
        for child in _code_children(body)
        for statement in (_code_children(child) if child.type == "statement_list" else [child])
    )
    other_rows = (rows for rows in map(_rows, statements) if rows != docstring)
    return Function(rows, _rows(body), docstring, other_rows)


def _code_children(node: Node) -> Iterator[Node]:
    return (child for child in node.named_children if child.type not in _COMMENTS)


def _is_docstring(node: Node) -> bool:
    if node.type == "expression_statement" and node.named_children:
        node = node.named_children[0]
    return node.type == "string"
