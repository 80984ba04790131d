"""A table's top rows, with the rest summed in one."""

from msgspec.structs import replace

from siftkit.reports.report import Report, Row, Table

REST = "rest"  # in the summed row: how many rows it stands for
_ADDING_STYLES = ("count", "tokens", "dollars")


def with_top_rows(report: Report, most: int | None = None, *, at_most: int | None = None) -> Report:
    """Cut each table that may be cut to `most` rows, and sum the rest in one more row.

    By default a table keeps its own number of rows, up to `at_most`.
    """
    tables = [
        _cut(table, most or min(table.top, at_most or table.top), exactly=most is not None)
        if table.top
        else table
        for table in report.tables
    ]
    return replace(report, tables=tables)


def _cut(table: Table, most: int, exactly: bool) -> Table:
    rows = table.rows
    if len(rows) <= most + (not exactly):  # a sum of one row would save no line
        return table
    if table.keeps_last:
        return replace(table, rows=[_rest(table, rows[:-most]), *rows[-most:]])
    return replace(table, rows=[*rows[:most], _rest(table, rows[most:])])


def _rest(table: Table, rows: list[Row]) -> Row:
    rest: Row = {REST: len(rows)}
    adding = [each for each in table.columns if each.sums and each.style in _ADDING_STYLES]
    for key in (*(each.key for each in adding), "unpriced_tokens"):
        if values := [row[key] for row in rows if row.get(key) is not None]:
            rest[key] = sum(values)
    for low in (each.low for each in adding if each.low):
        ends = [row.get(low) for row in rows]
        rest[low] = None if None in ends else sum(filter(None, ends))
    return rest | table.rest(rows) if table.rest else rest
