"""The verdict says what the sessions cost, and what the advice would save of that."""

from siftkit.advice.objections import LEAST_DOLLARS, REQUESTS_PER_COMPACTION, ObjectionReason, harm
from siftkit.reports import ranges, words
from siftkit.reports.report import Row, summed
from siftkit.reports.spending import Spending, mostly_unpriced, unpriced_models
from siftkit.reports.tune.plan import Plan

RELATIVES = "oh-my-pi or OpenClaw"
_FEWEST_FOR_A_PACE = 5  # summaries


def verdict(plan: Plan, extra: Row, has_options: bool) -> list[str]:
    """Give the opening lines. `has_options` says that options stand in for today's settings."""
    spent = summed(Spending(), (each.caveats.spent for each in plan.profiles))
    agent = plan.agent.title if plan.setup else RELATIVES
    children = sum(each.parent is not None for each in plan.sessions)
    sessions = f"Your {words.counted(len(plan.sessions) - children, f'{agent} session')}"
    sessions += f" and {words.counted(children, 'subagent session')}" * bool(children)
    if spent.is_unknown:
        return [f"{sessions} recorded no usage, so the cost and any saving are unknown."]
    if spent.unpriced_tokens and not spent.cost:
        models = words.some(unpriced_models(spent))
        return [f"{sessions} used only unpriced models ({models}), so any saving is unknown."]
    lines = [
        _cost(sessions, spent, plan) + _cost_today(plan, has_options),
        _saving(plan, extra, _is_partial(spent)),
    ]
    if missing := spent.replies_without_usage:
        replies = words.counted(missing, "reply", "replies")
        lines.insert(1, f"The cost of {replies} without usage is unknown.")
    return [*lines, *filter(None, [mostly_unpriced(spent).strip()])]


def _is_partial(spent: Spending) -> bool:
    return spent.is_mostly_unpriced or 2 * spent.replies_without_usage > spent.requests


def _cost(sessions: str, spent: Spending, plan: Plan) -> str:
    bill, whole = words.dollars(spent.cost), words.dollars(plan.trials.bill)
    said = f"{sessions} cost {'at least ' * spent.is_lower_bound}{bill}"
    said += " at the prices given" * bool(spent.repriced_tokens)
    return said + f", or {whole} with summaries whose cost went unrecorded" * (whole != bill) + "."


def _cost_today(plan: Plan, has_options: bool) -> str:
    """Give the baseline in a sentence of its own, if it is below what was really spent."""
    trials, settings = plan.trials, "the settings given" if has_options else "today's settings"
    baseline = words.dollars(trials.baseline())
    if baseline == words.dollars(trials.bill):
        return ""
    if baseline == words.dollars(sum(each.cost for each in trials[plan.now])):
        return f" With {settings} {'they' if plan.sessions[1:] else 'it'} would cost {baseline}."
    return f" Some would cost less with {settings}, which makes it {baseline}."


def _nothing_to_change(plan: Plan) -> str:
    """Do not endorse settings that abort runs, or summarise more often than advised ones may."""
    if (found := harm(plan.trials, plan.now)) and found.reason is ObjectionReason.ABORTS:
        sessions = words.counted(int(found.figure), "session")
        return (
            f"These settings compact so soon that {plan.agent.title} would give up in {sessions}."
            " Set a larger size, or run `siftkit tune --undo` if siftkit set this one."
        )
    summaries = plan.trials.compactions(plan.now)
    requests = plan.requests
    if summaries < _FEWEST_FOR_A_PACE or REQUESTS_PER_COMPACTION * summaries <= requests:
        return "No change is worth making: keep your settings."
    return (
        f"No change would save money. But these settings make {summaries:,} summaries in"
        f" {requests:,} requests, and each can forget things. A larger size would make fewer."
    )


def _saving(plan: Plan, extra: Row, is_partial: bool) -> str:
    agent, steps, uncovered = plan.agent.title, extra["steps"], extra["uncovered"]
    if not steps:
        if uncovered and uncovered["saved_cost_cautious"] >= LEAST_DOLLARS:
            return f"There is money to save, but only on models that {agent} does not list."
        if extra["too_large_a_keep"]:
            return f"There is money to save, but only if {agent} keeps less beside each summary."
        if is_partial:
            return "Too little of the usage has a cost to say whether a change would pay."
        if extra["settings"] or (uncovered and uncovered["may_have_too_large_a_reserve"]):
            return "No change saves enough to be worth making for the money alone."
        return _nothing_to_change(plan)
    # The steps are added up as they are printed, so that the reader's sum agrees.
    low, high = (
        sum(words.as_printed(step[end]) for step in steps)
        for end in ("saved_cost_cautious", "saved_cost_after_retrievals")
    )
    changes = "One change" if len(steps) == 1 else f"{len(steps)} changes"
    if low == high == 0:
        return f"{changes} would make {agent} safer, at no cost."
    if low <= 0:
        return f"{changes} would make {agent} safer, and would have {ranges.saves(low, high)}."
    shares = words.span(*(f"{each / extra['baseline_cost']:.0%}" for each in (low, high)))
    return f"{changes} would save {ranges.span(low, high)} of that ({shares})."
