"""Notices that tell the model where in the stash file the omitted lines are."""

import json
from collections.abc import Iterable

from siftkit.sift.content import Hints
from siftkit.sift.strings import size, split_rows


class Notices:
    """Writes the notices for one text."""

    def __init__(self, hints: Hints) -> None:
        self._path = hints.stash_file and json.dumps(hints.stash_file, ensure_ascii=False)
        self._line_offset = hints.line_offset

    def describe(self, omitted: range) -> str:
        """The notice for a run of 0-based line numbers."""
        count = f"{len(omitted)} lines omitted"
        if not self._path:
            return count
        first = omitted.start + 1 + self._line_offset
        return f"{count} from file {self._path}, starting at line {first}"


def keep_lines(text: str, kept: Iterable[int], hints: Hints) -> str:
    """Replace each run of other lines by a notice, where the notice is smaller."""
    lines = [row + "\n" for row in split_rows(text)]
    if lines and not text.endswith("\n"):
        lines[-1] = lines[-1][:-1]
    notices = Notices(hints)
    parts = []
    gap_start = 0
    for number in [*sorted({number for number in kept if number < len(lines)}), len(lines)]:
        if number > gap_start:
            gap = "".join(lines[gap_start:number])
            notice = f"[... {notices.describe(range(gap_start, number))}]\n"
            parts.append(notice if size(notice) < size(gap) else gap)
        parts += lines[number : number + 1]
        gap_start = number + 1
    return "".join(parts)
