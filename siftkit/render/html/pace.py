"""The curve of saving against the pace of summaries is worded here, from the rows of `tune`."""

from textwrap import wrap

from siftkit.reports import words
from siftkit.reports.report import Row

_SAVED = "saved_cost_after_retrievals"
_TOOLTIP_WIDTH = 32  # characters, which fit a phone


def pace_chart(rows: list[Row]) -> Row | None:
    """Give the script a mark for each setting that was tried, or None if none is worth drawing."""
    if len({_pace(row) for row in rows}) < 2:
        return None
    rows = sorted(rows, key=_pace)
    policy = next(row["policy"] for row in rows if row["current"])
    by_importance = sorted(rows, key=lambda row: (not row["recommended"], not row["current"]))
    return {
        "curve": [(_pace(row), row[_SAVED]) for row in rows if row["policy"] == policy],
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
    saved, every = row[_SAVED], row["requests_per_compaction"]
    said = [f"It {'adds' if saved < 0 else 'saves'} {words.dollars(abs(saved))}."]
    if row["compactions"]:
        said.append(f"A summary comes about every {words.counted(every, 'request')}.")
    else:
        said.append("There is no summary.")
    return said[row["current"] :] + [f"Ruled out: {row['ruled_out']}."] * bool(row["ruled_out"])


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
