"""What each tool would have saved in one session, on top of the user's own settings."""

from collections import defaultdict

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.cost import UNBROKEN, Replay
from siftkit.engine.ledger.loss import FULL
from siftkit.engine.ledger.trace import Position
from siftkit.errors import InputError
from siftkit.external.limitations import Limitations
from siftkit.history.job import Job, SessionInScope
from siftkit.reports.caveats import Caveats, caveats, overflow_lines
from siftkit.reports.report import summed
from siftkit.reports.savings.by_result import FIXED_COST, by_result
from siftkit.reports.savings.saving import Saving, saving_of, stacked
from siftkit.reports.unpriced_cuts import UnpricedCuts
from siftkit.scenario.choices import RAN, Scenario, stage_from
from siftkit.stages.stage import Stage

OVERLAP = "(your settings)"  # by tool: how much they change the saving


class ToolEffects(Struct):
    """Counts what a tool changed, and the re-reads, cache breaks and compactions that followed."""

    changed: int = 0  # results that some request held
    removed_chars: int = 0
    enlarged: int = 0
    rereads: int = 0
    cache_breaks: int = 0
    compactions: int = 0
    overflows: int = 0


class ToolScore(Struct):
    """Holds what a tool saved, and the counts of what it did."""

    saving: Saving = field(default_factory=Saving)
    counts: ToolEffects = field(default_factory=ToolEffects)


class ToolTrial(Struct):
    """Holds the outcome of trying one tool on one session."""

    score: ToolScore
    by_tool: dict[str, ToolScore]
    limitations: Limitations
    cuts: UnpricedCuts
    changes_messages: bool
    changes_prompt: bool


class SessionTrials(Struct):
    """Holds the outcome of each tool on one session."""

    trials: dict[str, ToolTrial]  # by label
    caveats: Caveats
    settings: str  # in words; empty if the tools ran on the sessions as recorded
    saved_by_settings: float


class TrialJob(Job[SessionTrials], frozen=True):
    """Prices each tool alone on one session, on top of the user's own settings."""

    external_tools: tuple[Stage, ...]
    beside_sift: bool
    by_tool: bool
    result = SessionTrials
    is_slow = True

    def scenarios(self, own: Scenario) -> list[Scenario]:
        if own.values.get(RAN):
            raise InputError(
                "`try` prices tools on recorded sessions. On top of other stages, use"
                " `siftkit apply`, then `siftkit savings`"
            )
        sift = [stage_from(own.values, "sift")] * self.beside_sift
        return [
            own.only([stage], policy=True, retention=True)
            for stage in (*self.external_tools, *sift)
        ]

    def run(self, session: SessionInScope) -> SessionTrials:
        start = session.scenario.only(policy=True, retention=True)
        scenarios = self.scenarios(session.scenario)
        trials = {each.stages[0].label: self._trial(session, start, each) for each in scenarios}
        settings = _described(start)
        shown = session.simulation.replay(start, FULL) if settings else None
        found = caveats(session, start, *scenarios, shown=shown)
        return SessionTrials(trials, found, settings, saving_of(session, start).after_loss)

    def _trial(self, session: SessionInScope, start: Scenario, scenario: Scenario) -> ToolTrial:
        simulation, stages = session.simulation, scenario.stages
        alone = scenario.only(stages)  # the counts are of the tool's doing, not a policy's
        run, changes = simulation.replay(alone, FULL), simulation.changes(stages)
        changes += Changes(edits=run.edits)
        tools = _counts_by_tool(session, changes, run)
        counts = summed(ToolEffects(), tools.values())
        broken = np.less(simulation.replay(alone).contexts.readable, UNBROKEN)
        counts.cache_breaks = round(session.total(run.by_step(broken)))
        counts.compactions = sum(
            session.counted[each.after] for each in run.compactions if not each.recorded
        )
        overflows, anyway = (
            {*overflow_lines(session, simulation.replay(each, FULL))} for each in (scenario, start)
        )
        counts.overflows = len(overflows - anyway)
        saving = _without_luck(*stacked(session, start, [scenario]))
        split = by_result(session, alone, "tool") if self.by_tool else {}
        if split:
            split[OVERLAP] = _difference(saving, saving_of(session, alone))
        return ToolTrial(
            ToolScore(saving, counts),
            {
                name: ToolScore(split.get(name, Saving()), tools[name])
                for name in split and split | tools
            },
            simulation.notes(stages, stages[0]).limitations or Limitations(),
            UnpricedCuts.of(session.trace.steps, changes),
            bool(changes.rewrites or changes.edits or changes.summaries),
            bool(any(changes.head.values()) or changes.cache_resets),
        )


def _without_luck(saving: Saving) -> Saving:
    """Give no credit for re-reads that happen to move a compaction to a better place."""
    after_loss = min(saving.after_loss, saving.before_loss)
    return replace(
        saving,
        after_loss=after_loss,
        after_edits=min(max(saving.after_edits, after_loss), saving.before_loss),
        cautious=min(saving.cautious, after_loss),
    )


def _difference(saving: Saving, other: Saving) -> Saving:
    return Saving(
        saving.tokens - other.tokens,
        saving.before_loss - other.before_loss,
        saving.after_loss - other.after_loss,
        saving.after_edits - other.after_edits,
        saving.cautious - other.cautious,
    )


def _described(start: Scenario) -> str:
    """Name the settings in which this differs from the recording."""
    settings, parts = start.settings, []
    if not settings.policy_class.keeps_recorded:
        parts.append(settings.policy_title)
    if settings.cache_retention:
        parts.append(f"{settings.cache_retention} cache retention")
    return " and ".join(parts)


def _counts_by_tool(
    session: SessionInScope, changes: Changes, run: Replay
) -> defaultdict[str, ToolEffects]:
    steps, counts = session.trace.steps, defaultdict[str, ToolEffects](ToolEffects)
    least = {at: each.size.chars for at, each in changes.rewrites.items()}
    for edit in (edit for edits in changes.edits.values() for edit in edits):
        if edit.keeps is not None:
            least[edit.target] = min(least.get(edit.target, edit.size.chars), edit.size.chars)
    for position in least.keys() & _sent(session):
        if steps[position].tool and session.counted[position]:
            own, removed = (
                counts[steps[position].tool],
                steps[position].size.chars - least[position],
            )
            own.changed += 1
            own.removed_chars += removed
            own.enlarged += removed < 0
    for each in run.rereads:
        counts[steps[each.message].tool or FIXED_COST].rereads += session.counted[each.reply]
    return counts


def _sent(session: SessionInScope) -> set[Position]:
    """The steps that some reply follows."""
    sent: set[Position] = set()
    for position, step in reversed(list(enumerate(session.trace.steps))):
        if step.kind == kinds.REPLY or position in sent:
            sent.add(step.parent)
    return sent
