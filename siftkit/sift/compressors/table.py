"""CSV, TSV and Markdown tables: read the records, and treat them as an array of JSON objects."""

import re
from itertools import pairwise

from siftkit.sift.content import Candidate, Hints
from siftkit.sift.detection.table import MARKDOWN, RULE_CELL, table_format
from siftkit.sift.jsondata.tables import general_table
from siftkit.sift.jsondata.thinning import thin
from siftkit.sift.jsondata.values import compact
from siftkit.sift.strings import SPACE, size, trim, trim_each


def compress(text: str, hints: Hints) -> Candidate | None:
    text_format = table_format(text)
    if text_format is None:
        return None
    records = (
        _read_markdown(text) if text_format == MARKDOWN else _read_delimited(text, text_format)
    )
    if records is None or not _is_rectangular(records):
        return None
    rows = [dict(zip(records[0], record, strict=True)) for record in records[1:]]
    candidate = general_table(rows, move_long_cells=False)
    if candidate is None:
        thinned = thin(rows, hints.query)
        if thinned == rows:
            return None
        candidate = Candidate(compact(thinned))
    return candidate if size(candidate.text) < size(text) else None


def _is_rectangular(records: list[list[str]]) -> bool:
    """Whether there is a header of different names, and records that each fill it."""
    if len(records) < 2:
        return False
    header = records[0]
    return (
        2 <= len(header) == len(set(header))
        and all(header)
        and set(map(len, records)) == {len(header)}
    )


def _read_delimited(text: str, delimiter: str) -> list[list[str]] | None:
    """The records that are not empty, or None if a quote is left open."""
    ends = re.escape(delimiter) + r"\n"
    padding = rf"[^\S\x1c-\x1f{ends}]*+"
    # A quote opens only while the cell is blank, which it still is after a blank quoted stretch.
    cell = re.compile(
        rf'(?>(?:{padding}"{SPACE}*+"(?!"))*)'
        rf'(?:{padding}(")((?>(?:[^"]++|"")*))("?))?'
        rf"([^{ends}]*+)([{ends}]?)"
    )
    records = []
    record = []
    for opening, quoted, closing, unquoted, end in map(re.Match.groups, cell.finditer(text)):
        if opening != closing:
            return None
        record.append(trim(quoted.replace('""', '"') + unquoted if quoted else unquoted))
        if end != delimiter:
            if any(record):
                records.append(record)
            record = []
    return records


def _read_markdown(text: str) -> list[list[str]] | None:
    """The header and all lines after its rule. Quirk: lines before the header vanish."""
    lines = list(filter(None, trim_each(text.split("\n"))))
    for number, (header, rule) in enumerate(pairwise(lines)):
        if "|" in header and _is_rule(_cells(rule)):
            rows = [header, *lines[number + 2 :]]
            return None if any("\\|" in row for row in rows) else list(map(_cells, rows))
    return None


def _cells(line: str) -> list[str]:
    return list(trim_each(line.strip("|").split("|")))


def _is_rule(cells: list[str]) -> bool:
    return len(cells) >= 2 and all(map(RULE_CELL.fullmatch, cells))
