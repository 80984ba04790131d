"""`stats`: the bill by session, model or day."""

from msgspec.structs import asdict

from siftkit.history.history import History, Surveyed
from siftkit.history.job import Case, Job
from siftkit.reports import words
from siftkit.reports.report import Column, Report, Row, Table, add_to, ratio, summed
from siftkit.reports.spending import Spending, pricing_notes, spending

STAGED_NOTE = "These sessions are simulated; the figures are those recorded before any stage ran."


class StatsJob(Job[dict[str, Spending]], frozen=True):
    by: str
    result = dict[str, Spending]
    needs_sizes = False

    def run(self, case: Case) -> dict[str, Spending]:
        return spending(case, self.by)


def stats(history: History, by: str = "session") -> Report:
    # These two need sizes, and so numpy, which the bill does not.
    if by == "context":
        from siftkit.reports.stats.context import context

        return context(history)
    if by == "accuracy":
        from siftkit.reports.stats.accuracy import accuracy

        return accuracy(history)
    return stats_report(history.survey(StatsJob(by)), by)


def stats_report(sessions: list[Surveyed[dict[str, Spending]]], by: str) -> Report:
    key = "file" if by == "session" else by
    if by == "session":
        groups = [(each.file, each.result[""]) for each in sessions]
    else:
        merged: dict[str, Spending] = {}
        for each in sessions:
            for name, sums in each.result.items():
                add_to(merged.setdefault(name, Spending()), sums)
        groups = sorted(
            merged.items(), key=lambda item: (-item[1].cost if by == "model" else 0, item[0])
        )
    total = summed(Spending(), (sums for _, sums in groups))
    rows = [{key: name} | _row(sums) for name, sums in groups]
    columns = [
        Column(key, by, "path" if by == "session" else "text"),
        Column("input_tokens", "input", "tokens"),
        Column("output_tokens", "output", "tokens"),
        Column("cache_read_tokens", "cache\nread", "tokens"),
        Column("cache_write_tokens", "cache\nwrite", "tokens"),
        Column("cost", "cost", "dollars"),
        Column("missed_cost", "lost to\nmisses", "dollars"),
    ]
    notes = pricing_notes(total) + [STAGED_NOTE] * sessions[0].staged
    table = Table("rows", columns, rows, _row(total))
    return Report(rows, [table], table.total, _verdict(total, len(sessions)), notes)


def _row(sums: Spending) -> Row:
    return asdict(sums) | {"cache_hit_rate": ratio(sums.cache_read_tokens, sums.prompt_tokens)}


def _verdict(total: Spending, sessions: int) -> str:
    subject = words.counted(sessions, "session")
    if total.unpriced_tokens and not total.cost:
        return f"{subject} used {total.unpriced_tokens:,} tokens, all unpriced."
    unknown = words.counted(total.replies_without_usage, "reply", "replies")
    if total.replies_without_usage and not total.cost:
        return f"The cost of {subject} is unknown: no usage is recorded for {unknown}."
    sentence = f"{subject} cost {words.dollars(total.cost)}"
    if total.repriced_tokens:
        sentence += " at the prices given"
    if total.replies_without_usage:
        sentence += f" plus the unknown cost of {unknown} without usage"
    if total.unpriced_tokens:
        sentence += f" plus {total.unpriced_tokens:,} unpriced tokens"
    if total.missed_cost:
        misses = words.counted(total.cache_misses, "cache miss", "cache misses")
        sentence += f", of which {words.dollars(total.missed_cost)} was lost to {misses}"
    return sentence + "."
