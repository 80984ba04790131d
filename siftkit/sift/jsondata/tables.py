"""Write an array of objects as a typed header and one line of cells for each."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from siftkit.sift.characters import is_alphanumeric
from siftkit.sift.content import Abridgement
from siftkit.sift.jsondata.scanner import is_array_or_object
from siftkit.sift.jsondata.values import Number, Row, Value, compact, label
from siftkit.sift.stash import marker, stash_key
from siftkit.sift.strings import SPACE, size

_MIN_ROWS = 5
_MIN_SAVING = 0.15
_MAX_DOTTED_KEYS = 6
_LONGEST_CELL_IN_PLACE = 256
_NEEDS_QUOTES = re.compile(r'[,"\n\r]')


class _Column(NamedTuple):
    name: str
    values: list[Value]
    """One for each row, None where it is missing or null."""


def strict_table(value: Value) -> str | None:
    """The table, if the rows are so uniform that it loses nothing."""
    if not _is_rows(value):
        return None
    keys = value[0].keys()
    if not keys or any(row.keys() != keys for row in value) or not all(map(_is_plain_name, keys)):
        return None
    columns = [_Column(key, [row[key] for row in value]) for key in sorted(keys)]
    if any(None in column.values or len(_types(column)) > 1 for column in columns):
        return None
    table = _render(columns, _string_cell)
    return table if _saves_enough(table, size(compact(value))) else None


def general_table(value: Value, *, move_long_cells: bool) -> Abridgement | None:
    """The table, or one for each group of similar rows, if that is smaller by enough."""
    if not _is_rows(value):
        return None
    compact_size = size(compact(value))
    side_entries = []

    def write_string(text: str) -> str:
        if not (move_long_cells and _is_movable(text)):
            return _string_cell(text)
        key = stash_key(text)
        side_entries.append((key, text))
        return f"{marker(key)}[{_describe(text)},{_format_size(size(text))}]"

    parts = []
    for heading, rows in _groups(value):
        if len(rows) == 1:
            parts.append(f"{heading}[1]{{value:json}}\n{_quoted(compact(rows[0]))}\n")
            continue
        key_counts = Counter(chain.from_iterable(rows))
        # Even an empty cell takes a byte, so rows with little in common are ruled out unwritten.
        if not key_counts or len(key_counts) * len(rows) > compact_size:
            return None
        keys = sorted(key_counts, key=lambda key: (-key_counts[key], key))
        columns = [column for key in keys for column in _columns_of(key, rows)]
        parts.append(heading + _render(columns, write_string))
    table = "".join(parts)
    return Abridgement(table, side_entries) if _saves_enough(table, compact_size) else None


def _is_rows(value: Value) -> bool:
    return isinstance(value, list) and len(value) >= _MIN_ROWS and set(map(type, value)) == {dict}


def _is_plain_name(key: str) -> bool:
    return bool(key) and all(char in "_-." or is_alphanumeric(char) for char in key)


def _saves_enough(table: str, compact_size: int) -> bool:
    return 1.0 - size(table) / compact_size >= _MIN_SAVING


def _groups(rows: list[Row]) -> Iterator[tuple[str, list[Row]]]:
    """The heading and the rows of each table."""
    key = _grouping_key(rows)
    if key is None:
        yield "", rows
        return
    heading = f"__buckets:{key}\n"
    for name in sorted({row[key] for row in rows}):
        yield f"{heading}__key:{_string_cell(name)}\n", [row for row in rows if row[key] == name]
        heading = ""


def _grouping_key(rows: list[Row]) -> str | None:
    key_counts = Counter(chain.from_iterable(rows))
    widespread = sum(count >= math.ceil(0.8 * len(rows)) for count in key_counts.values())
    if not key_counts or widespread / len(key_counts) >= 0.6:
        return None
    group_counts = {}
    for key in sorted(rows[0]):
        if key_counts[key] == len(rows) and all(isinstance(row[key], str) for row in rows):
            groups = len({row[key] for row in rows})
            if 2 <= groups <= 8 and groups / len(rows) <= 0.7:
                group_counts[key] = groups
    return max(group_counts, key=group_counts.__getitem__, default=None)


def _columns_of(key: str, rows: list[Row]) -> list[_Column]:
    """The key's column, or one for each inner key if its values are small objects of one shape."""
    present = [row[key] for row in rows if key in row]
    shape = present[0].keys() if isinstance(present[0], dict) else ()
    if 1 <= len(shape) <= _MAX_DOTTED_KEYS and all(
        isinstance(value, dict) and value.keys() == shape for value in present
    ):
        return [
            _Column(f"{key}.{inner}", [row[key][inner] if key in row else None for row in rows])
            for inner in sorted(shape)
        ]
    return [_Column(key, [row.get(key) for row in rows])]


def _render(columns: list[_Column], write_string: Callable[[str], str]) -> str:
    header = ",".join(map(_declaration, columns))
    lines = [
        ",".join([write_string(value) if isinstance(value, str) else _cell(value) for value in row])
        for row in zip(*(column.values for column in columns), strict=True)
    ]
    return "\n".join([f"[{len(lines)}]{{{header}}}", *lines, ""])


def _declaration(column: _Column) -> str:
    types = _types(column) or {"string"}
    type_name = types.pop() if len(types) == 1 else "json"
    return f"{column.name}:{type_name}{'?' if None in column.values else ''}"


def _types(column: _Column) -> set[str]:
    return {_type_name(value) for value in column.values if value is not None}


def _type_name(value: Value) -> str:
    if isinstance(value, str):
        return "string"
    if isinstance(value, Number):
        is_integer = len(value) <= 20 and value.lstrip(b"-").isdigit()
        return "int" if is_integer and -(2**63) <= int(value) < 2**64 else "float"
    return "bool" if isinstance(value, bool) else "json"


def _cell(value: Value) -> str:
    if value is None:
        return ""
    return _quoted(compact(value)) if isinstance(value, (list, dict)) else label(value)


def _string_cell(text: str) -> str:
    return _quoted(text) if _NEEDS_QUOTES.search(text) else text


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _is_movable(text: str) -> bool:
    return (
        size(text) > _LONGEST_CELL_IN_PLACE
        and "<<stash:" not in text
        and not is_array_or_object(text)
    )


def _describe(text: str) -> str:
    if not re.search(f"[<>]|{SPACE}", text) and len(set(text)) >= 16:
        in_alphabet = len(re.sub(r"[^A-Za-z0-9+/=_-]+", "", text))
        if in_alphabet / size(text) >= 0.95:
            return "base64"
    return "html" if len(re.findall(r"<[A-Za-z/!]", text)) >= 3 else "string"


def _format_size(byte_count: int) -> str:
    if byte_count < 2**10:
        return f"{byte_count}B"
    if byte_count < 2**20:
        return f"{byte_count / 2**10:.1f}KB"
    return f"{byte_count / 2**20:.1f}MB"
