"""This splits the saving of a stage that works on tool results, by tool or by kind of content.

Groups are added one at a time and each gets the difference, so the rows add up exactly. The loss
is then shared by what each group's re-reads cost.
"""

from collections import Counter, defaultdict

from msgspec.structs import replace

from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.cost import Replay
from siftkit.engine.ledger.loss import CAUTIOUS, FULL
from siftkit.engine.ledger.trace import Position
from siftkit.history.job import SessionInScope
from siftkit.reports.savings.achieved import achieved_by_stage
from siftkit.reports.savings.saving import Saving, saving_of
from siftkit.scenario.choices import Scenario
from siftkit.sift.stash import STASH_LIFETIME_SECONDS
from siftkit.stages.stage import Remark, Stage

FIXED_COST = "(fixed cost)"
SKIP_REASONS = (
    *("error", "non-text", "excluded", "truncated", "empty", "too-short"),
    *("already-marked", "already-compressed", "no-savings"),
)
_REMARKED = ("claimed_tokens", "dead_markers", "leaked_placeholders")
COUNTS = (
    *("seen", "compressed", "lossy", "skipped", "removed_tokens", *_REMARKED),
    *("retrievals", "reruns", "risky_edits", "made_larger"),
    *(f"skipped_{reason.replace('-', '_')}" for reason in SKIP_REASONS),
)


def up_to(scenario: Scenario, stage: Stage) -> Scenario:
    """Return the scenario of this stage and those before it, with the recorded compactions."""
    return scenario.only(scenario.stages[: scenario.stages.index(stage) + 1])


def risky_edits(
    session: SessionInScope, scenario: Scenario
) -> dict[tuple[Position, int], Position]:
    """Find the edits whose old text the stages hid, and the message that held each."""
    simulation = session.simulation
    return {
        (reply, use.edit): message
        for reply, use, message in simulation.ledger.evidence.hidden_uses(
            simulation.changes(scenario.stages)
        )
        if use.edit is not None
    }


def result_counts(
    session: SessionInScope, scenario: Scenario, by: str
) -> dict[str, dict[str, int]]:
    """Count by group what the scenario's last stage did to the results."""
    simulation, steps, stages = session.simulation, session.trace.steps, scenario.stages
    groups, remarks = _groups(session, scenario, by)
    rewrites = simulation.own_changes(stages, stages[-1]).rewrites
    earlier = simulation.changes(stages[:-1]).rewrites
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for position, name in groups.items():
        own, remark = counts[name], remarks.get(position)
        if not session.counted[position]:
            continue
        own["seen"] += 1
        if rewrite := rewrites.get(position):
            removed = (earlier.get(position) or steps[position]).size.tokens - rewrite.size.tokens
            own.update(
                compressed=1,
                lossy=int(rewrite.keeps is not None),
                removed_tokens=round(removed),
                made_larger=int(removed < 0),
            )
            own.update({key: int(remark.counts.get(key, 0)) for key in _REMARKED if remark})
        else:
            own["skipped"] += 1
            if remark and remark.label in SKIP_REASONS:
                own[f"skipped_{remark.label.replace('-', '_')}"] += 1
    for each in simulation.replay(scenario, FULL).rereads:
        if session.counted[each.reply] and each.message in rewrites:
            is_late = steps[each.reply].time - steps[each.message].time > STASH_LIFETIME_SECONDS
            counts[groups[each.message]].update(retrievals=1, reruns=int(is_late))
    for (reply, _), message in risky_edits(session, scenario).items():
        if session.counted[reply] and message in rewrites:
            counts[groups[message]]["risky_edits"] += 1
    return {name: dict(own) for name, own in counts.items()}


def _groups(
    session: SessionInScope, scenario: Scenario, by: str
) -> tuple[dict[Position, str], dict[Position, Remark]]:
    simulation, stage = session.simulation, scenario.stages[-1]
    remarks = simulation.remarks(scenario.stages, stage)
    groups = {
        at: step.tool
        if by == "tool"
        else remarks[at].kind
        if by == "kind" and at in remarks
        else ""
        for at, step in enumerate(session.trace.steps)
        if step.tool
    }
    return groups, remarks


