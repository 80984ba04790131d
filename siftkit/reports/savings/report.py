"""`savings`: tokens and dollars saved, by source or by group."""

from siftkit.errors import SettingError
from siftkit.history.history import History, Surveyed
from siftkit.notes import Note
from siftkit.reports import caveats, words
from siftkit.reports.naming import SESSION_COLUMNS, project_of, session_fields
from siftkit.reports.report import (
    NOTICEABLE_DOLLARS,
    Column,
    Report,
    Row,
    Table,
    ratio,
    summed,
    summed_by,
)
from siftkit.reports.savings.by_result import COUNTS, FIXED_COST, SKIP_REASONS
from siftkit.reports.savings.job import SavingsJob, SessionSavings
from siftkit.reports.savings.saving import Saving

_WITH_OWN_BILL = ("session", "project", "model", "day", "month")
_IN_TIME = ("day", "month")
GROUPINGS = ("source", "tool", "kind", "section", *_WITH_OWN_BILL)
_NEEDS_STAGE = {"tool": "sift", "kind": "sift", "section": "slim"}

Sessions = list[Surveyed[SessionSavings]]


def savings(history: History, by: str = "source") -> Report:
    return savings_report(history.survey(SavingsJob("session" if by == "project" else by)), by)


def savings_report(sessions: Sessions, by: str) -> Report:
    titles = {label: title for each in sessions for label, title in each.result.sources.items()}
    if by in _NEEDS_STAGE and not titles:
        stage = _NEEDS_STAGE[by]
        raise SettingError(
            f"--by-{by} splits the saving of {stage}, which is off here; add --{stage}"
        )
    every = [each.result.caveats for each in sessions]
    bill = caveats.Bill.of(every)
    groups = _groups(sessions, by)
    total = summed(Saving(), (saving for _, saving in groups))
    with_counts = by in ("tool", "kind") or bool(total.results) or "sift" in titles
    with_counts &= by in ("source", "tool", "kind")
    rows = []
    for name, saving in groups:
        own = saving.bill if by in _WITH_OWN_BILL else bill.cost
        unpriced = saving.unpriced if by in _WITH_OWN_BILL else bill.unpriced_tokens
        rows.append({"name": name} | _row(saving, own, with_counts) | {"unpriced_tokens": unpriced})
    if by == "session":
        rows = [
            row | {"file": each.file} | session_fields(each)
            for row, each in zip(rows, sessions, strict=True)
        ]
    total_row = _row(total, bill.cost, with_counts) | bill.fields()
    # Beside a priced bill, a source that saves nothing is not for that reason unpriced.
    shown: list[Row] = [
        row | {"unpriced_tokens": 0} if bill.cost and by not in _WITH_OWN_BILL else row
        for row in rows
    ]
    if by == "source":
        shown = _with_running_sums(shown)
    elif by not in _IN_TIME:  # what loses much matters as much as what saves much
        shown.sort(key=lambda row: -abs(round(row["saved_cost_after_retrievals"], 9)))
    rest = _rest_of_groups if by in _WITH_OWN_BILL else _rest_of_parts
    columns = _columns(by, total)
    tables = [Table("rows", columns, shown, total_row, keeps_last=by in _IN_TIME, rest=rest)]
    if by in ("tool", "kind"):
        tables.append(_results_table(by, rows, total_row))
    doubt = caveats.doubt(
        (each.result.caveats, sum(row.after_loss for row in each.result.rows.values()))
        for each in sessions
    )
    report = Report(rows, tables, total_row, _verdict(every, titles, total, bill) + doubt)
    report.verdict += bill.additions() * (bool(titles) and not bill.is_unknown)
    report.notes = _risks(total, titles) + caveats.notes(
        (each.file, each.result.caveats) for each in sessions
    )
    if by == "tool" and bill.cost:
        _note_losing_tools(report, dict(groups), sessions[0].result.excluded)
    if titles and bill.cost:
        report.verdict += " `siftkit tune` says what to change."
    return report


def _groups(sessions: Sessions, by: str) -> list[tuple[str, Saving]]:
    if by == "session":
        return [(each.file, each.result.rows[""]) for each in sessions]
    merged = summed_by(
        (project_of(each) if by == "project" else name, saving)
        for each in sessions
        for name, saving in each.result.rows.items()
    )
    if by == "source":
        return list(merged.items())
    if by in _IN_TIME:
        return sorted(merged.items())
    return sorted(
        merged.items(),
        key=lambda item: (item[0] == FIXED_COST, -round(item[1].before_loss, 9), item[0]),
    )


def _row(saving: Saving, bill: float, with_counts: bool) -> Row:
    row: Row = {
        "saved_tokens": round(saving.tokens),
        "saved_cost": saving.before_loss,
        "share_of_bill": ratio(saving.before_loss, bill),
        "saved_cost_after_retrievals": saving.after_loss,
        "share_after_retrievals": ratio(saving.after_loss, bill),
        "saved_cost_after_edit_retrievals": saving.after_edits,
        "achieved_cost": saving.achieved,
    }
    if saving.bill or not with_counts:
        row["bill"] = saving.bill or None
    if with_counts:
        row |= {name: saving.results.get(name, 0) for name in COUNTS}
        rate = row["retrieval_rate"] = ratio(row["retrievals"], row["lossy"])
        # At what this row's own re-reads cost, so it loses money just when it is above that rate.
        loss = saving.before_loss - saving.after_loss
        is_known = rate and loss > NOTICEABLE_DOLLARS
        row["break_even_rate"] = (
            max(saving.before_loss, 0) / loss * (rate or 0) if is_known else None
        )
    return row


