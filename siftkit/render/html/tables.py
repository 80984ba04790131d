"""A report's table is laid out here for the page's template."""

from msgspec import Struct
from msgspec.structs import replace

from siftkit.render.cells import TEXT_STYLES, cell, cells
from siftkit.reports.report import Table


class RowLayout(Struct):
    """Holds the text of one row's cells, and how the row stands out."""

    cells: list[str]
    loses: bool = False
    bar: float = 0.0  # in percent of the longest


class TableLayout(Struct):
    """Holds a table as the text that its cells show."""

    titles: list[str]
    numeric: list[bool]
    lines: list[RowLayout]
    total: list[str] | None
    bar_column: int | None


def lay_out(table: Table, bar: str | None = None) -> TableLayout:
    """Lay out the columns that are not empty. `bar` is the key of one to draw as bars too."""
    rows = [*table.rows, table.total or {}]
    filled = [each for each in table.columns if any(cell(row, each) for row in rows)]
    table = replace(table, columns=filled)
    texts, keys = cells(table), [column.key for column in table.columns]
    sizes = [max(row.get(bar or "") or 0, 0) for row in table.rows]
    longest = max(sizes, default=0) or 1
    lines = [
        RowLayout(text, bool(row.get("outcome")), round(100 * size / longest, 1))
        for row, text, size in zip(table.rows, texts, sizes, strict=False)
    ]
    return TableLayout(
        _titles(table),
        [column.style not in TEXT_STYLES for column in table.columns],
        lines,
        None if table.total is None else texts[-1],
        keys.index(bar) if bar in keys and any(sizes) and sizes[1:] else None,
    )


def _titles(table: Table) -> list[str]:
    """On a terminal, a title with an empty first line shares that of the column before."""
    titles, heading = [], ""
    for column in table.columns:
        first, _, second = column.title.replace("-\n", "").partition("\n")
        heading = first or heading
        titles.append(" ".join(f"{heading} {second}".split()))
    return titles
