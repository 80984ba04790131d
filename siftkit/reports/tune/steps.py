"""These rows say what to do, what not to do, and what the advice cannot reach."""

from typing import Any

from msgspec.structs import replace

from siftkit.advice import objections
from siftkit.advice.changes import SIZE, Change, after
from siftkit.advice.objections import Objection, ObjectionReason
from siftkit.advice.pi import levers
from siftkit.advice.search import at_size
from siftkit.advice.trials import Gain
from siftkit.agents.pi.edits import reserve_of
from siftkit.engine.ledger.misses import EXPIRED, HISTORY_CHANGED
from siftkit.history.history import MeasuredHistory
from siftkit.reports import words
from siftkit.reports.report import NOTICEABLE_DOLLARS, Row, ratio
from siftkit.reports.tune import phrases
from siftkit.reports.tune.job import PRICE_TIER, WasteJob
from siftkit.reports.tune.plan import PiPlan, Plan
from siftkit.reports.tune.snippets import pasted
from siftkit.scenario.choices import switched_off
from siftkit.session.names import PI
from siftkit.session.prompt import TOOL_PREFIX
from siftkit.settings.model import Values

_WORTH_A_LINE = 0.002  # of the bill
_WASTE = {
    PRICE_TIER: "prompts in a dearer price tier",
    EXPIRED: "cache misses after pauses, when the cache had expired",
    HISTORY_CHANGED: "cache misses after something changed earlier messages",
    "new-turn": "cache misses at new prompts, as when the system prompt changes",
}


def saved_fields(gain: Gain) -> Row:
    """Give both ends of a saving."""
    return {
        "saved_cost_after_retrievals": gain.after_retrievals,
        "saved_cost_cautious": gain.cautious,
    }


def steps(plan: Plan) -> tuple[list[Row], Row | None]:
    """List the steps in order, and apart from them a safeguard that saves too little to be one."""
    rows, safeguard, state = [], None, plan.now
    for change in (*plan.repairs, *plan.changes):
        row, state = _step(plan, change, state), after(state, change)
        is_small = row["saved_cost_cautious"] < objections.LEAST_DOLLARS
        if change.lever == levers.COMPACTION_ON and is_small:
            safeguard = row
        elif not (change.lever == SIZE and is_small):  # whose saving is on models not yet listed
            rows.append(row)
    return rows, safeguard


def _step(plan: Plan, change: Change, before: Values) -> Row:
    changed = after(before, change)
    gain, edit = plan.trials.gain(before, changed), plan.edit(before, changed)
    shell = plan.shell(before, changed)
    merge = [f"In {edit.file}: {pasted(edit.keys, edit.file)}"] if edit.keys else []
    return {
        "name": change.lever,
        "title": phrases.title(change, before),
        "fault": _fault(plan, change) if change in plan.repairs else "",
        **saved_fields(gain),
        "share_after_retrievals": ratio(gain.after_retrievals, plan.trials.baseline()),
        "saved_on_older_sessions": gain.on_older,
        "saved_on_unseen_sessions": gain.on_newer,
        "saved_without_best_two": gain.without_best_two,
        "saved_if_loss_doubled": gain.if_loss_doubled,
        "drawback": _drawback(plan, change, before),
        "how": "\n".join([*merge, *shell]),
        "sessions_helped": sum(each >= 0.005 for each in gain.by_session),
        "settings": edit.keys,
        "pi_settings": edit.keys if isinstance(plan, PiPlan) else {},
        "shell": shell,
    }


def _fault(plan: Plan, repair: Change) -> str:
    if repair.lever == levers.DP:
        return f"On your sessions it would have {phrases.objected(plan.harm_by_dp)}."
    if repair.lever == levers.COMPACTION_ON:
        return "With compaction off, a long run dies when it fills the window."
    first, *others = plan.crowded
    reserve = reserve_of(plan.now, first)
    return (
        f"Your reserveTokens of {reserve:,} is too large for {first.name}, whose window is"
        f" {first.window:,}. Pi compacts there all the time."
    ) + f" The same goes for {words.some([each.name for each in others])}." * bool(others)


def _drawback(plan: Plan, change: Change, before: Values) -> str:
    trials, changed = plan.trials, after(before, change)
    if change.lever == levers.RETENTION:
        is_long = changed["cache_retention"] == "long"
        return "Cache writes cost more" if is_long else "The cache is lost in each long pause"
    if change.is_stage:
        pairs = zip(trials[before], trials[changed], strict=True)
        more = sum(now.rereads - was.rereads for was, now in pairs)
        if more > 0:
            return f"The model would have to read {words.counted(more, 'result')} again"
        return "Your sessions show no drawback"
    requests = plan.requests
    # The user has never had the state between a repair and the next step.
    known = plan.now if before == plan.repaired else before
    return phrases.pace(requests, _summaries(plan, known), _summaries(plan, changed))


