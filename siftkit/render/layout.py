"""Fitting a table to a width without breaking a name."""

import re
from collections.abc import Sequence
from itertools import zip_longest

_GAP = "  "
_NARROWEST_TEXT = 12
_CUT = "..."
NO_BREAK = "\u00a0"

Line = list[str]


def width_of(text: str) -> int:
    if text.replace(NO_BREAK, " ").isascii():
        return len(text)
    from wcwidth import wcswidth  # noqa: PLC0415 (slow to import, and seldom needed)

    return wcswidth(text)


def laid_out(
    styles: Sequence[str], headers: Line, body: list[Line], width: int, *, summed: bool
) -> list[str]:
    """Return the lines of a table, fitted to the width.

    `styles` has "text", "path", "label" or "figure" for each column.

    Text wraps between words, a path loses its first folders and a label its last words. A name
    that is still too long stays whole, and the rest of its row follows on the next line.
    """
    heading = [header.split("\n") for header in headers]
    widths = _widths(styles, heading, body, width)
    rule = _GAP.join("-" * each for each in widths)
    height = max(map(len, heading))
    lines = _row(styles, widths, [[""] * (height - len(each)) + each for each in heading])
    for number, cells in enumerate(body):
        if number == 0 or (summed and number == len(body) - 1):
            lines.append(rule)
        lines += _row(styles, widths, list(map(_fitted, cells, styles, widths)), width)
    return lines


def _widths(styles: Sequence[str], heading: list[Line], body: list[Line], width: int) -> list[int]:
    """The widest text gives way first, and no column below its longest name while another can."""
    columns = list(zip(*body, strict=True))
    least = [max(map(width_of, header)) for header in heading]
    widths = [
        max(floor, *map(width_of, cells)) for floor, cells in zip(least, columns, strict=True)
    ]
    narrowest = [
        full if style == "figure" else max(floor, _NARROWEST_TEXT)
        for style, floor, full in zip(styles, least, widths, strict=True)
    ]
    unbroken = [
        max(floor, *(width_of(word) for cell in cells for word in cell.split(" ")))
        if style == "text"
        else floor
        for style, floor, cells in zip(styles, narrowest, columns, strict=True)
    ]
    excess = sum(widths) + len(_GAP) * (len(widths) - 1) - width
    for floors in (unbroken, narrowest):
        while excess > 0 and (
            able := [at for at, floor in enumerate(floors) if widths[at] > floor]
        ):
            widths[max(able, key=widths.__getitem__)] -= 1
            excess -= 1
    return widths


def _fitted(cell: str, style: str, width: int) -> Line:
    if width_of(cell) <= width:
        return [cell]
    if style == "path":
        return [without_start(cell, width)]
    if style in ("label", "session"):
        return [_without_end(cell, width)]
    return _wrapped(cell, width)


def _wrapped(text: str, width: int) -> Line:
    lines: Line = []
    for word in text.split(" "):
        if lines and width_of(lines[-1]) + 1 + width_of(word) <= width:
            lines[-1] += " " + word
        else:
            lines.append(word)
    return lines


def without_start(path: str, width: int) -> str:
    """Shorten a path from its start, since its end is what tells one session from another."""
    if width_of(path) <= width:
        return path
    end = path[-width:]
    while width_of(end) > width - len(_CUT):
        end = end[1:]
    return _CUT + re.sub(r"^[^/\\]*(?=[/\\].)", "", end)


def _without_end(label: str, width: int) -> str:
    start = _wrapped(label, width - len(_CUT))[0][:width]
    while width_of(start) > width - len(_CUT):
        start = start[:-1]
    return start + _CUT


def _row(styles: Sequence[str], widths: list[int], cells: list[Line], width: int = 0) -> list[str]:
    lines = []
    for parts in zip_longest(*cells, fillvalue=""):
        line, start = "", 0
        for part, style, room in zip(parts, styles, widths, strict=True):
            size = width_of(part)
            at = start + room - size if style == "figure" else start
            if size > room:
                at = max(0, min(start, width - size))
            if part and line and width_of(line) + len(_GAP) > at:
                lines.append(line)
                line = ""
            if part:
                line += " " * (at - width_of(line)) + part
            start += room + len(_GAP)
        lines.append(line)
    return lines