def _rest_of_groups(rows: list[Row]) -> Row:
    saved = sum(row["saved_cost_after_retrievals"] for row in rows)
    return {"share_after_retrievals": ratio(saved, sum(row["bill"] or 0 for row in rows))}


def _rest_of_parts(rows: list[Row]) -> Row:
    """Their shares are all of the one bill."""
    shares = [row["share_after_retrievals"] for row in rows]
    so_far = {key: rows[-1].get(key) for key in ("before_so_far", "after_so_far")}
    return so_far | {"share_after_retrievals": None if None in shares else sum(shares)}


def _with_running_sums(rows: list[Row]) -> list[Row]:
    """A compaction may win back what a stage lost, so only whole scenarios are set side by side."""
    before = after = 0.0
    summed_rows = []
    for row in rows:
        before, after = before + row["saved_cost"], after + row["saved_cost_after_retrievals"]
        summed_rows.append(row | {"before_so_far": before, "after_so_far": after})
    return summed_rows


def _columns(by: str, total: Saving) -> list[Column]:
    columns = [Column("name", by, "path" if by == "project" else "text")]
    if by == "session":
        columns = [*SESSION_COLUMNS]
    if by in _WITH_OWN_BILL:
        columns.append(Column("bill", "bill", "dollars"))
    columns.append(Column("saved_tokens", "tokens\nsaved", "tokens"))
    if by not in ("source", "session"):
        columns.append(Column("saved_cost", "saved\nbefore\nloss", "dollars"))
    columns += [
        Column("saved_cost_after_retrievals", "saved\nafter\nloss", "dollars"),
        Column("share_after_retrievals", "share\nof bill", "share"),
    ]
    if by == "source":
        columns += [
            Column("before_so_far", "with those above:\nbefore loss", "dollars"),
            Column("after_so_far", "\nafter", "dollars"),
        ]
    if by in ("tool", "kind"):
        columns.append(Column("retrieval_rate", "read\nagain", "share"))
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
    seen = [with_reasons(row) for row in rows if row["seen"]]
    seen.sort(key=lambda row: (-abs(row["removed_tokens"]), -row["seen"]))
    return Table("results", columns, seen, total)


def _verdict(
    every: list[caveats.Caveats], titles: dict[str, str], total: Saving, bill: caveats.Bill
) -> str:
    if not titles:
        return "No extension is switched on, so nothing changes."
    subject = words.listed(list(titles.values()))
    if bill.unpriced_tokens and not bill.cost:
        saves = words.saves_tokens(total.tokens)
        return f"The usage is unpriced; {subject} would have {saves} before loss."
    if bill.is_unknown:
        return f"What {subject} would have saved is unknown: no reply records its usage."
    sessions = words.counted(len(every), "session")
    sentence = f"Over {sessions}, {subject} would have {words.saves(total.after_loss, bill.cost)}"
    if total.before_loss - total.after_loss >= 0.00005:
        before, edits = map(words.change, (total.before_loss, total.after_edits))
        sentence += (
            f" after loss ({before} before loss; {edits} if only edits needed the lost text)"
        )
    if overflows := sum(len(each.overflow_lines) for each in every):
        sentence += f", but {words.counted(overflows, 'request')} would have overflowed the window"
    if total.achieved is not None:
        already = words.saves(total.achieved, bill.cost + total.achieved)
        sentence += f"; extensions that were already on {already}"
    return f"{sentence}."


def _risks(total: Saving, titles: dict[str, str]) -> list[str]:
    count = total.results.get
    if not count("compressed") or "sift" not in titles:
        return []
    brief = (
        f"sift's risk: {count('retrievals', 0):,} of {count('lossy', 0):,} cut results were needed"
        " again; see `siftkit diff`."
    )
    whole = (
        f"sift's risks: the model later needed {count('retrievals', 0):,} of"
        f" {words.counted(count('lossy', 0), 'cut result')}"
        f" ({count('reruns', 0):,} after the stash expired), for"
        f" {words.counted(count('risky_edits', 0), 'edit')} among other uses;"
        f" {words.counted(count('made_larger', 0), 'result')} grew in real tokens;"
        f" {words.counted(count('dead_markers', 0), 'marker leads', 'markers lead')} nowhere;"
        f" {words.counted(count('leaked_placeholders', 0), 'tag placeholder')} leaked. `siftkit"
        " diff` shows them."
    )
    return [Note(whole, brief)]


def tools_that_lose(tools: dict[str, Saving]) -> tuple[str, ...]:
    losing = (name for name, each in tools.items() if each.after_loss < -NOTICEABLE_DOLLARS)
    return tuple(sorted(set(losing) - {FIXED_COST}))


def _note_losing_tools(report: Report, tools: dict[str, Saving], excluded: tuple[str, ...]) -> None:
    losing = tools_that_lose(tools)
    for row in report.rows:
        row["exclude"] = row["name"] in (*excluded, *losing)
    report.extra["sift_excluded_tools"] = ",".join(sorted({*excluded, *losing}))
    if losing:
        report.verdict += f" It loses money on {words.some(losing, 6)}."
