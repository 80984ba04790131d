"""`savings`: tokens and dollars saved, by source or by group."""

from siftkit.errors import SettingError
from siftkit.history.history import History, Surveyed
from siftkit.reports import caveats, words
from siftkit.reports.report import (
    NOTICEABLE_DOLLARS,
    Column,
    Report,
    Row,
    Table,
    add_to,
    ratio,
    summed,
)
from siftkit.reports.saving import Saving
from siftkit.reports.savings_job import SOURCES, SavingsJob, SessionSavings
from siftkit.reports.sift_savings import COUNTS, FIXED_COST, SKIP_REASONS
from siftkit.reports.spending import GROUPS

GROUPINGS = ("source", "tool", "kind", "section", "session", "model", "day")
POLICY_NAMES = {
    "dp": "DP compaction",
    "pi": "Pi's own compaction",
    "none": "never compacting",
    "optimal": "the optimal schedule",
    "recorded": "the recorded compactions",
}
SOURCE_NAMES = {"sift": "sift", "docs": "docs-slim", "mask": "masking"}
_NEEDS_STAGE = {"tool": "sift", "kind": "sift", "section": "slim"}


def savings(history: History, by: str = "source") -> Report:
    sessions = history.survey(SavingsJob(by))
    sources = [
        name for name in SOURCES.values() if any(name in each.result.sources for each in sessions)
    ]
    if by in _NEEDS_STAGE and not sources:
        stage = _NEEDS_STAGE[by]
        raise SettingError(
            f"--by-{by} splits the saving of {stage}, which is off here; add --{stage}"
        )
    bill = sum(each.result.bill for each in sessions)
    unpriced = sum(each.result.caveats.spent.unpriced_tokens for each in sessions)
    groups = _groups(sessions, by)
    total = summed(Saving(), (saving for _, saving in groups))
    with_counts = by in ("source", "tool", "kind") and "sift" in sources
    rows = [{"name": name} | _row(saving, bill, with_counts) for name, saving in groups]
    if by not in ("tool", "kind"):  # only sift has a break-even rate
        total.if_all_retrieved = None
    total_row = _row(total, bill, with_counts) | {"bill": bill, "unpriced_tokens": unpriced}
    has_own_bill = by in GROUPS
    for row, (_, saving) in zip(rows, groups, strict=True):
        row["unpriced_tokens"] = saving.unpriced if has_own_bill else unpriced
    # Beside a priced bill, a source that saves nothing is not for that reason unpriced.
    shown = rows if has_own_bill or not bill else [row | {"unpriced_tokens": 0} for row in rows]
    tables = [Table("rows", _columns(by, total), shown, total_row)]
    if by in ("tool", "kind"):
        tables.append(_results_table(by, rows, total_row))
    report = Report(rows, tables, total_row, _verdict(sessions, sources, total, bill, unpriced))
    report.notes = _risks(total) + caveats.notes(
        (each.file, each.result.caveats) for each in sessions
    )
    if by == "tool":
        _advise_exclusions(report, groups, sessions[0].result.excluded)
    return report


def _groups(sessions: list[Surveyed[SessionSavings]], by: str) -> list[tuple[str, Saving]]:
    if by == "session":
        return [(each.file, each.result.rows[""]) for each in sessions]
    merged: dict[str, Saving] = {}
    for each in sessions:
        for name, saving in each.result.rows.items():
            add_to(merged.setdefault(name, Saving()), saving)
    if by == "source":
        return [(name, merged[name]) for name in SOURCES.values() if name in merged]
    if by == "day":
        return sorted(merged.items())
    return sorted(
        merged.items(), key=lambda item: (item[0] == FIXED_COST, -round(item[1].cost, 9), item[0])
    )


def _row(saving: Saving, bill: float, with_counts: bool) -> Row:
    row: Row = {
        "saved_tokens": round(saving.tokens),
        "saved_cost": saving.cost,
        "share_of_bill": ratio(saving.cost, bill),
        "saved_cost_after_retrievals": saving.after_retrievals,
        "share_after_retrievals": ratio(saving.after_retrievals, bill),
        "achieved_cost": saving.achieved,
    }
    if saving.bill or not with_counts:
        row["bill"] = saving.bill or None
    if with_counts:
        row |= {name: saving.results.get(name, 0) for name in COUNTS}
        row["retrieval_rate"] = ratio(row["retrievals"], row["lossy"])
        row["break_even_rate"] = None
        if row["lossy"] and saving.if_all_retrieved is not None:
            # The saving falls in a straight line from no retrievals to all of them.
            row["break_even_rate"] = ratio(
                max(saving.cost, 0.0), saving.cost - saving.if_all_retrieved
            )
    return row


