"""The table of sizes sets today's settings and the advice beside every size that was tried."""

from shlex import join

from siftkit.advice.pi import commands
from siftkit.advice.search import at_size
from siftkit.reports import ranges
from siftkit.reports.report import Column, Row, Table, ratio
from siftkit.reports.tune import phrases
from siftkit.reports.tune.plan import Plan
from siftkit.reports.tune.steps import saved_fields
from siftkit.scenario.choices import Choices
from siftkit.settings.model import Values


def size_rows(plan: Plan, choices: Choices) -> list[Row]:
    """List the states that differ from each other, from the gentlest. The advice is last."""
    search, trials, start = plan.search, plan.trials, plan.repaired
    rows = [_row(plan, plan.now, choices)]
    seen = {(trials.cost(each), trials.compactions(each)) for each in (plan.now, start, plan.final)}
    for size in reversed(search.sizes(start)):
        state = at_size(start, size)
        if (figures := (trials.cost(state), trials.compactions(state))) not in seen:
            objection = search.size_objection(start, size, thorough=False)
            why = phrases.objected(objection)
            why += " after the repair" * bool(plan.repairs and "$" in why)
            rows.append(_row(plan, state, choices) | {"ruled_out": why})
            seen.add(figures)
    if plan.final != plan.now:
        size = plan.size or plan.final["compact_at"]
        is_partial = plan.final != plan.final_for_all and plan.size
        name = phrases.described(plan.final, plan.agent.title, size)
        name += ", listed models" * bool(is_partial)
        rows.append(_row(plan, plan.final, choices) | {"settings": name, "compact_at": size})
    return rows


def size_table(rows: list[Row], has_repairs: bool) -> Table:
    """Mark today's row and the advised one. Savings start where the objections do."""
    marks = [" (now)" if row["current"] else " (advised)" * row["recommended"] for row in rows]
    shown = [row | {"label": row["settings"] + mark} for row, mark in zip(rows, marks, strict=True)]
    saves = ranges.column("saves")
    if has_repairs:
        title, low = "saves, after\nthe repair", "saved_after_repairs_cautious"
        saves = Column("saved_after_repairs", title, "dollars", low=low)
    columns = [
        Column("label", "settings"),
        saves,
        Column("requests_per_compaction", "requests per\nsummary", "count"),
        Column("ruled_out", "ruled out, as it would have"),
    ]
    return Table("rows", columns, shown, top=None)


def _row(plan: Plan, state: Values, choices: Choices) -> Row:
    trials, outcomes = plan.trials, plan.trials[state]
    compactions, requests = trials.compactions(state), plan.requests
    older, newer, older_now, newer_now = (
        sum(trials[each][at].cost for at in part)
        for each in (state, plan.now)
        for part in (trials.older, trials.newer)
    )
    tails = [each.least_kept for each in outcomes if each.least_kept is not None]
    since_repair = trials.gain(plan.repaired, state) if plan.repairs and state != plan.now else None
    exported = plan.variables(state)
    return {
        "settings": phrases.described(state, plan.agent.title),
        "policy": state["policy"],
        "compact_at": state["compact_at"],
        "cost": sum(each.cost for each in trials.of_whole_history(state)),
        **saved_fields(trials.gain(plan.now, state)),
        "saved_after_repairs": since_repair and since_repair.after_retrievals,
        "saved_after_repairs_cautious": since_repair and since_repair.cautious,
        "older_cost": older,
        "newer_cost": newer if trials.newer else None,
        "older_change": ratio(older - older_now, older_now),
        "newer_change": ratio(newer - newer_now, newer_now),
        "compactions": compactions,
        "requests_per_compaction": round(requests / compactions) if compactions else None,
        "most_compactions": max(each.with_rereads.compactions for each in outcomes),
        "least_kept_tokens": min(tails, default=None),
        "overflows": sum(each.with_rereads.overflows for each in outcomes),
        "ruled_out": "",
        "current": state == plan.now,
        "recommended": state == plan.final,
        "variables": " ".join(f"{name}={value}" for name, value in exported.items()),
        "options": join(commands.replay_options(state, choices, plan.agent.name)),
        "agent": plan.agent.name,
    }
