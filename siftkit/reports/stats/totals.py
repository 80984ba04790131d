"""`stats`: the bill by session, project, model, day or month."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from siftkit.agents.known import AGENTS
from siftkit.history.bill_job import BilledSession, BillJob
from siftkit.history.history import History, SessionResult
from siftkit.notes import Note, Rank
from siftkit.reports import words
from siftkit.reports.naming import SESSION_COLUMNS, project_of, session_fields
from siftkit.reports.report import Column, Report, Row, Table, ratio, summed, summed_by
from siftkit.reports.spending import (
    Spending,
    known,
    mostly_unpriced,
    pricing_notes,
    spending,
    spending_by,
)
from siftkit.reports.top_rows import REST

STAGED_NOTE = Note(
    "These sessions are simulated; the figures are those recorded before any stage ran.",
    "these sessions are simulated; the figures are the recorded ones",
    Rank.FIGURES,
)
_OWN, _SUBAGENTS = "own", "subagents"
_PERIODS = ("day", "month")
_COSTS = (Column("cost", "cost", "dollars"), Column("missed_cost", "lost to\nmisses", "dollars"))

Groups = dict[str, Spending]


class StatsJob(BillJob[Groups], frozen=True):
    by: str
    result = Groups

    def run(self, session: BilledSession) -> Groups:
        if self.by == "session":
            steps = session.trace.steps
            return spending_by(session, lambda at: _SUBAGENTS if steps[at].subagents else _OWN)
        return spending(session, self.by)


def totals(history: History, by: str) -> Report:
    return stats_report(history.survey(StatsJob("session" if by == "project" else by)), by)


def stats_report(sessions: list[SessionResult[Groups]], by: str) -> Report:
    for each in sessions:
        mark_subagent(each, each.result.values())
    total = summed(Spending(), (sums for each in sessions for sums in each.result.values()))
    rows, table = _by_session(sessions) if by == "session" else _by_group(sessions, by)
    table.total = whole = spending_row(total)
    verdict = verdict_on(total, sessions) + _cost_by_agent(sessions)
    return Report(rows, [known(table)], whole, verdict, notes_on(total, sessions))


def _cost_by_agent(sessions: list[SessionResult[Groups]]) -> str:
    """Give each agent's share of the bill, if there are several."""
    spent = summed_by((each.agent, sums) for each in sessions for sums in each.result.values())
    bill = sum(each.cost for each in spent.values())
    if len(spent) < 2 or not bill:
        return ""
    names = sorted(spent, key=lambda name: -spent[name].cost)
    rest = [round(spent[name].cost / bill, 3) for name in names[1:]]
    shares = zip(names, [1 - sum(rest), *rest], strict=True)  # so that they add up as printed
    parts = [f"{words.percent(share)} {AGENTS[name].title}'s" for name, share in shares]
    return f" The bill is {words.listed(parts)}."


def mark_subagent(session: SessionResult[Any], spent: Iterable[Spending]) -> None:
    """A subagent's own file does not say that it is one."""
    for sums in spent if session.parent is not None else ():
        sums.subagent_cost = sums.cost


def _by_session(sessions: list[SessionResult[Groups]]) -> tuple[list[Row], Table]:
    """Programs get a row for each file. People get each session that they started, and under it
    one row for its subagents, whether or not those have files."""
    rows = [
        {"file": each.file}
        | session_fields(each)
        | {"parent": None if each.parent is None else sessions[each.parent].file}
        | spending_row(summed(Spending(), each.result.values()))
        for each in sessions
    ]
    members: defaultdict[int, list[tuple[str, Spending]]] = defaultdict(list)
    for index, root in enumerate(_roots(sessions)):
        own = sessions[index].result.items()
        members[root] += [(name if index == root else _SUBAGENTS, sums) for name, sums in own]
    families = {root: {_OWN: Spending()} | summed_by(each) for root, each in members.items()}
    shown = []
    for root in sorted(
        families, key=lambda root: _rank(summed(Spending(), families[root].values()))
    ):
        for name, sums in families[root].items():
            naming = rows[root] if name == _OWN else {"session_name": "+ subagents"}
            shown.append(naming | spending_row(sums))
    columns = [
        *SESSION_COLUMNS,
        Column("prompt_tokens", "prompt\ntokens", "tokens"),
        Column("output_tokens", "output\ntokens", "tokens"),
        *_COSTS,
    ]
    return rows, Table("rows", columns, shown, rest=_sessions_among)


