"""CSV, TSV and Markdown tables: read the records, and treat them as an array of JSON objects."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

from siftkit.sift.content import Abridgement, Hints
from siftkit.sift.detection.table import MARKDOWN, RULE_CELL, table_format
from siftkit.sift.jsondata.tables import general_table
from siftkit.sift.jsondata.thinning import thin
from siftkit.sift.jsondata.values import Row, compact
from siftkit.sift.strings import SPACE, size, trim, trim_each


def compress(text: str, hints: Hints) -> Abridgement | None:
    text_format = table_format(text)
    if text_format is None:
        return None
    is_markdown = text_format == MARKDOWN
    rows = _to_rows(_read_markdown(text) if is_markdown else _read_delimited(text, text_format))
    if not rows:
        return None
    abridgement = general_table(rows, move_long_cells=False)
    if abridgement is None:
        thinned = thin(rows, hints.query)
        if thinned == rows:
            return None
        abridgement = Abridgement(compact(thinned))
    return abridgement if size(abridgement.text) < size(text) else None


def _to_rows(records: Iterator[list[str]]) -> list[Row] | None:
    """The records as objects, if there is a header of different names and they all fill it."""
    header = next(records, [])
    if not 2 <= len(header) == len(set(header)) or not all(header):
        return None
    rows = []
    for record in records:
        if len(record) != len(header):
            return None
        rows.append(dict(zip(header, record, strict=True)))
    return rows


def _read_delimited(text: str, delimiter: str) -> Iterator[list[str]]:
    """The records that are not blank. One with a quote left open has no cells, so never fits."""
    ends = re.escape(delimiter) + r"\n"
    padding = rf"[^\S\x1c-\x1f{ends}]*+"
    # A quote opens only while the cell is blank, which it still is after a blank quoted stretch.
    cell = re.compile(
        rf'(?>(?:{padding}"{SPACE}*+"(?!"))*)'
        rf'(?:{padding}(")((?>(?:[^"]++|"")*))("?))?'
        rf"([^{ends}]*+)([{ends}]?)"
    )
    record = []
    for opening, quoted, closing, unquoted, end in map(re.Match.groups, cell.finditer(text)):
        if opening != closing:
            yield []
            return
        record.append(trim(quoted.replace('""', '"') + unquoted if quoted else unquoted))
        if end != delimiter:
            if any(record):
                yield record
            record = []


def _read_markdown(text: str) -> Iterator[list[str]]:
    """The header and all lines after its rule. Quirk: lines before the header vanish."""
    lines = filter(None, trim_each(text.split("\n")))
    for header, rule in pairwise(lines):
        if "|" in header and _is_rule(_cells(rule)):
            # Upstream does not read escaped bars: such a line has no cells, so never fits.
            return ([] if "\\|" in line else _cells(line) for line in chain([header], lines))
    return iter(())


def _cells(line: str) -> list[str]:
    return list(trim_each(line.strip("|").split("|")))


def _is_rule(cells: list[str]) -> bool:
    return len(cells) >= 2 and all(map(RULE_CELL.fullmatch, cells))