def _columns(by: str, total: Saving) -> list[Column]:
    columns = [Column("name", by, "path" if by == "session" else "text")]
    if by in GROUPS:
        columns.append(Column("bill", "bill", "dollars"))
    columns += [
        Column("saved_tokens", "tokens\nsaved", "tokens"),
        Column("saved_cost", "saved,\nbest case", "dollars"),
        Column("saved_cost_after_retrievals", "after\nretrievals", "dollars"),
        Column("share_after_retrievals", "share\nof bill", "share"),
    ]
    if by in ("tool", "kind"):
        columns += [
            Column("retrieval_rate", "needed\nagain", "share"),
            Column("break_even_rate", "breaks\neven at", "share"),
        ]
    if total.achieved is not None:
        columns.append(Column("achieved_cost", "already\nachieved", "dollars"))
    return columns


def _results_table(by: str, rows: list[Row], total: Row) -> Table:
    def with_reasons(row: Row) -> Row:
        counts = {reason: row[f"skipped_{reason.replace('-', '_')}"] for reason in SKIP_REASONS}
        ranked = sorted(filter(counts.get, counts), key=lambda reason: -counts[reason])
        return row | {"reasons": ", ".join(f"{counts[reason]}\u00a0{reason}" for reason in ranked)}

    columns = [
        Column("name", by),
        Column("seen", "results\nseen", "count"),
        Column("compressed", "com-\npressed", "count"),
        Column("claimed_tokens", "tokens cut:\nsift claims", "tokens"),
        Column("removed_tokens", "\nmeasured", "tokens"),
    ]
    if by == "tool":
        columns.append(Column("reasons", "skipped"))
    return Table("results", columns, [with_reasons(row) for row in rows if row["seen"]], total)


def _verdict(
    sessions: list[Surveyed[SessionSavings]],
    sources: list[str],
    total: Saving,
    bill: float,
    unpriced: int,
) -> str:
    if not sources:
        return "No extension is switched on, so nothing changes."
    policy = next(
        (each.result.policy for each in sessions if "compaction" in each.result.sources), "dp"
    )
    names = [SOURCE_NAMES.get(source) or POLICY_NAMES[policy] for source in sources]
    subject = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    if unpriced and not bill:
        return (
            f"The usage is unpriced; {subject} would have {words.saves_tokens(total.tokens)}"
            " in the best case."
        )
    sentence = (
        f"Over {words.counted(len(sessions), 'session')}, {subject} would have"
        f" {words.saves(total.after_retrievals, bill)}"
    )
    if abs(total.cost - total.after_retrievals) >= 0.00005:
        sentence += f" after retrievals (best case: {words.dollars(total.cost)} saved)"
    if overflows := sum(len(each.result.caveats.overflow_lines) for each in sessions):
        sentence += f", but {words.counted(overflows, 'request')} would have overflowed the window"
    if total.achieved is not None:
        sentence += (
            "; extensions that were already on"
            f" {words.saves(total.achieved, bill + total.achieved)}"
        )
    return sentence + "."


def _risks(total: Saving) -> list[str]:
    count = total.results.get
    if not count("compressed"):
        return []
    return [
        f"sift's risks: the model later needed {count('retrievals', 0):,} of"
        f" {words.counted(count('lossy', 0), 'cut result')}"
        f" ({count('reruns', 0):,} after the stash expired), for"
        f" {words.counted(count('risky_edits', 0), 'edit')} among other uses;"
        f" {words.counted(count('made_larger', 0), 'result')} grew in real tokens;"
        f" {words.counted(count('dead_markers', 0), 'marker leads', 'markers lead')} nowhere;"
        f" {words.counted(count('leaked_placeholders', 0), 'tag placeholder')} leaked. `siftkit"
        " diff` shows them."
    ]


def tools_that_lose(groups: list[tuple[str, Saving]]) -> list[str]:
    """A name with a comma cannot be written in the variable."""
    return [
        name
        for name, each in groups
        if name != FIXED_COST and each.after_retrievals < -NOTICEABLE_DOLLARS and "," not in name
    ]


def _advise_exclusions(
    report: Report, groups: list[tuple[str, Saving]], excluded: tuple[str, ...]
) -> None:
    from shlex import quote

    losing = tools_that_lose(groups)
    value = ",".join(sorted({*excluded, *losing}))
    for row in report.rows:
        row["exclude"] = row["name"] in (*excluded, *losing)
    report.extra["sift_excluded_tools"] = value
    heading = (
        f"sift loses money on {words.some(losing, 6)}, so set"
        if losing
        else "No tool loses money under sift, so keep"
    )
    report.snippets[heading] = f"export SIFT_EXCLUDED_TOOLS={quote(value)}"
