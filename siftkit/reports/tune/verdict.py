"""The verdict says what the sessions cost, and what the advice would save of that."""

from siftkit.advice.objections import LEAST_DOLLARS
from siftkit.reports import ranges, words
from siftkit.reports.report import Row, summed
from siftkit.reports.spending import Spending, mostly_unpriced, unpriced_models
from siftkit.reports.tune.plan import Plan

RELATIVES = "oh-my-pi or OpenClaw"


def verdict(plan: Plan, extra: Row) -> list[str]:
    """Give the opening lines. `extra` holds the steps and the figures of the report."""
    spent = summed(Spending(), (each.caveats.spent for each in plan.profiles))
    agent = plan.agent.title if plan.setup else RELATIVES
    sessions = f"Your {words.counted(len(plan.sessions), f'{agent} session')}"
    if spent.is_unknown:
        return [f"{sessions} recorded no usage, so the cost and any saving are unknown."]
    if spent.unpriced_tokens and not spent.cost:
        models = words.some(unpriced_models(spent))
        return [f"{sessions} used only unpriced models ({models}), so any saving is unknown."]
    lines = [
        _cost(sessions, spent, plan, extra),
        _saving(plan.agent.title, extra, _is_partial(spent)),
    ]
    if missing := spent.replies_without_usage:
        replies = words.counted(missing, "reply", "replies")
        lines.insert(1, f"The cost of {replies} without usage is unknown.")
    return [*lines, *filter(None, [mostly_unpriced(spent).strip()])]


def _is_partial(spent: Spending) -> bool:
    return spent.is_mostly_unpriced or 2 * spent.replies_without_usage > spent.requests


def _cost(sessions: str, spent: Spending, plan: Plan, extra: Row) -> str:
    bill, baseline = words.dollars(spent.cost), words.dollars(extra["baseline_cost"])
    said = f"{sessions} cost {bill}{' at the prices given' * bool(spent.repriced_tokens)}"
    if baseline == bill:
        return f"{said}."
    if extra["baseline_cost"] < spent.cost:
        if baseline == words.dollars(sum(each.cost for each in plan.trials[plan.now])):
            return f"{said}. With today's settings they would cost {baseline}."
        return f"{said}. Where today's settings are cheaper, that falls to {baseline}."
    return f"{said}, or {baseline} with the summaries that recorded no usage."


def _saving(agent: str, extra: Row, is_partial: bool) -> str:
    steps, uncovered = extra["steps"], extra["uncovered"]
    if not steps:
        if uncovered and uncovered["saved_cost_cautious"] >= LEAST_DOLLARS:
            return f"There is money to save, but only on models that {agent} does not list."
        if is_partial:
            return "Too little of the usage has a cost to say whether a change would pay."
        if extra["settings"] or (uncovered and uncovered["may_have_too_large_a_reserve"]):
            return "No change saves enough to be worth making for the money alone."
        return "No change is worth making: keep your settings."
    # The steps are added up as they are printed, so that the reader's sum agrees.
    low, high = (
        sum(float(words.dollars(step[end]).replace("$", "").replace(",", "")) for step in steps)
        for end in ("saved_cost_cautious", "saved_cost_after_retrievals")
    )
    changes = "One change" if len(steps) == 1 else f"{len(steps)} changes"
    if low == high == 0:
        return f"{changes} would make {agent} safer, at no cost."
    if low <= 0:
        return f"{changes} would make {agent} safer, and would have {ranges.saves(low, high)}."
    shares = words.span(*(f"{each / extra['baseline_cost']:.0%}" for each in (low, high)))
    return f"{changes} would save {ranges.span(low, high)} of that ({shares})."
