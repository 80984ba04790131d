"""The rules for diffs, HTML, search results, logs and source code."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache

from siftkit.sift.content import Kind
from siftkit.sift.detection.pieces import Rule, count_between, numbers_where
from siftkit.sift.strings import WHITESPACE, ascii_lower

_RANGE = r"[0-9]+(?:,[0-9]+)?"
_DIFF_HEADER = re.compile(
    r"diff --(?:git|combined |cc )|--- a/"
    r"|@@\s+[-+][0-9]+,[0-9]+\s+[-+][0-9]+,[0-9]+\s+@@"
    rf"|@@@+\s+[-+]{_RANGE}\s+(?:-{_RANGE}\s+)*\+{_RANGE}\s+@@@"
)

_HTML_SAMPLE_SIZE = 3000
_STRUCTURAL_TAG = (
    r"<(?:article|aside|div|footer|header|link|main|meta|nav|script|section|span|style)[ \t>]"
)

# Quirk: matched on bytes, so a file name whose encoding has 85 or A0 in it is not one.
_SEARCH_HIT = re.compile(rb"[^:\t-\r \x85\xa0]++:[0-9]+:")
_LINE_NUMBER = re.compile(r":[0-9]++:")

# Each stem, and a pattern for the endings that make a keyword of it.
_SEVERE_WORDS = {"error": "", "fa": "il|iled|tal", "critical": "", "warn": "|ing"}
_MILD_WORDS = {"info": "", "debug": "", "trace": ""}
_LOG_START = re.compile(
    r"===|---|PASSED|FAILED|SKIPPED|npm ERR!|yarn error|cargo error"
    r"|[0-9]{4}-[0-9]{2}-[0-9]{2}|\[[0-9]{2}:[0-9]{2}:[0-9]{2}\]|at\s+[\w.$]+\("
)
_TRACEBACK = "Traceback (most recent call last)"

_LANGUAGE_STARTS = {
    "python": r'(?:def|class|import|from|async def)\s+\w|@\w|"""|if __name__\s*==',
    "javascript": (
        r"(?:function|const|let|var|class|import|export)\s|async\s+function|=>\s*\{|module\.exports"
    ),
    "typescript": (
        r"(?:interface|type|enum|namespace)\s+\w|:\s*(?:string|number|boolean|any|void)\b"
    ),
    "go": r"(?:func|type|package|import)\s",
    "rust": r"(?:fn|struct|enum|impl|mod|use|pub)\s|#\[",
    "java": r"(?:public|private|protected)\s+(?:class|interface|enum)|@\w|package\s+[\w.]+;",
}
_ANY_LANGUAGE_START = re.compile("|".join(_LANGUAGE_STARTS.values()))


@cache
def _whole_word(stem: str, endings: str) -> re.Pattern[str]:
    return re.compile(rf"{stem}(?<!\w{stem})(?:{endings})\b")


class DiffRule(Rule):
    kind = Kind.DIFF
    window = 500

    def prepare(self) -> None:
        text, pieces = self.pieces.text, self.pieces.plain[: len(self.lines)]
        is_possible = "@@" in text or "diff --" in text or "--- a/" in text
        self._headers = numbers_where(map(_DIFF_HEADER.match, pieces)) if is_possible else []

    def triggers(self) -> Iterable[int]:
        return self._headers

    def holds(self, start: int, stop: int) -> bool:
        return count_between(self._headers, start, stop) > 0


class HtmlRule(Rule):
    kind = Kind.HTML

    def reach(self, start: int) -> int:
        offsets = self.pieces.offsets
        return bisect_left(offsets, offsets[start] + _HTML_SAMPLE_SIZE, start, len(offsets) - 1)

    def prepare(self) -> None:
        # Without one of these two, the other signs cannot add up to enough.
        lowered = self.pieces.original(0, len(self.lines)).encode().lower()
        self._is_possible = b"<html" in lowered or b"<!doctype html" in lowered

    def triggers(self) -> Iterable[int]:
        return numbers_where("<" in line for line in self.lines) if self._is_possible else ()

    def holds(self, start: int, stop: int) -> bool:
        if not self._is_possible:
            return False
        first, end = self.pieces.offsets[start], self.pieces.offsets[stop] - 1
        head = self.pieces.text[first : min(end, first + _HTML_SAMPLE_SIZE)]
        sample = head.encode()[:_HTML_SAMPLE_SIZE].lower().decode(errors="ignore")
        score = 0.5 if sample.lstrip(WHITESPACE).startswith("<!doctype html") else 0.0
        for name, weight in (("html", 0.3), ("head", 0.1), ("body", 0.1)):
            if re.search(rf"<{name}[ \t>]", sample):
                score += weight
        return score + min(len(re.findall(_STRUCTURAL_TAG, sample)) * 0.03, 0.3) >= 0.7


class SearchRule(Rule):
    kind = Kind.SEARCH
    window = 100

    def prepare(self) -> None:
        text = self.pieces.original(0, len(self.lines))
        encoded = text.encode().split(b"\n") if _LINE_NUMBER.search(text) else []
        self._hits = numbers_where(map(_SEARCH_HIT.match, encoded))

    def triggers(self) -> Iterable[int]:
        return self._hits

    def holds(self, start: int, stop: int) -> bool:
        hits = count_between(self._hits, start, stop)
        return hits > 0 and 0.4 + hits / count_between(self.pieces.filled, start, stop) * 0.6 >= 0.6


class LogRule(Rule):
    kind = Kind.LOG
    window = 200

    def prepare(self) -> None:
        text = "\n".join(self.pieces.plain[: len(self.lines)])
        lowered = ascii_lower(text)
        severe = self._with_any_word(lowered, _SEVERE_WORDS)
        log_like = severe | self._with_any_word(lowered, _MILD_WORDS)
        log_like.update(self.lines_where(_LOG_START.match))
        if _TRACEBACK in text:
            log_like.update(self.lines_where(lambda line: _TRACEBACK in line))
        self._severe, self._log_like = sorted(severe), sorted(log_like)

    def _with_any_word(self, text: str, words: dict[str, str]) -> set[int]:
        # One search for each stem is several times faster than one search for them all.
        return {
            self.pieces.number_at(found.start())
            for stem, endings in words.items()
            if (first := text.find(stem)) >= 0
            for found in _whole_word(stem, endings).finditer(text, first)
        }

    def triggers(self) -> Iterable[int]:
        return self._log_like

    def holds(self, start: int, stop: int) -> bool:
        log_like = count_between(self._log_like, start, stop)
        if not log_like:
            return False
        share = log_like / count_between(self.pieces.filled, start, stop)
        severe = count_between(self._severe, start, stop)
        return share >= 0.1 and 0.3 + share * 0.5 + severe * 0.05 >= 0.5


class CodeRule(Rule):
    kind = Kind.CODE
    window = 100

    def prepare(self) -> None:
        self._code_like = self.lines_where(_ANY_LANGUAGE_START.match)
        self._by_language: list[list[int]] = []

    def triggers(self) -> Iterable[int]:
        return self._code_like

    def holds(self, start: int, stop: int) -> bool:
        if count_between(self._code_like, start, stop) < 3:
            return False
        self._by_language = self._by_language or [
            self.narrow(self._code_like, re.compile(pattern).match)
            for pattern in _LANGUAGE_STARTS.values()
        ]
        best = max(count_between(numbers, start, stop) for numbers in self._by_language)
        filled = count_between(self.pieces.filled, start, stop)
        return best >= 3 and 0.4 + best / filled * 0.4 + best * 0.02 >= 0.5
