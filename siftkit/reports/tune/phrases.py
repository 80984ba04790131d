"""These are the names of changes and states, and the words for an objection."""

from siftkit.advice.changes import SIZE, Change
from siftkit.advice.objections import Objection, ObjectionReason
from siftkit.advice.outcomes import LEAST_GAP
from siftkit.advice.pi import levers, stage_packages
from siftkit.engine.ledger.cache_rules import LONG
from siftkit.reports import words
from siftkit.scenario.choices import stage_from
from siftkit.settings.model import Values
from siftkit.stages.sift import Sift
from siftkit.stages.slim import Slim
from siftkit.stages.stage import registered

_POLICIES = {"dp+pi": "Pi + DP", "dp": "DP alone", "none": "no compaction"}
_PURPOSES = {
    levers.DP: "picks when to summarise",
    Sift.name: "shortens tool output",
    Slim.name: "shortens Pi's own prompt",
}
_LOSSES = {
    ObjectionReason.LOSES_ON_OLDER: "on your older sessions",
    ObjectionReason.LOSES_ON_NEWER: "on your newer sessions",
    ObjectionReason.LOSES_WITHOUT_BEST_TWO: "without the two sessions that gain most",
    ObjectionReason.LOSES_IF_LOSS_DOUBLED: "if twice as much were read again",
    ObjectionReason.LITTLE_BY_ITSELF: "with the compactions left where they were",
}


def subject(change: Change, before: Values) -> str:
    """Name what a change is about."""
    changed = before | change.values
    if change.lever == levers.DP:
        return "DP compaction"
    if change.lever == levers.RETENTION:
        return f"{changed['cache_retention']} cache retention"
    stage = stage_from(changed, change.lever)
    left_out = stage_packages.excluded_tools(stage) if changed[change.lever] else ()
    return stage.title + f" for all tools but {words.some(left_out)}" * bool(left_out)


def purpose(change: Change) -> str:
    """Say in a few words what a change does, for a reader who has never met it."""
    if change.values.get("cache_retention") == LONG:
        return "keeps the cache through pauses"
    return _PURPOSES.get(change.lever, "")


def is_removal(change: Change) -> bool:
    """Say whether a change takes an extension away."""
    turns_off = change.values.get(change.lever) is False
    return turns_off or (change.lever == levers.DP and not change.installs)


def title(change: Change, before: Values) -> str:
    """Tell the user to make a change."""
    if change.lever == SIZE:
        return f"Compact at {change.size:,} tokens"
    if change.lever == levers.COMPACTION_ON:
        return "Turn Pi's compaction on"
    if change.lever == levers.RESERVE:
        return "Mend a reserve that is too large"
    verb = "Install" if change.installs else "Remove" if is_removal(change) else "Use"
    return f"{verb} {subject(change, before)}"


def described(state: Values, agent: str, size: int | None = None) -> str:
    """Name a state in a few words, for a table."""
    size = size or state["compact_at"]
    said = _POLICIES.get(state["policy"], agent) + (f" at {size / 1000:g}k" if size else "")
    more = [kind().label for name, kind in registered().items() if state[name]]
    return " + ".join([said, *more, *["long cache"] * (state["cache_retention"] == "long")])


def objected(objection: Objection | None) -> str:
    """End a sentence that starts "It would have", with the figure that rules a change out."""
    if objection is None:
        return ""
    factor = objection.size_factor
    nearby = f", at a size {abs(factor - 1):.0%} {'larger' if factor > 1 else 'smaller'}"
    where = ", near the cheapest safe size" if objection.at_cheapest_size else ""
    return _clause(objection.reason, objection.figure) + (where or nearby * (factor != 1.0))


def _clause(reason: ObjectionReason, figure: float) -> str:
    count = round(figure)
    match reason:
        case ObjectionReason.DROPS_PROMPTS:
            them = "it" if count == 1 else "them"
            return f"dropped {count:,} of your prompts without summarising {them}"
        case ObjectionReason.OVERRUNS:
            return f"cancelled compactions until the context reached {count:,} tokens"
        case ObjectionReason.ABORTS:
            sessions = words.counted(count, "session")
            return f"summarised so often that the agent gave up in {sessions}"
        case ObjectionReason.WITHIN_ERROR:
            return f"saved {words.dollars(figure)}, which is within the replay's own error"
        case ObjectionReason.OVERFLOWS:
            return f"overflowed the window in {words.counted(count, 'more request')}"
        case ObjectionReason.TOO_MANY:
            return f"made {words.counted(count, 'summary', 'summaries')} in one session"
        case ObjectionReason.TOO_OFTEN:
            return f"summarised every {words.counted(count, 'request')} in long sessions"
        case ObjectionReason.TOO_CLOSE:
            return f"made {figure:.0%} of repeat summaries within {LEAST_GAP} requests"
        case ObjectionReason.SIZE_COMES_FIRST:
            return f"done much the same as setting a size, which saves {words.dollars(figure)}"
    amount = words.dollars(abs(figure))
    said = f"lost {amount}" if figure <= -0.00005 else f"saved only {amount}"
    return f"{said} {_LOSSES.get(reason, '')}".rstrip()


def pace(requests: int, before: int, now: int) -> str:
    """Say how often there would be a summary."""
    if not now:
        return "You would get no summaries"
    said = f"You would get a summary about every {round(requests / now):,} requests"
    if before == now:
        return f"{said}, as before"
    if not before:
        return f"{said}. Today you get none"
    return f"{said}, instead of every {round(requests / before):,}"
