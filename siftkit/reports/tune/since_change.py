"""After `tune --write`, this says what the change has saved, or why that cannot be told."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from siftkit.advice.outcomes import thresholds_of
from siftkit.advice.today import current_states
from siftkit.advice.writing.edits import as_before, value_at
from siftkit.advice.writing.files import SettingsFile
from siftkit.advice.writing.record import RecordedWrite
from siftkit.agents.agent import Agent, Environ, Setup
from siftkit.engine.compaction.policy import AUTO
from siftkit.history.history import MeasuredHistory
from siftkit.history.job import Job, SessionInScope
from siftkit.history.opening import with_setups
from siftkit.history.project_here import without_project
from siftkit.reports import words
from siftkit.reports.report import Row
from siftkit.reports.tune.plan import Plan
from siftkit.settings.model import Settings, Values

# Agents only estimate their context, and one large result can carry a request past the size.
_MOST_OVERSHOOT, _LEAST_REQUESTS_OVER = 1.15, 3
_HALF_A_CENT = 0.005


class OvershootJob(Job[bool], frozen=True):
    """This job says whether a session really ran on well past the size that a state sets."""

    agent: str
    state: Values
    result = bool

    def run(self, session: SessionInScope) -> bool:
        if session.scenario.agent != self.agent:
            return False
        ledger = session.simulation.ledger
        sizes = np.array(thresholds_of(session, session.scenario.but(self.state)))[ledger.model]
        is_over = (ledger.prompt > _MOST_OVERSHOOT * sizes) & session.is_counted[ledger.positions]
        return int(is_over.sum()) >= _LEAST_REQUESTS_OVER


def applies_here(made: RecordedWrite, agent: Agent, setup: Setup, environ: Environ) -> bool:
    """Say whether a write was to this agent's own settings, or to those of the project here."""
    project = Path(made.file).parent.parent
    is_here = Path.cwd().is_relative_to(project) and project != Path.home()
    is_here &= not setup.ignores_project
    return made.file == os.path.abspath(setup.file) or (is_here and agent.owns(made.file, environ))


def since_change(
    measured: MeasuredHistory[Any], plan: Plan, writes: list[RecordedWrite], environ: Environ
) -> Row:
    """Compare the sessions that began after the first write with their cost under the old keys."""
    first, last = (each.time.timestamp() for each in (writes[0], writes[-1]))
    date = measured.history.zone.day(first)
    later = [at for at, each in enumerate(plan.trials.sessions) if each.started >= first]
    row: Row = {"date": date, "sessions": len(later), "cost": None}
    row |= {"cost_with_old_settings": None, "saved_cost_at_most": None}
    opening = f"Since your change of {date},"
    if not any(map(_still_stands, writes)):
        lines = [
            f"The setting that `siftkit tune --write` made on {date} is gone, so there is no"
            " result to give. `siftkit tune --undo` forgets it."
        ]
        return row | {"outcome": "gone", "lines": lines}
    if not later:
        lines = [f"{opening} no session has begun, so it is too early to tell what it saves."]
        return row | {"outcome": "too-early", "lines": lines}
    old = plan.trials[_old_state(measured, plan, writes, environ)]
    cost = sum(plan.trials.sessions[at].cost for at in later)
    saved = sum(old[at].cost for at in later) - cost
    row |= {"cost": cost, "cost_with_old_settings": cost + saved, "saved_cost_at_most": saved}
    overshoots = measured.run(OvershootJob(plan.agent.name, plan.now))
    ignored = sum(overshoots[each.index] for each in plan.trials.sessions if each.started >= last)
    outcome, lines = _result(saved, ignored, plan.agent.title)
    spent = f"{opening} {words.counted(len(later), 'session')} cost {words.dollars(cost)}."
    return row | {"outcome": outcome, "lines": [spent, *lines]}


def _result(saved: float, ignored: int, agent: str) -> tuple[str, list[str]]:
    amount = words.dollars(abs(saved))
    if ignored:
        return "no-effect", [
            f"The change did not take effect in {words.counted(ignored, 'session')}, where {agent}"
            " went well past the size without a summary.",
            "A project's settings, a variable or an option may override it.",
        ]
    if abs(saved) < _HALF_A_CENT:
        return "too-early", ["None has grown large enough to tell what the change saves."]
    if saved < 0:
        return "lost", [
            f"The change has lost money: the old settings would have cost {amount} less.",
            "`siftkit tune --undo` takes it back.",
        ]
    return "saved", [
        f"The old settings would have cost up to {amount} more.",
        "That is an upper bound, as with them the model would have read fewer files again.",
    ]


def _still_stands(made: RecordedWrite) -> bool:
    values = SettingsFile(made.file).values
    return any(value_at(values, each.key) == each.new for each in made.keys)


def _old_state(
    measured: MeasuredHistory[Any], plan: Plan, writes: list[RecordedWrite], environ: Environ
) -> Values:
    """Give today's state, but for what the writes changed."""
    history, name = measured.history, plan.agent.name
    today, amend = history.setups[name], partial(as_before, writes)
    if today.ignores_project:
        setups = {**history.setups, name: without_project(plan.agent, today, environ, amend)}
    else:
        setups = {**history.setups, name: plan.agent.setup(environ, amend)}
    choices = with_setups(history.choices, setups)
    old = current_states(choices, setups, environ)[name]
    if old["policy"] == AUTO:  # which would mean the agent's sizes of today
        old |= choices.today[name]
    unset = {*plan.now, *history.choices.today[name]} - old.keys()
    return {key: getattr(Settings(), key) for key in unset} | old
