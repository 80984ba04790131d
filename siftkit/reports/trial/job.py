"""What each subject would have saved in one session, alone and against the recording."""

from collections import defaultdict

import numpy as np
from msgspec import Struct, field

from siftkit.errors import InputError
from siftkit.history.job import Case, Job
from siftkit.ledger import trace as kinds
from siftkit.ledger.changes import Changes
from siftkit.ledger.cost import UNBROKEN, Replay
from siftkit.ledger.loss import FULL
from siftkit.ledger.trace import Position
from siftkit.reports.caveats import Caveats, caveats, overflow_lines
from siftkit.reports.report import summed
from siftkit.reports.savings.by_result import FIXED_COST, by_result
from siftkit.reports.savings.saving import Saving, saving_of
from siftkit.scenario.choices import RAN, Scenario, stage_from
from siftkit.stages.stage import Stage
from siftkit.subjects.troubles import Findings


class Counts(Struct):
    changed: int = 0  # results that some request held
    removed_chars: int = 0
    enlarged: int = 0
    rereads: int = 0
    cache_breaks: int = 0
    compactions: int = 0
    overflows: int = 0


class Score(Struct):
    saving: Saving = field(default_factory=Saving)
    counts: Counts = field(default_factory=Counts)


class Trial(Struct):
    score: Score
    by_tool: dict[str, Score]
    findings: Findings
    changes_messages: bool
    changes_prompt: bool


class SessionTrials(Struct):
    trials: dict[str, Trial]  # by label
    caveats: Caveats


class TrialJob(Job[SessionTrials], frozen=True):
    subjects: tuple[Stage, ...]
    beside_sift: bool
    by_tool: bool
    result = SessionTrials

    def scenarios(self, own: Scenario) -> list[Scenario]:
        if own.values.get(RAN):
            raise InputError(
                "`try` prices tools on recorded sessions. On top of other stages, use"
                " `siftkit apply`, then `siftkit savings`"
            )
        sift = [stage_from(own.values, "sift")] * self.beside_sift
        return [own.only([stage]) for stage in (*self.subjects, *sift)]

    def run(self, case: Case) -> SessionTrials:
        scenarios = self.scenarios(case.scenario)
        trials = {each.stages[0].label: self._trial(case, each) for each in scenarios}
        return SessionTrials(trials, caveats(case, *scenarios))

    def _trial(self, case: Case, scenario: Scenario) -> Trial:
        simulation, stages = case.simulation, scenario.stages
        run, changes = simulation.replay(scenario, FULL), simulation.changes(stages)
        changes += Changes(edits=run.edits)
        tools = _counts_by_tool(case, changes, run)
        counts = summed(Counts(), tools.values())
        broken = np.less(simulation.replay(scenario).contexts.readable, UNBROKEN)
        counts.cache_breaks = round(case.total(run.by_step(broken)))
        counts.compactions = sum(
            case.counted[each.after] for each in run.compactions if not each.recorded
        )
        counts.overflows = len(
            {*overflow_lines(case, run)} - {*overflow_lines(case, simulation.recorded)}
        )
        split = by_result(case, scenario, "tool") if self.by_tool else {}
        return Trial(
            Score(saving_of(case, scenario), counts),
            {
                name: Score(split.get(name, Saving()), tools[name])
                for name in split and split | tools
            },
            simulation.notes(stages, stages[0]).findings or Findings(),
            bool(changes.rewrites or changes.edits or changes.summaries),
            bool(any(changes.head.values()) or changes.cache_resets),
        )


def _counts_by_tool(case: Case, changes: Changes, run: Replay) -> defaultdict[str, Counts]:
    steps, counts = case.trace.steps, defaultdict[str, Counts](Counts)
    least = {at: each.size.chars for at, each in changes.rewrites.items()}
    for edit in (edit for edits in changes.edits.values() for edit in edits):
        if edit.keeps is not None:
            least[edit.target] = min(least.get(edit.target, edit.size.chars), edit.size.chars)
    for position in least.keys() & _sent(case):
        if steps[position].tool and case.counted[position]:
            own, removed = (
                counts[steps[position].tool],
                steps[position].size.chars - least[position],
            )
            own.changed += 1
            own.removed_chars += removed
            own.enlarged += removed < 0
    for each in run.rereads:
        counts[steps[each.message].tool or FIXED_COST].rereads += case.counted[each.reply]
    return counts


def _sent(case: Case) -> set[Position]:
    """The steps that some reply follows."""
    sent: set[Position] = set()
    for position, step in reversed(list(enumerate(case.trace.steps))):
        if step.kind == kinds.REPLY or position in sent:
            sent.add(step.parent)
    return sent