def by_result(session: SessionInScope, scenario: Scenario, by: str) -> dict[str, Saving]:
    """Split the saving of the scenario's last stage `by` tool or kind."""
    simulation, stages = session.simulation, scenario.stages
    groups, _ = _groups(session, scenario, by)
    so_far, own = simulation.changes(stages[:-1]), simulation.own_changes(stages, stages[-1])
    members: dict[str, list[Position]] = {FIXED_COST: []}
    changed = {*own.rewrites, *(edit.target for edits in own.edits.values() for edit in edits)}
    for position in changed:
        members.setdefault(groups.get(position, FIXED_COST), []).append(position)
    rows, chosen, without = {}, set[Position](), scenario.only(stages[:-1])
    previous = simulation.replay(without)
    for name in sorted(members, key=lambda name: (name != FIXED_COST, name)):
        chosen.update(members[name])
        if chosen == changed:
            now = simulation.replay(scenario)
        else:
            now = simulation.price(so_far + _only_of(own, chosen))
        saved = session.total(previous.costs - now.costs)
        rows[name] = Saving(session.total(previous.tokens - now.tokens), saved, saved, saved)
        previous = now
    whole, was = saving_of(session, scenario), saving_of(session, without)
    gain = whole.before_loss - was.before_loss
    quoted = _reread_costs(session, simulation.replay(scenario, FULL), groups, rows)
    for name, share in _shares(quoted).items():
        rows[name].after_loss -= share * (gain - (whole.after_loss - was.after_loss))
        rows[name].after_edits -= share * (gain - (whole.after_edits - was.after_edits))
    for name, counts in result_counts(session, scenario, by).items():
        if name:
            rows.setdefault(name, Saving()).results = counts
    for row in rows.values():
        row.cautious, row.cautious_unknown = row.after_loss, whole.cautious_unknown
    if further := (whole.after_loss - whole.cautious) - (was.after_loss - was.cautious):
        every = _reread_costs(session, simulation.replay(scenario, CAUTIOUS), groups, rows)
        unquoted = {name: max(cost - quoted.get(name, 0), 0) for name, cost in every.items()}
        for name, share in _shares(unquoted).items():
            rows[name].cautious -= share * further
    if by == "tool":
        _add_achieved(session, scenario, rows)
    return rows


def _only_of(changes: Changes, messages: set[Position]) -> Changes:
    return replace(
        changes,
        rewrites={at: changes.rewrites[at] for at in changes.rewrites.keys() & messages},
        edits={
            at: tuple(edit for edit in edits if edit.target in messages)
            for at, edits in changes.edits.items()
        },
    )


def _reread_costs(
    session: SessionInScope, run: "Replay", groups: dict[Position, str], rows: dict[str, Saving]
) -> dict[str, float]:
    weights: defaultdict[str, float] = defaultdict(float)
    last = max((at for at, counted in enumerate(session.counted) if counted), default=0)
    for each, weight in zip(run.rereads, run.reread_weights() if run.rereads else (), strict=True):
        if each.reply <= last:
            name = groups.get(each.message, FIXED_COST)
            weights[name if name in rows else FIXED_COST] += float(weight)
    return weights


def _shares(weights: dict[str, float]) -> dict[str, float]:
    total = sum(weights.values())
    return {name: each / total for name, each in weights.items()} if total else {FIXED_COST: 1.0}


def _add_achieved(session: SessionInScope, scenario: Scenario, rows: dict[str, Saving]) -> None:
    """Put the real extension's fixed cost on one row, and each tool's gain on its own."""
    stages, tools, so_far = scenario.stages, set(), 0.0
    real = [name for name, row in rows.items() if row.results.get("skipped_already_compressed")]
    for name in (FIXED_COST, *sorted(real)):
        tools.add(name)
        if (gain := achieved_by_stage(session, stages, stages[-1], tools)) is None:
            return
        rows[name].achieved, so_far = gain - so_far, gain
