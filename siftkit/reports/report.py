"""What every report gives: tables of flat rows, a verdict and notes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

NOTICEABLE_DOLLARS = 1e-9  # less is rounding

Row = dict[str, Any]
Summable = TypeVar("Summable", bound=Struct)
Key = TypeVar("Key")
Value = TypeVar("Value")

Style = Literal[
    "text", "path", "label", "session",
    "count", "tokens", "dollars", "change", "share", "number", "gauge",
    "printed",  # a figure that the report has already put into words
]  # fmt: skip
TOP_ROWS = 20
EVERY_ROW = 2**62  # however long the output gets, unless --top is given


class Column(Struct, frozen=True):
    """Says how a field is shown to people. Programs get every field of a row, unformatted."""

    key: str
    title: str
    style: Style = "text"
    sums: bool = True  # False for a figure that does not add up, such as a line or a peak
    low: str = ""  # the field that holds the first end, if the figure is a range


class Table(Struct):
    """Holds rows for people to read. They see the first `top`, and one that sums the rest."""

    name: str
    columns: list[Column]
    rows: list[Row]
    total: Row | None = None
    title: str = ""
    top: int | None = TOP_ROWS  # None if no row may be left out
    keeps_last: bool = False  # for rows in the order of time
    rest: Callable[[list[Row]], Row] | None = None  # the summed row's fields that are not sums


class Report(Struct):
    """Holds a command's result: `rows` for `jsonl` and `csv`, and `tables` for people."""

    rows: list[Row]
    tables: list[Table]
    total: Row | None = None
    verdict: str = ""
    notes: list[str] = []
    snippets: dict[str, str] = {}  # text to copy, by its heading
    extra: Row = {}  # more for `json` and the Python API


def summed(total: Summable, parts: Iterable[Summable]) -> Summable:
    """Add each number, and each table of numbers, of the parts to `total`."""
    columns = zip(astuple(total), *map(astuple, parts), strict=True)
    for name, column in zip(total.__struct_fields__, columns, strict=True):
        known = [value for value in column if value is not None] if None in column else column
        if known and isinstance(known[0], dict):
            setattr(total, name, summed_by(item for table in known for item in table.items()))
        elif known:
            setattr(total, name, sum(known))
    return total


def summed_by(items: Iterable[tuple[Key, Value]]) -> dict[Key, Value]:
    """Return the sum of each key's numbers, or of its structs."""
    groups: defaultdict[Key, list[Any]] = defaultdict(list)
    for key, item in items:
        groups[key].append(item)
    sums: dict[Key, Any] = {
        key: summed(type(own[0])(), own) if isinstance(own[0], Struct) else sum(own)
        for key, own in groups.items()
    }
    return sums


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
