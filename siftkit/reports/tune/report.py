"""`tune` says what to change, what that would save, and how sure that is."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from shlex import join
from typing import Any

from msgspec import Struct

from siftkit.advice.changes import after
from siftkit.advice.objections import LEAST_DOLLARS, least_saving
from siftkit.advice.pi import commands, levers
from siftkit.advice.search import LEAST_SIZE, TOLERANCE, AdviceLimits
from siftkit.agents.agent import Setup
from siftkit.agents.pi.edits import is_too_old
from siftkit.history.history import History, MeasuredHistory, SessionResult
from siftkit.reports import caveats, ranges
from siftkit.reports.report import Report, Row
from siftkit.reports.tune import steps
from siftkit.reports.tune.job import ProfileJob, SessionProfile
from siftkit.reports.tune.plan import PiPlan, Plan, Sessions, plan_for_pi, plan_for_relatives
from siftkit.reports.tune.sizes import size_rows, size_table
from siftkit.reports.tune.verdict import verdict
from siftkit.scenario.choices import Choices
from siftkit.settings.model import Values

_DATES = ("--since", "--until", "--session")  # which choose no later session


class Advice(Struct):
    """This is the report, and what the page needs besides to draw the advice."""

    report: Report
    state: Values  # with every step taken
    saved_by_session: list[float]  # empty without a step


def tune(
    history: History,
    setup: Setup,
    environ: Mapping[str, str],
    min_compact_at: int | None = None,
    tolerance: float | None = None,
    inputs: Sequence[str] | None = None,
) -> Report:
    """Advise on a history. `inputs` are the words of a command line that choose its sessions."""
    now = levers.current_state(history.choices, setup, environ)
    with history.measure(ProfileJob(now)) as measured:
        return advise(
            measured, measured.results, now, setup, environ, min_compact_at, tolerance, inputs
        ).report


def advise(
    measured: MeasuredHistory[Any],
    sessions: list[SessionResult[SessionProfile]],
    now: Values,
    setup: Setup,
    environ: Mapping[str, str],
    min_compact_at: int | None = None,
    tolerance: float | None = None,
    inputs: Sequence[str] | None = None,
) -> Advice:
    """Make the passes after the first, which the page shares."""
    history, choices = measured.history, measured.history.choices
    settings = choices.resolve({}).but(now).settings
    limits = AdviceLimits(
        max(min_compact_at or LEAST_SIZE, 2 * settings.keep_recent_tokens),
        TOLERANCE if tolerance is None else tolerance,
        settings.max_compactions,
    )
    of_pi, of_relatives = _by_agent(sessions)
    plans = [plan_for_pi(measured, of_pi, now, limits, setup, environ)] if of_pi else []
    plans += [plan_for_relatives(measured, of_relatives, limits)] if of_relatives else []
    plan, *others = plans
    bill = caveats.Bill.of([each.result.caveats for each in sessions])
    extra = {
        **_answer(plan),
        "relatives": _relatives(others[0]) if others else None,
        "not_worth_it": steps.not_advised(plan),
        "up_to_you": steps.up_to_you(plan, measured),
        **bill.fields(),
        **_checks(plan, list(history.paths if inputs is None else inputs), choices),
    }
    extra["opening"] = verdict(plan, extra)
    notes = caveats.notes((each.file, each.result.caveats) for each in sessions)
    if unknown := sum(not each.knows_cautious for each in plan.profiles):
        notes.append(ranges.unknown(unknown))
    rows = size_rows(plan, choices)
    said = " ".join(extra["opening"])
    report = Report(rows, [size_table(rows)], bill.fields(), said, notes, extra=extra)
    return Advice(report, plan.final, _by_session(plan, len(sessions)) if extra["steps"] else [])


def _by_agent(sessions: list[SessionResult[SessionProfile]]) -> tuple[Sessions, Sessions]:
    """Give Pi's sessions and its relatives'. A few cents of Pi do not outrank the relatives."""
    of_pi = {at: each for at, each in enumerate(sessions) if not each.result.is_relative}
    of_relatives = {at: each for at, each in enumerate(sessions) if at not in of_pi}
    pi_cost, relatives_cost = (
        sum(each.result.caveats.spent.cost for each in group.values())
        for group in (of_pi, of_relatives)
    )
    return {} if pi_cost < LEAST_DOLLARS <= relatives_cost else of_pi, of_relatives


def _answer(plan: Plan) -> Row:
    rows, safeguard = steps.steps(plan)
    edit = plan.edit(plan.now, plan.final)
    pi = plan.setup if isinstance(plan, PiPlan) else None
    ends = "saved_cost_after_retrievals", "saved_cost_cautious"
    return {
        "agent": plan.agent.name,
        "is_relative": plan.setup is None,
        "steps": rows,
        "safeguard": safeguard,
        "compact_at": plan.size if plan.models.listed else plan.size_for_all,
        "cheapest": steps.cheapest_size(plan),
        **{end: sum(row[end] for row in rows) for end in ends},
        "baseline_cost": plan.trials.baseline(),
        "settings_file": edit.file or None,
        "settings": edit.keys,
        "pi_settings": edit.keys,
        "outdated_pi": pi.version if pi and is_too_old(pi, edit) else None,
        "variables": commands.variables(plan.now, plan.final, plan.environ),
        "uncovered_models": [each.key for each in plan.models.unlisted],
        "uncovered": steps.uncovered(plan),
        "models_file": pi and pi.models_file,
    }


def _relatives(plan: Plan) -> Row:
    gain = plan.trials.gain(plan.now, plan.final)
    return {"sessions": len(plan.sessions), "compact_at": plan.size, **steps.saved_fields(gain)}


def _checks(plan: Plan, inputs: list[str], choices: Choices) -> Row:
    """Give what a user needs to check the advice: the replays, and the terms of the search."""
    trials = plan.trials
    today, advised = trials.of_whole_history(plan.now), trials.of_whole_history(plan.final)
    options = commands.replay_options(plan.final, choices)
    later = ["--since", "7d", *commands.options_for_later(plan.now, plan.final, choices)]
    return {
        "cost": sum(each.cost for each in advised),
        "cost_cautious": sum(each.cautious_cost for each in advised),
        "compactions": sum(each.with_rereads.compactions for each in advised),
        "current_cost": sum(each.cost for each in today),
        "current_compactions": sum(each.with_rereads.compactions for each in today),
        "replay_options": options,
        "replay_command": join(["siftkit", "replay", *inputs, *options]),
        "follow_up_command": join(["siftkit", "replay", *_undated(inputs), *later]),
        "tolerance": plan.search.limits.tolerance,
        "least_saving": least_saving(trials),
        "settings_tried": len(trials),
        "older_sessions": [plan.sessions[at].file for at in trials.older],
        "newer_sessions": [plan.sessions[at].file for at in trials.newer],
    }


def _undated(inputs: list[str]) -> list[str]:
    dated = {at + step for at, word in enumerate(inputs) if word in _DATES for step in (0, 1)}
    return [word for at, word in enumerate(inputs) if at not in dated]


def _by_session(plan: Plan, count: int) -> list[float]:
    """Add up what the steps save in each session of the history."""
    changes, saved = [*plan.repairs, *plan.changes], [0.0] * count
    states = [after(plan.now, *changes[:made]) for made in range(len(changes) + 1)]
    for pair in pairwise(states):
        gains = plan.trials.gain(*pair).by_session
        for session, gain in zip(plan.trials.sessions, gains, strict=True):
            saved[session.index] += gain
    return saved
