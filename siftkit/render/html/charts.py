"""The data that the page's script draws. Figures are worded here, as in every table."""

from collections.abc import Callable
from typing import Any

import msgspec

from siftkit.reports import words
from siftkit.reports.page.report import Page
from siftkit.reports.report import Row

Shown = Callable[[str], str]

_MOST_TOOLS = 8


def chart_data(page: Page, shown: Shown) -> dict[str, Any]:
    """By chart; an empty one is not drawn. Every name from the input goes through `shown`."""
    bill = (page.sources.total or {})["bill"]
    return {
        "path": _path(page.sources.rows, bill) if bill and page.sources.rows else [],
        "context": msgspec.to_builtins(page.contexts) if page.requests else [],
        "tools": _tools(page.tools.rows, shown) if bill and page.tools else [],
        "scenarios": [_scenario(row, shown) for row in page.comparison.rows] if bill else [],
        "curve": [_setting(row) for row in page.curve.rows],
    }


def _bar(label: str, start: float, end: float, tone: str, text: str = "") -> Row:
    text = text or words.dollars(end)
    return {"label": label, "span": [start, end], "tone": tone, "text": text}


def _path(sources: list[Row], bill: float) -> list[Row]:
    bars, cost = [_bar("bill", 0, bill, "recorded")], bill
    for row in sources:
        saved = row["saved_cost_after_retrievals"]
        tone, sign = ("loss", "+") if saved < 0 else ("gain", "\u2212")
        bars.append(_bar(row["label"], cost, cost - saved, tone, sign + words.dollars(abs(saved))))
        cost -= saved
    return [*bars, _bar("simulated cost", 0, cost, "simulated")]


def _tools(rows: list[Row], shown: Shown) -> list[Row]:
    def stake(row: Row) -> float:
        return float(max(abs(row["saved_cost"]), abs(row["saved_cost_after_retrievals"])))

    largest = sorted(filter(stake, rows), key=stake)[-_MOST_TOOLS:]
    pairs = []
    for row in filter(largest.__contains__, rows):
        name, after = shown(row["name"]), row["saved_cost_after_retrievals"]
        best = _bar(name, 0, row["saved_cost"], "faint")
        pairs.append({"best": best, "after": _bar(name, 0, after, "loss" if after < 0 else "gain")})
    return pairs


def _scenario(row: Row, shown: Shown) -> Row:
    tone = "recorded" if row["scenario"] == "recorded" else "simulated"
    tone, mark = (
        ("loss", " !") if row["overflows"] else ("gain", " *") if row["wins"] else (tone, "")
    )
    return _bar(shown(row["scenario"]) + mark, 0, row["cost"], tone)


def _setting(row: Row) -> Row:
    return {
        "x": row["compactions"],
        "y": row["cost"],
        "label": row["settings"],
        "text": f"{words.dollars(row['cost'])}, {words.counted(row['compactions'], 'compaction')}",
        "current": row["current"],
        "recommended": row["recommended"],
        "overflows": bool(row["overflows"]),
    }
