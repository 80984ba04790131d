"""A row's values as a person reads them."""

import os
from typing import Any

from siftkit.reports import words
from siftkit.reports.naming import described
from siftkit.reports.report import Column, Row, Style, Table
from siftkit.reports.top_rows import REST

_GAUGE_WIDTH = 5
TEXT_STYLES = ("text", "path", "label", "session")


def cell(row: Row, column: Column) -> str:
    if column.style == "session":
        return described(row)
    if row.get(column.key) is None:
        return ""
    figure = _figure(row[column.key], column.style, row)
    if row.get(column.low) is None:
        return figure
    # One of several stacked changes may do better at the cautious end. The ends keep their
    # places, so that they add up to those of the total.
    joint = "or" if row[column.low] > row[column.key] else "to"
    return words.span(_figure(row[column.low], column.style, row), figure, joint)


def _figure(value: Any, style: Style, row: Row) -> str:
    match style:
        case "count":
            return f"{value:,}"
        case "tokens":
            return words.tokens(value)
        case "dollars":
            return words.dollars(value) if value else _nothing(row)
        case "share":
            return words.percent(value)
        case "change":
            return ("+" if round(value, 3) > 0 else "") + words.percent(value)
        case "number":
            return f"{value:.3f}"
        case "gauge":
            return _gauge(*value)
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _nothing(row: Row) -> str:
    """Word a zero, which would read as free where the cost is not known."""
    if row.get("unpriced_tokens"):
        return "unpriced"
    is_unknown = row.get("replies_without_usage") and not (row.get("bill") or row.get("cost"))
    return "unknown" if is_unknown else words.dollars(0)


def _gauge(tokens: int, window: int, overflowed: bool) -> str:
    filled = min(_GAUGE_WIDTH, round(_GAUGE_WIDTH * tokens / window))
    bar = "#" * filled + "." * (_GAUGE_WIDTH - filled)
    size = f"{round(tokens / 1000)}k" if 1000 <= tokens < 999_500 else words.tokens(tokens)
    return f"{size} {bar[:-1] + '!' if overflowed else bar}"


def cells(table: Table) -> list[list[str]]:
    """Return the cells of each row, then the total's. Paths lose the folder that all share."""
    body = [[cell(row, column) for column in table.columns] for row in table.rows]
    for index, column in enumerate(table.columns):
        if column.style == "path":
            folder = _shared_folder([line[index] for line in body if line[index]])
            for line in body:
                line[index] = line[index].removeprefix(folder)
    for row, line in zip(table.rows, body, strict=True):
        if REST in row:
            line[0] = f"{row[REST]:,}\u00a0{'earlier' if table.keeps_last else 'more'}"
    if table.total is not None:
        body.append(["total", *(cell(table.total, column) for column in table.columns[1:])])
    return body


def _shared_folder(paths: list[str]) -> str:
    folder = os.path.dirname(paths[0]) if paths else ""
    while folder != os.path.dirname(folder):
        if all(path.startswith(folder + os.sep) for path in paths):
            return folder + os.sep
        folder = os.path.dirname(folder)
    return ""
