"""Every figure that the page draws is worded here, so that the script only places it."""

from collections.abc import Iterator

from msgspec import Struct

from siftkit.reports import ranges, words
from siftkit.reports.page.context import TIER_LIMIT, ContextSizes, Point, PricedEvents
from siftkit.reports.report import Row
from siftkit.reports.stats.why import causes_table, differences

_REASONS = {
    "recorded": "",
    "threshold": "at the threshold",
    "benefit": "DP's choice",
    "forced": "DP's limit",
    "optimal": "the best schedule",
}
_LABELLED = {"miss": 2, "recorded": 1, "simulated": 1}
_FAR_ABOVE = 1.5  # times the peak: such a limit would flatten the session


class WaterfallBar(Struct):
    """One bar leads from the cost before to the next. `start` and `width` are in percent."""

    label: str
    start: float
    width: float
    tone: str
    text: str


def waterfall(advice: Row) -> list[WaterfallBar]:
    """Give the bars that lead from the cost, through each step, to what is left of it.

    The bars are drawn at the cautious end. The figures add up as they are printed.
    """
    start = dearest = cheapest = words.as_printed(advice["baseline_cost"])
    spans = [("Before the advice", 0.0, start, "recorded", words.dollars(start))]
    for step in advice["steps"]:
        low, high = step["saved_cost_cautious"], step["saved_cost_after_retrievals"]
        tone, text = "loss" if low < 0 else "gain", ranges.span(-high, -low)
        spans.append((step["title"], dearest, dearest - low, tone, text))
        dearest, cheapest = dearest - words.as_printed(low), cheapest - words.as_printed(high)
    spans.append(("What is left", 0.0, dearest, "simulated", ranges.span(cheapest, dearest)))
    scale = 100 / (max(end for _, _, end, _, _ in spans) or 1)
    return [
        WaterfallBar(
            label, round(scale * min(a, b), 2), round(max(scale * abs(b - a), 0.3), 2), tone, text
        )
        for label, a, b, tone, text in spans
    ]


def context_chart(sizes: ContextSizes) -> Row | None:
    """Give the script a context chart's data, or None where there is no line to draw."""
    if len(sizes.recorded) < 2:
        return None
    peak = _highest(sizes.recorded + sizes.simulated)
    near = {
        name: points
        for name, points in sorted(sizes.limits.items(), key=lambda item: -_highest(item[1]))
        if points and min(tokens for _, tokens in points) < _FAR_ABOVE * peak
    }
    levels = (y for points in near.values() for _, y in points if y < _FAR_ABOVE * peak)
    return {
        "requests": sizes.requests,
        "top": round(1.15 * max(peak, *levels, 1)),
        "recorded": sizes.recorded,
        "simulated": sizes.simulated,
        "limits": [
            {
                "name": name,
                "points": points,
                "text": f"{name} {words.tokens(points[0][1])}",
                "tone": _limit_tone(name),
            }
            for name, points in near.items()
        ],
        "marks": list(_marks(sizes)),
    }


def _limit_tone(name: str) -> str:
    if name.startswith(TIER_LIMIT):
        return "tier"
    return "loss" if name == "window" else "muted"


def causes(sizes: ContextSizes) -> list[Row]:
    """Give the rows that `stats --why` prints for this session."""
    return causes_table(sizes.bill.causes.costs, sizes.bill.spent.cost).rows


def on_the_causes(sizes: ContextSizes) -> str:
    return " ".join(differences(sizes.bill.causes, sizes.bill.spent))


def cause_meanings(drawn: list[ContextSizes]) -> dict[str, str]:
    """Explain the causes that these sessions have."""
    return {row["cause"]: row["meaning"] for sizes in drawn for row in causes(sizes)}


def _highest(points: list[Point]) -> int:
    return max((tokens for _, tokens in points), default=0)


def _kinds(sizes: ContextSizes) -> list[tuple[PricedEvents, str, str, str]]:
    """List each kind of mark with its tone, and what one and several are called."""
    return [
        (sizes.cache_misses, "miss", "cache miss", "cache misses"),
        (sizes.recorded_compactions, "recorded", "recorded summary", "recorded summaries"),
        (sizes.simulated_compactions, "simulated", "simulated summary", "simulated summaries"),
    ]


def _cause(name: str) -> str:
    """Word the cause of a summary, or that of a miss as `stats --misses` does."""
    return _REASONS.get(name, name.replace("-", " "))


def _marks(sizes: ContextSizes) -> Iterator[Row]:
    """The dearest of each kind have a `text` to stand beside them; all have a `detail`."""
    for marks, tone, noun, _ in _kinds(sizes):
        for rank, mark in enumerate(sorted(marks.drawn, key=lambda mark: -mark.cost)):
            cost, cause = words.dollars(mark.cost) if mark.cost else "", _cause(mark.cause)
            yield {
                "x": mark.request,
                "y": mark.tokens,
                "tone": tone,
                "text": f"{cost} {cause or 'summary'}".strip() * (rank < _LABELLED[tone]),
                "title": f"request {mark.request:,}",
                "detail": ", ".join(filter(None, [noun, cost])) + f"\n{cause}" * bool(cause),
            }


def limits(sizes: ContextSizes) -> str:
    """Name the limits in words, since the chart leaves out those far above the session."""
    said = []
    for name, points in sizes.limits.items():
        levels = sorted({tokens for _, tokens in points})
        ends = dict.fromkeys(map(words.tokens, levels[:1] + levels[-1:]))
        said.append(f"{name} {' to '.join(ends)}")
    return "; ".join(said)


def legend(sizes: ContextSizes) -> list[tuple[str, str]]:
    """Give each kind of mark that the session has a tone, and its count and cost by cause."""
    lines = []
    for marks, tone, noun, plural in _kinds(sizes):
        causes = sorted(marks.by_cause.items(), key=lambda item: -item[1][1])
        if not causes:
            continue
        count, cost = map(sum, zip(*marks.by_cause.values(), strict=True))
        text = words.counted(count, noun, plural)
        # Several causes get no total, which their rounded figures could miss by a cent.
        text += f", {words.dollars(cost)}" * (bool(cost) and not causes[1:])
        if causes[1:]:
            text += ": " + ", ".join(
                f"{words.dollars(paid) if paid else f'{times:,}'} {_cause(name) or 'recorded'}"
                for name, (times, paid) in causes
            )
        elif cause := _cause(causes[0][0]):
            text += f": {cause}"
        lines.append((tone, text))
    return lines
