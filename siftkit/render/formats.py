"""The output formats, written once for all reports."""

import csv
import io
from collections.abc import Callable

from siftkit.render import escape
from siftkit.render.text import as_markdown, as_table
from siftkit.reports.report import Report
from siftkit.session.jsontext import dumps, inert
from siftkit.session.write import json_lines

FOR_PEOPLE = ("table", "markdown")


def _json(report: Report) -> str:
    document = {
        "rows": report.rows,
        "total": report.total,
        "verdict": report.verdict,
        "notes": report.notes,
    }
    return inert(dumps(document | report.extra, indent=True)).decode() + "\n"


def _jsonl(report: Report) -> str:
    return json_lines(report.rows).decode()


def _csv(report: Report) -> str:
    fields = list(dict.fromkeys(key for row in report.rows for key in row))
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerows([fields] if fields else [])
    writer.writerows([escape.csv_cell(row.get(key)) for key in fields] for row in report.rows)
    return escape.no_commands(output.getvalue())


FORMATS: dict[str, Callable[[Report], str]] = {
    "table": as_table,
    "json": _json,
    "jsonl": _jsonl,
    "csv": _csv,
    "markdown": as_markdown,
}
