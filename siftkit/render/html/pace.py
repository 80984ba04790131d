"""The curve of saving against the pace of summaries is worded here, from the rows of `tune`."""

from textwrap import wrap

from siftkit.advice.changes import SIZE
from siftkit.reports import ranges, words
from siftkit.reports.report import Report, Row

_SAVED = "saved_cost_cautious"
_TOOLTIP_WIDTH = 32  # characters, which fit a phone


def pace_chart(advice: Report) -> Row | None:
    """Give the script a mark for each setting that was tried, or None if none is worth drawing."""
    rows, extra = sorted(advice.rows, key=_pace), advice.extra
    if len({_pace(row) for row in rows}) < 2:
        return None
    # The curve joins the rows that differ only in their size.
    is_only_a_size = not extra["uncovered"] and all(each["name"] == SIZE for each in extra["steps"])
    on_curve = [row for row in rows if is_only_a_size or row["current"] or not row["recommended"]]
    by_importance = sorted(rows, key=lambda row: (not row["recommended"], not row["current"]))
    return {
        "curve": [(_pace(row), row[_SAVED]) for row in on_curve],
        "marks": list(map(_mark, by_importance)),
        "in_words": [(f"{_name(row)}: {' '.join(_sentences(row))}", _tone(row)) for row in rows],
    }


def _pace(row: Row) -> float:
    """Count the summaries in a thousand requests."""
    return 1000 / max(row["requests_per_compaction"], 1) if row["compactions"] else 0.0


def _tone(row: Row) -> str:
    if row["recommended"]:
        return "gain"
    return "recorded" if row["current"] else "loss" if row["ruled_out"] else "simulated"


def _roles(row: Row) -> str:
    return " and ".join(["today"] * row["current"] + ["advised"] * row["recommended"])


def _name(row: Row) -> str:
    roles = _roles(row)
    return str(row["settings"]) + f" ({roles})" * bool(roles)


def _sentences(row: Row) -> list[str]:
    every = row["requests_per_compaction"]
    said = [f"It would have {ranges.saves(row[_SAVED], row['saved_cost_after_retrievals'])}."]
    if row["compactions"]:
        said.append(f"A summary comes about every {words.counted(every, 'request')}.")
    else:
        said.append("There is no summary.")
    if row["ruled_out"]:
        said.append(f"It is ruled out, as it would have {row['ruled_out']}.")
    return said[1:] if row["current"] else said


def _mark(row: Row) -> Row:
    size = f"{row['compact_at'] / 1000:g}k" if row["compact_at"] else ""
    return {
        "x": _pace(row),
        "y": row[_SAVED],
        "tone": _tone(row),
        "text": ": ".join(filter(None, [_roles(row), size])),
        "title": _name(row),
        "detail": "\n".join(
            line for each in _sentences(row) for line in wrap(each, _TOOLTIP_WIDTH)
        ),
    }
