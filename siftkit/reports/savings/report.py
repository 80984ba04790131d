"""This builds the `savings` report: the tokens and dollars saved, by source or by group."""

from siftkit.errors import SettingError
from siftkit.history.history import History, SessionResult
from siftkit.notes import Note, Rank
from siftkit.reports import caveats, ranges, words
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
from siftkit.reports.savings.fields import cautious_end, qualifications, rereading, saved_fields
from siftkit.reports.savings.job import SavingsJob, SessionSavings
from siftkit.reports.savings.saving import Saving

_WITH_OWN_BILL = ("session", "project", "model", "day", "month")
_IN_TIME = ("day", "month")
GROUPINGS = ("source", "tool", "kind", "section", *_WITH_OWN_BILL)
_SHARES = {
    "share_after_retrievals": "saved_cost_after_retrievals",
    "share_cautious": "saved_cost_cautious",
}
_NEEDS_STAGE = {"tool": "sift", "kind": "sift", "section": "slim"}
_BEFORE_OWN_SETTINGS = (
    "sift is counted before your compaction settings; `try` counts it after them."
)

Sessions = list[SessionResult[SessionSavings]]


def savings(history: History, by: str = "source") -> Report:
    sessions = history.survey(SavingsJob("session" if by == "project" else by))
    report = savings_report(sessions, by)
    if history.choices.pi and any("sift" in each.result.sources for each in sessions):
        report.notes.append(Note(_BEFORE_OWN_SETTINGS, rank=Rank.FIGURES))
    return report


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
    if by == "session":
        shown = [
            row | {"replies_without_usage": each.spent.replies_without_usage}
            for row, each in zip(shown, every, strict=True)
        ]
    elif bill.is_unknown:
        shown = [row | {"replies_without_usage": bill.replies_without_usage} for row in shown]
    if by not in ("source", *_IN_TIME):  # what loses much matters as much as what saves much
        shown.sort(key=lambda row: -abs(round(ranges.judged_saving(row), 9)))
    rest = _rest_of_groups if by in _WITH_OWN_BILL else _rest_of_parts
    columns = _columns(by, total, [*rows, total_row])
    tables = [Table("rows", columns, shown, total_row, keeps_last=by in _IN_TIME, rest=rest)]
    if by in ("tool", "kind"):
        tables.append(_results_table(by, rows, total_row))
    report = Report(rows, tables, total_row, _verdict(sessions, titles, total, bill))
    report.notes = _risks(total, titles) + caveats.notes(
        (each.file, each.result.caveats) for each in sessions
    )
    if by == "tool" and bill.cost:
        subject = words.listed(list(titles.values()))
        _note_losing_tools(report, dict(groups), sessions[0].result.excluded, subject)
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
        **saved_fields(saving),
        "share_of_bill": ratio(saving.before_loss, bill),
        "share_after_retrievals": ratio(saving.after_loss, bill),
        "share_cautious": None if saving.cautious_unknown else ratio(saving.cautious, bill),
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
    bill = sum(row["bill"] or 0 for row in rows)
    saved = {share: [row[key] for row in rows] for share, key in _SHARES.items()}
    return {key: None if None in own else ratio(sum(own), bill) for key, own in saved.items()}


def _rest_of_parts(rows: list[Row]) -> Row:
    """Add up the rows' shares, which are all of the one bill."""
    shares = {key: [row[key] for row in rows] for key in _SHARES}
    return {key: None if None in own else sum(own) for key, own in shares.items()}