def _sessions_among(rows: list[Row]) -> Row:
    return {REST: sum("file" in row for row in rows) or len(rows)}


def _roots(sessions: list[SessionResult[Groups]]) -> list[int]:
    """For each session, the one at the top of its chain of parents."""
    roots: dict[int, int] = {}
    for index in range(len(sessions)):
        chain, at = set(), index
        while at not in roots and at not in chain:
            chain.add(at)
            at = at if (parent := sessions[at].parent) is None else parent
        roots |= dict.fromkeys(chain, roots.get(at, at))
    return [roots[index] for index in range(len(sessions))]


def _by_group(sessions: list[SessionResult[Groups]], by: str) -> tuple[list[Row], Table]:
    merged = summed_by(
        (project_of(each) if by == "project" else name, sums)
        for each in sessions
        for name, sums in each.result.items()
    )
    names = sorted(merged)
    if by not in _PERIODS:
        names.sort(key=lambda name: _rank(merged[name]))
    rows = [{by: name} | spending_row(merged[name]) for name in names]
    columns = [
        Column(by, by, "path" if by == "project" else "text"),
        Column("input_tokens", "input", "tokens"),
        Column("output_tokens", "output", "tokens"),
        Column("cache_read_tokens", "cache\nread", "tokens"),
        Column("cache_write_tokens", "cache\nwrite", "tokens"),
        *_COSTS,
    ]
    return rows, Table("rows", columns, rows, keeps_last=by in _PERIODS)


def _rank(sums: Spending) -> tuple[float, int]:
    return -sums.cost, -sums.prompt_tokens


def spending_row(sums: Spending) -> Row:
    return sums.fields() | {
        "prompt_tokens": sums.prompt_tokens,
        "cache_hit_rate": ratio(sums.cache_read_tokens, sums.prompt_tokens),
    }


def notes_on(total: Spending, sessions: list[SessionResult[Any]]) -> list[str]:
    return pricing_notes(total) + [STAGED_NOTE] * sessions[0].staged


def verdict_on(total: Spending, sessions: list[SessionResult[Any]], with_parts: bool = True) -> str:
    """Say what the sessions cost and, `with_parts`, how much went on misses and subagents."""
    children = sum(each.parent is not None for each in sessions)
    subject = words.counted(len(sessions) - children, "session")
    if children:
        subject += f" and {words.counted(children, 'subagent session')}"
    if total.unpriced_tokens and not total.cost:
        return f"{subject} used {total.unpriced_tokens:,} tokens, all unpriced."
    unknown = words.counted(total.replies_without_usage, "reply", "replies")
    if total.replies_without_usage and not total.cost:
        return f"The cost of {subject} is unknown: no usage is recorded for {unknown}."
    sentence = f"{subject} cost {'at least ' * total.is_lower_bound}{words.dollars(total.cost)}"
    if total.repriced_tokens:
        sentence += " at the prices given"
    if total.replies_without_usage:
        sentence += f" plus the unknown cost of {unknown} without usage"
    if total.unpriced_tokens and not total.is_mostly_unpriced:
        sentence += f" plus {total.unpriced_tokens:,} unpriced tokens"
    if with_parts and total.missed_cost:
        misses = words.counted(total.cache_misses, "cache miss", "cache misses")
        sentence += f", of which {words.dollars(total.missed_cost)} was lost to {misses}"
    if with_parts and total.subagent_cost:
        sentence += f". Subagents spent {words.dollars(total.subagent_cost)} of the whole"
    return f"{sentence}.{mostly_unpriced(total)}"
