"""sift's saving, split by tool or by kind of content.

Groups are added one at a time and each gets the difference, so the rows add up exactly.
"""

from collections import Counter
from collections.abc import Callable, Collection

from msgspec.structs import replace

from siftkit.history.job import Case
from siftkit.ledger.changes import Changes, Retrieval
from siftkit.ledger.cost import Outcome
from siftkit.ledger.trace import Bulk, Step
from siftkit.reports.saving import Priced, Saving, between
from siftkit.settings.model import AS_RECORDED, Settings
from siftkit.sift.settings import RETRIEVE_TOOL
from siftkit.stages import achieved, sift

FIXED_COST = "(fixed cost)"
SKIP_REASONS = (
    *("error", "non-text", "excluded", "truncated", "empty", "too-short"),
    *("already-marked", "already-compressed", "no-savings"),
)
COUNTS = (
    *("seen", "compressed", "lossy", "skipped", "claimed_tokens", "removed_tokens"),
    *("retrievals", "reruns", "risky_edits", "made_larger", "dead_markers", "leaked_placeholders"),
    *(f"skipped_{reason.replace('-', '_')}" for reason in SKIP_REASONS),
)
GROUPS: dict[str, Callable[[Step], str]] = {
    "tool": lambda step: step.tool,
    "kind": lambda step: step.sifted.kind if step.sifted else "",
    "source": lambda step: "sift",
}

Plan = dict[int, tuple[Retrieval, ...]]


def sift_savings(case: Case, by: str, excluded: tuple[str, ...] | None = None) -> dict[str, Saving]:
    settings = (
        case.settings if excluded is None else replace(case.settings, sift_excluded_tools=excluded)
    )
    simulation, steps, group_of = case.simulation, case.trace.steps, GROUPS[by]
    ledger = simulation.ledger
    results = sift.compressed(steps, settings)
    needed, every = sift.needed_retrievals(ledger, results), sift.every_retrieval(ledger, results)
    counts = _counts(case, settings, group_of, needed, sift.risky_edits(steps, results))

    fixed = sift.fixed_cost(ledger)

    def priced(bulks: dict[int, Bulk], plan: Plan) -> Outcome:
        return simulation.price(fixed + Changes(bulks=bulks, retrievals=_only(plan, bulks)))

    previous = Priced(*[simulation.price(fixed)] * 2)
    worst_before = previous.best
    rows = {FIXED_COST: between(case, Priced(simulation.recorded, simulation.recorded), previous)}
    rows[FIXED_COST].if_all_retrieved = rows[FIXED_COST].cost  # it is paid either way
    included: set[int] = set()
    for name in sorted({group_of(steps[position]) for position in results}):
        included |= {position for position in results if group_of(steps[position]) == name}
        bulks = {position: results[position] for position in included}

        if len(bulks) == len(results):  # all of sift, which other rows have priced already
            alone = replace(settings, **AS_RECORDED | {"sift": True})
            best, after = simulation.outcome(alone), simulation.outcome(alone, retrievals=True)
        else:
            best = priced(bulks, {})
            after = priced(bulks, needed) if _only(needed, bulks) else best
        worst = priced(bulks, every)
        rows[name] = between(case, previous, Priced(best, after))
        rows[name].if_all_retrieved = case.total(worst_before.costs - worst.costs)
        previous, worst_before = Priced(best, after), worst
    for name in counts.keys() - {""}:
        rows.setdefault(name, Saving()).results = dict(counts[name])
    if by == "tool":
        _add_achieved(case, rows)
    return rows


def _only(plan: Plan, results: Collection[int]) -> Plan:
    own = {
        reply: tuple(each for each in fetches if each.result in results)
        for reply, fetches in plan.items()
    }
    return {reply: fetches for reply, fetches in own.items() if fetches}


def _counts(
    case: Case,
    settings: Settings,
    group_of: Callable[[Step], str],
    needed: Plan,
    risky: dict[tuple[int, int], int],
) -> dict[str, Counter[str]]:
    steps = case.trace.steps
    counts: dict[str, Counter[str]] = {}
    for position, step in enumerate(steps):
        if not step.sifted:
            continue
        label, own = sift.label(step, settings), counts.setdefault(group_of(step), Counter())
        if not case.counted[position]:
            continue
        own["seen"] += 1
        if label in SKIP_REASONS:
            own.update(["skipped", f"skipped_{label.replace('-', '_')}"])
        elif bulk := step.sifted.bulk:
            own.update(
                compressed=1,
                lossy=label == "lossy",
                claimed_tokens=step.sifted.claimed,
                removed_tokens=round(step.bulk.tokens - bulk.tokens),
                made_larger=bulk.tokens > step.bulk.tokens,
                dead_markers=step.sifted.dead_markers,
                leaked_placeholders=step.sifted.leaked_placeholders,
            )
    for reply, fetches in needed.items():
        for fetch in fetches if case.counted[reply] else ():
            counts[group_of(steps[fetch.result])].update(retrievals=1, reruns=fetch.is_rerun)
    for (reply, _), result in risky.items():
        counts[group_of(steps[result])]["risky_edits"] += case.counted[reply]
    return {
        name: Counter({key: int(count) for key, count in own.items()})
        for name, own in counts.items()
    }


def _add_achieved(case: Case, rows: dict[str, Saving]) -> None:
    """The real extension's fixed cost and retrievals go on one row, each tool's gain on its own."""
    tools: set[str] = set()
    so_far = 0.0
    real = sorted({step.tool for step in case.trace.steps if step.original} - {RETRIEVE_TOOL})
    for name in (FIXED_COST, *real):
        tools.add(name)
        if (gain := achieved.by_sift(case.simulation, tools)) is None:
            return
        rows.setdefault(name, Saving()).achieved = case.total(gain) - so_far
        so_far = case.total(gain)