def _columns(by: str, total: Saving, rows: list[Row]) -> list[Column]:
    columns = [Column("name", by, "path" if by == "project" else "text")]
    if by == "session":
        columns = [*SESSION_COLUMNS]
    if by in _WITH_OWN_BILL:
        columns.append(Column("bill", "bill", "dollars"))
    columns.append(Column("saved_tokens", "tokens\nsaved", "tokens"))
    # A later source may win back what an earlier one lost, so only their total has both figures.
    if by not in ("source", *_WITH_OWN_BILL):
        columns.append(Column("saved_cost", "saved if\nnothing is\nread again", "dollars"))
    columns.append(ranges.column())
    # Two ranges leave no room for a name, and a saving above the bill is no share of it.
    is_range = ranges.is_range(cautious_end(total), total.after_loss)
    has_room = not is_range or by not in ("session", "project", "model", "tool", "kind")
    if has_room and all((row["share_after_retrievals"] or 0) <= 1 for row in rows):
        share = Column("share_after_retrievals", "share\nof bill", "share", low="share_cautious")
        columns.append(share)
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
        Column("compressed", "results\nchanged", "count"),
        Column("claimed_tokens", "tokens cut:\nsift claims", "tokens"),
        Column("removed_tokens", "\nmeasured", "tokens"),
    ]
    if by == "tool":
        columns.append(Column("reasons", "skipped"))
    seen = [with_reasons(row) for row in rows if row["seen"]]
    seen.sort(key=lambda row: (-abs(row["removed_tokens"]), -row["seen"]))
    return Table("results", columns, seen, total)


def _verdict(sessions: Sessions, titles: dict[str, str], total: Saving, bill: caveats.Bill) -> str:
    if not titles:
        return "No extension is switched on, so nothing changes."
    subject = words.listed(list(titles.values()))
    every = [each.result.caveats for each in sessions]
    if bill.unpriced_tokens and not bill.cost:
        return (
            f"The usage is unpriced; {subject} would have {words.saves_tokens(total.tokens)} if"
            f" nothing was read again.{caveats.destroyed(every).sentence()}{bill.additions()}"
        )
    if bill.is_unknown:
        return f"What {subject} would have saved is unknown: no reply records its usage."
    saves = ranges.saves(cautious_end(total), total.after_loss, bill.whole(total.before_loss))
    said = f"Over {words.counted(len(every), 'session')}, {subject} would have {saves}"
    said += rereading(total)
    if overflows := sum(len(each.overflow_lines) for each in every):
        said += f", but {words.counted(overflows, 'request')} would have overflowed the window"
    savings = [summed(Saving(), each.result.rows.values()) for each in sessions]
    said += "." + qualifications(list(zip(every, savings, strict=True)))
    if total.achieved is not None:
        said += f" Extensions that were already on {words.change(total.achieved)} besides."
    return said + bill.additions()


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
    return [Note(whole, brief, Rank.CONTEXT if count("lossy") else Rank.DETAIL)]


def tools_that_lose(tools: dict[str, Saving]) -> tuple[str, ...]:
    losing = (name for name, each in tools.items() if each.cautious < -NOTICEABLE_DOLLARS)
    return tuple(sorted(set(losing) - {FIXED_COST}))


def _note_losing_tools(
    report: Report, tools: dict[str, Saving], excluded: tuple[str, ...], subject: str
) -> None:
    losing = tools_that_lose(tools)
    for row in report.rows:
        row["exclude"] = row["name"] in (*excluded, *losing)
    report.extra["sift_excluded_tools"] = ",".join(sorted({*excluded, *losing}))
    worst = sorted(losing, key=lambda name: tools[name].cautious)
    if named := [name for name in worst if tools[name].cautious <= -0.005]:
        losses = [f"{name} ({_loss(tools[name])})" for name in named]
        is_sure = all(tools[name].after_loss < 0 for name in named)
        verb = "loses" if is_sure else "may lose"
        report.verdict += f" {subject} {verb} money on {words.some(losses, 4)}."
    elif worst:
        report.verdict += f" {subject} loses less than a cent on {words.some(worst, 4)}."


def _loss(saving: Saving) -> str:
    if saving.after_loss < 0:
        return ranges.span(-saving.after_loss, -saving.cautious)
    return f"up to {words.dollars(-saving.cautious)}"
