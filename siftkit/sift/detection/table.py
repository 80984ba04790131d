"""The rule for tables, and their format."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from siftkit.sift.content import Kind
from siftkit.sift.detection.pieces import Pieces, Rule, count_between, ends_sentence

MARKDOWN = "markdown"
RULE_CELL = re.compile(r":*--+:*")

# For each delimiter, the share of rows that must agree on the number of columns.
_AGREEMENT = {",": 0.85, "\t": 0.7, ";": 0.85, "|": 0.85}
_CODE_STARTS = (
    "#include",
    "fn ",
    "let ",
    "const ",
    "function ",
    "use ",
    "pub ",
    "class ",
    "import ",
)


def table_format(text: str) -> str | None:
    """`MARKDOWN`, or the delimiter, or None if the text is no table."""
    rule = TableRule(Pieces(text), top_only=True)
    return rule.format_of(0, rule.reach(0))


class TableRule(Rule):
    kind = Kind.TABLE
    window = 50  # Blank pieces do not count.

    def reach(self, start: int) -> int:
        filled = self.pieces.filled
        beyond = bisect_left(filled, start) + self.window
        return filled[beyond] if beyond < len(filled) else len(self.pieces)

    def prepare(self) -> None:
        lines = self.lines
        self._filled = self.pieces.filled[: bisect_left(self.pieces.filled, len(lines))]
        self._markdown_rules = [
            number
            for header, number in pairwise(self._filled)
            if "--" in lines[number]
            and "|" in lines[header].rstrip().strip("|")
            and _is_markdown_rule(lines[number])
        ]

    def triggers(self) -> Iterable[int]:
        return self._filled

    def holds(self, start: int, stop: int) -> bool:
        return self.format_of(start, stop) is not None

    def format_of(self, start: int, stop: int) -> str | None:
        sample = self._filled[bisect_left(self._filled, start) : bisect_left(self._filled, stop)]
        if len(sample) < 3:
            return None
        if count_between(self._markdown_rules, sample[1], stop):
            found: str | None = MARKDOWN
        else:
            found = _best_delimiter(list(map(self.pieces.plain.__getitem__, sample)))
        return found if found and len(self.narrow(sample, _looks_like_code)) < 2 else None


def _looks_like_code(line: str) -> bool:
    return "=>" in line or line.endswith("{") or line == "}" or line.startswith(_CODE_STARTS)


def _is_markdown_rule(line: str) -> bool:
    cells = list(filter(None, map(str.strip, line.split("|"))))
    return len(cells) >= 2 and all(map(RULE_CELL.fullmatch, cells))


def _best_delimiter(rows: list[str]) -> str | None:
    scores = {
        delimiter: score
        for delimiter in _AGREEMENT
        if delimiter in rows[0] and (score := _score_delimiter(rows, delimiter))
    }
    if not scores or 2 * sum(map(ends_sentence, rows)) >= len(rows):
        return None
    return max(scores, key=scores.__getitem__)


def _score_delimiter(rows: list[str], delimiter: str) -> int | None:
    counts = [
        sum(unquoted.count(delimiter) for unquoted in row.split('"')[::2])
        for row in rows
        if delimiter in row
    ]
    if not counts[0]:
        return None
    agreeing, commonest = max((times, count) for count, times in Counter(counts).items())
    share = agreeing / len(rows)
    if not commonest or share < _AGREEMENT[delimiter]:
        return None
    cells = delimiter.join(rows)
    if len(cells.replace(delimiter, " ").split()) / (cells.count(delimiter) + 1) > 3:
        return None
    return int(share * 1000.0) + commonest
