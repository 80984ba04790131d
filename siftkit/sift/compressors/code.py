"""Source code: shorten long functions to their first statements."""

import re
from collections.abc import Iterator

from siftkit.sift.compressors.code_parser import parse
from siftkit.sift.compressors.code_syntax import (
    Function,
    RowSpan,
    foldable_functions,
    has_syntax_error,
)
from siftkit.sift.content import Abridgement, Hints
from siftkit.sift.languages import PYTHON, language_of_path, language_of_text
from siftkit.sift.omissions import Notices
from siftkit.sift.strings import estimate_tokens, indent_of, split_rows, trim

_MIN_TOKENS = 100
_MIN_FUNCTION_HEIGHT = 8
_KEPT_STATEMENT_ROWS = 5
_MIN_TOKEN_RATIO = 0.05
_DOCSTRING_OPENERS = ('r"""', "r'''", '"""', "'''")
_PLAIN_DOCSTRING = r"""\s*r?("{3}|'{3})(?:(?!\1)[^\\])*\1"""


def compress(text: str, hints: Hints) -> Abridgement | None:
    language = language_of_path(hints.source_path or "") or language_of_text(text)
    tokens = estimate_tokens(text)
    lines = split_rows(text)
    if language is None or tokens < _MIN_TOKENS or len(lines) < _MIN_FUNCTION_HEIGHT:
        return None
    root = parse(text, language)
    if root is None:
        return None

    folder = _Folder(lines, Notices(hints), is_python=language is PYTHON)
    kept: list[str] = []
    copied_to = 0
    for function in foldable_functions(root, language, len(lines), _MIN_FUNCTION_HEIGHT):
        kept += lines[copied_to : function.rows.first]
        kept += folder.fold(function)
        copied_to = function.rows.last + 1
    output = "\n".join([*kept, *lines[copied_to:], ""])
    output_tokens = estimate_tokens(output)
    if output_tokens >= tokens or output_tokens / tokens < _MIN_TOKEN_RATIO:
        return None
    # An odd character in the path could end a notice's comment early.
    is_plain = (hints.stash_file or "").isprintable() and not text.endswith("\\")
    if is_plain and folder.cuts_are_clean and not root.has_error:
        return Abridgement(output)
    return Abridgement(output, final_check=lambda: not has_syntax_error(output, language))


class _Folder:
    def __init__(self, lines: list[str], notices: Notices, *, is_python: bool) -> None:
        self._lines = lines
        self._notices = notices
        self._is_python = is_python
        self.cuts_are_clean = True
        """Whether only whole statements have gone, which leaves sound code sound."""

    def fold(self, function: Function) -> Iterator[str]:
        lines = self._lines
        (start, end), body, docstring = function.rows, function.body, function.docstring
        last_kept = _last_kept_row(function)
        if docstring:
            yield from lines[start : docstring.first]
            yield (summary := self._docstring_line(docstring))
            if docstring.height > 1:
                yield self._notice(docstring)
                self.cuts_are_clean &= (
                    re.fullmatch(_PLAIN_DOCSTRING, summary) is not None
                    and function.body_opens_a_row()
                    and self._can_cut_after(docstring.last, function)
                )
            start = docstring.last + 1
            last_kept = max(last_kept, docstring.last)
        yield from lines[start : min(last_kept, end) + 1]

        omitted = RowSpan(last_kept + 1, end if self._is_python else min(body.last - 1, end))
        if omitted.height > 0:
            yield self._notice(omitted)
            self.cuts_are_clean &= self._can_cut_after(last_kept, function)
        if not self._is_python:
            # Quirk: a closing brace on the last kept row is written twice.
            yield from lines[body.last : end + 1]
            self.cuts_are_clean &= last_kept < body.last and function.brace_opens_a_row()

    def _can_cut_after(self, row: int, function: Function) -> bool:
        # A node that lacks its end can reach a row past the last line.
        is_continued = row >= len(self._lines) or self._lines[row].endswith(("\\", "\\\r"))
        return not is_continued and function.is_between_statements(row)

    def _notice(self, omitted: RowSpan) -> str:
        comment = "#" if self._is_python else "//"
        description = self._notices.describe(range(omitted.first, omitted.last + 1))
        return f"{indent_of(self._lines[omitted.first])}{comment} ... {description}"

    def _docstring_line(self, docstring: RowSpan) -> str:
        """The docstring cut down to its first line of text."""
        line = self._lines[docstring.first]
        opener = next(filter(trim(line).startswith, _DOCSTRING_OPENERS), None)
        if docstring.height == 1 or opener is None:
            return line
        quotes = opener[-3:]
        next_line = self._lines[docstring.first + 1 : docstring.first + 2]
        for text in (trim(line).removeprefix(opener), *next_line):
            if summary := trim(trim(text).removesuffix(quotes)):
                return f"{indent_of(line)}{opener}{summary}{quotes}"
        return line


def _last_kept_row(function: Function) -> int:
    last_kept = max(function.body.first - 1, 0)
    height = 0
    for statement in function.statements():
        if height and height + statement.height > _KEPT_STATEMENT_ROWS:
            break
        height += statement.height
        last_kept = max(last_kept, statement.last)
    return last_kept
