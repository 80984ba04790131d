"""The rule for tables, and their format."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import pairwise

from siftkit.sift.content import Kind
from siftkit.sift.detection.pieces import Pieces, Rule, count_between, ends_sentence, stop_for_share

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
        self._rows = list(map(self.pieces.plain.__getitem__, self._filled))
        self._markdown_rules = [
            number
            for header, number in pairwise(self._filled)
            if "--" in lines[number]
            and "|" in lines[header].rstrip().strip("|")
            and _is_markdown_rule(lines[number])
        ]
        self._delimiter_counts: dict[str, list[int]] = {}

    def triggers(self) -> Iterable[int]:
        return self._filled

    def horizon(self, start: int) -> int:
        reach = self.reach(start)
        if count_between(self._markdown_rules, start, reach):
            return reach
        first, furthest = bisect_left(self._filled, start), start
        for delimiter, needed in _AGREEMENT.items():
            if first < len(self._rows) and delimiter in self._rows[first]:
                counts = self._counts(delimiter)[first : first + self.window]
                hits = len(counts) - counts.count(0)
                furthest = max(furthest, stop_for_share(self._filled, start, hits, needed))
        return min(furthest, reach)

    def holds(self, start: int, stop: int) -> bool:
        return self.format_of(start, stop) is not None

    def format_of(self, start: int, stop: int) -> str | None:
        first, end = bisect_left(self._filled, start), bisect_left(self._filled, stop)
        if end - first < 3:
            return None
        if count_between(self._markdown_rules, self._filled[first + 1], stop):
            found: str | None = MARKDOWN
        else:
            found = self._best_delimiter(first, end)
        if found and len(self.narrow(self._filled[first:end], _looks_like_code)) < 2:
            return found
        return None

    def _best_delimiter(self, first: int, end: int) -> str | None:
        best, best_score = None, 0
        for delimiter in _AGREEMENT:
            if delimiter in self._rows[first]:
                score = self._score(delimiter, first, end)
                if score > best_score:
                    best, best_score = delimiter, score
        if best and 2 * sum(map(ends_sentence, self._rows[first:end])) < end - first:
            return best
        return None

    def _counts(self, delimiter: str) -> list[int]:
        """How often each row has the delimiter outside quotes."""
        if delimiter not in self._delimiter_counts:
            self._delimiter_counts[delimiter] = [
                ("".join(row.split('"')[::2]) if '"' in row else row).count(delimiter)
                for row in self._rows
            ]
        return self._delimiter_counts[delimiter]

    def _score(self, delimiter: str, first: int, end: int) -> int:
        """Above 0 if the delimiter cuts nearly all these rows into as many short cells."""
        counts = self._counts(delimiter)[first:end]
        needed = _AGREEMENT[delimiter]
        if not counts[0] or (len(counts) - counts.count(0)) / len(counts) < needed:
            return 0
        commonest = max(set(counts), key=counts.count)
        share = counts.count(commonest) / len(counts)
        if share < needed:
            return 0
        cells = delimiter.join(self._rows[first:end])
        if len(cells.replace(delimiter, " ").split()) / (cells.count(delimiter) + 1) > 3:
            return 0
        return int(share * 1000.0) + commonest


def _looks_like_code(line: str) -> bool:
    return "=>" in line or line.endswith("{") or line == "}" or line.startswith(_CODE_STARTS)


def _is_markdown_rule(line: str) -> bool:
    cells = list(filter(None, map(str.strip, line.split("|"))))
    return len(cells) >= 2 and all(map(RULE_CELL.fullmatch, cells))