def _summaries(plan: Plan, state: Values) -> int:
    """Count the summaries, with those of an extension that the replay does not know."""
    has_dp = plan.now["policy"].startswith("dp")
    return sum(
        max(outcome.with_rereads.compactions, 0 if has_dp else profile.compactions_by_extensions)
        for profile, outcome in zip(plan.profiles, plan.trials[state], strict=True)
    )


def cheapest_size(plan: Plan) -> Row | None:
    """Say what the cheapest safe size would save beyond the advice, and for how many summaries."""
    search, start = plan.search, plan.repaired
    size = search.choose_size(start).cheapest
    if size is None or size >= (plan.size_for_all or float("inf")):
        return None
    advised = after(start, *(each for each in plan.changes if each.lever == SIZE))
    change = search.levers.size_change(advised, size)
    if change is None:
        return None
    cheapest = after(advised, change)
    return {
        "compact_at": size,
        "saved_more": plan.trials.gain(advised, cheapest).cautious,
        "more_compactions": _summaries(plan, cheapest) - _summaries(plan, advised),
    }


def refused_size(plan: Plan) -> Row | None:
    """Where no size passes, say what rules out the one that would have saved most."""
    search, trials, start = plan.search, plan.trials, plan.repaired
    if search.choose_size(start).cheapest or not (sizes := search.sizes(start)):
        return None
    size = min(reversed(sizes), key=lambda each: trials.cost(at_size(start, each)))
    if trials.gain(start, at_size(start, size)).cautious < objections.LEAST_DOLLARS:
        return None
    return {"compact_at": size, "why_not": phrases.objected(search.size_objection(start, size))}


def not_advised(plan: Plan) -> list[Row]:
    """Give each lever that is left alone, with its best change on top of the advice."""
    state, taken = plan.final, {each.lever for each in (*plan.repairs, *plan.changes)}
    best: dict[str, Row] = {}
    for change in plan.search.levers.other_changes(state):
        if change.lever in taken or phrases.is_removal(change):
            continue
        row = _refusal(plan, state, change)
        is_idle = max(abs(row["saved_least"]), abs(row["saved_most"])) < NOTICEABLE_DOLLARS
        if not (is_idle and change.lever == levers.RETENTION):
            rivals = best.get(change.lever, row), row
            best[change.lever] = max(rivals, key=lambda each: each["saved_cost_cautious"])
    return sorted(best.values(), key=lambda row: (not row["is_unsafe"], -row["saved_least"]))


def _refusal(plan: Plan, state: Values, change: Change) -> Row:
    trials, pairs = plan.trials, plan.search.pairs(state, change)
    gains = [trials.gain(*pair) for pair in pairs.values()]
    harms = (
        replace(harm, size_factor=factor)
        for factor, (_, changed) in pairs.items()
        if (harm := objections.harm(trials, changed))
    )
    harm = next(harms, None)
    objection = harm or plan.search.objection(state, change)
    return {
        "name": change.lever,
        "title": phrases.subject(change, state),
        "purpose": phrases.purpose(change),
        **saved_fields(gains[0]),
        "saved_least": min(each.cautious for each in gains),
        "saved_most": max(each.after_retrievals for each in gains),
        "why_not": phrases.objected(objection),
        "is_unsafe": harm is not None,
        "saves_too_little": objection
        == Objection(ObjectionReason.SAVES_TOO_LITTLE, gains[0].cautious),
    }


def up_to_you(plan: Plan, measured: MeasuredHistory[Any]) -> list[Row]:
    """List the waste that would remain after the advice."""
    trials = plan.trials
    waste = measured.run(WasteJob(plan.agent.name, plan.final_for_all))
    found = {
        cause: (sum(waste[each.index].get(cause, 0.0) for each in trials.sessions), title)
        for cause, title in _WASTE.items()
    }
    declared = {name for each in plan.profiles for name in each.declared}
    unused = sorted(declared.difference(*(each.called for each in plan.profiles)))
    if unused and plan.agent.name == PI:  # whose tools the user can turn off
        # With the recorded compactions, so that none of them moves to a luckier place.
        recorded = plan.now | switched_off()
        without = recorded | {"slim": True, "sections": tuple(TOOL_PREFIX + t for t in unused)}
        title = f"tools that are never called: {words.some(unused)}"
        found["unused-tools"] = trials.gain(recorded, without).after_retrievals, title
    rows: list[Row] = [
        {"name": name, "cost": cost, "title": title}
        for name, (cost, title) in found.items()
        if cost >= max(_WORTH_A_LINE * trials.bill, 0.005)
    ]
    return sorted(rows, key=lambda row: -row["cost"])
