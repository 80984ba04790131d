"""The output formats, written once for all reports."""

import re
from collections.abc import Callable

import orjson

from siftkit.render import escape
from siftkit.reports.report import Report
from siftkit.session.jsontext import dumps

FOR_PEOPLE = ("table", "markdown")
# JSON lets these stand raw, but a terminal or a CI runner would act on them.
_ACTIVE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]|#(?=#(?:vso)?\\[)")


def _inert(encoded: bytes) -> str:
    return _ACTIVE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", encoded.decode())


def _json(report: Report) -> str:
    document = {
        "rows": report.rows,
        "total": report.total,
        "verdict": report.verdict,
        "notes": report.notes,
    }
    return _inert(orjson.dumps(document | report.extra, option=orjson.OPT_INDENT_2)) + "\n"


def _jsonl(report: Report) -> str:
    return _inert(b"".join(dumps(row) + b"\n" for row in report.rows))


def _csv(report: Report) -> str:
    import csv
    import io

    fields = list(dict.fromkeys(key for row in report.rows for key in row))
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerows([fields] if fields else [])
    writer.writerows([escape.csv_cell(row.get(key)) for key in fields] for row in report.rows)
    return escape.no_commands(output.getvalue())


def _table(report: Report) -> str:
    from siftkit.render.text import as_table

    return as_table(report)


def _markdown(report: Report) -> str:
    from siftkit.render.text import as_markdown

    return as_markdown(report)


FORMATS: dict[str, Callable[[Report], str]] = {
    "table": _table,
    "json": _json,
    "jsonl": _jsonl,
    "csv": _csv,
    "markdown": _markdown,
}
