"""`tune` says what to change, what that would save, and how sure that is."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from shlex import join
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from siftkit.advice.changes import after
from siftkit.advice.objections import LEAST_DOLLARS, least_saving
from siftkit.advice.pi import commands
from siftkit.advice.search import LEAST_SIZE, TOLERANCE, AdviceLimits
from siftkit.advice.today import States, current_states
from siftkit.agents.agent import SettingsEdit
from siftkit.agents.known import AGENTS
from siftkit.agents.pi.edits import is_too_old
from siftkit.history.history import History, MeasuredHistory, SessionResult
from siftkit.reports import caveats, ranges
from siftkit.reports.report import Report, Row
from siftkit.reports.tune import obstacles, steps
from siftkit.reports.tune.job import ProfileJob, SessionProfile
from siftkit.reports.tune.plan import (
    PiPlan,
    Plan,
    Sessions,
    plan_for_pi,
    plan_for_relatives,
    plan_for_size,
)
from siftkit.reports.tune.sizes import size_rows, size_table
from siftkit.reports.tune.verdict import verdict
from siftkit.scenario.choices import Choices
from siftkit.session.names import PI
from siftkit.settings.model import Values

_DATES = ("--since", "--until", "--session")  # which choose no later session


# This gives more fields for an agent's answer, such as `since_change`.
MoreFields = Callable[[MeasuredHistory[Any], Plan, Row], Row]


class Advice(Struct):
    """This is the report, and what the page needs besides to draw the advice."""

    report: Report
    states: States  # with every step taken
    saved_by_session: list[float]  # empty without a step


def tune(
    history: History,
    environ: Mapping[str, str],
    min_compact_at: int | None = None,
    tolerance: float | None = None,
    inputs: Sequence[str] | None = None,
    extend: MoreFields | None = None,
) -> Report:
    """Advise on a history. `inputs` are the words of a command line that choose its sessions."""
    now = current_states(history.choices, history.setups, environ)
    with history.measure(ProfileJob(now)) as measured:
        return advise(
            measured, measured.results, now, environ, min_compact_at, tolerance, inputs, extend
        ).report


def advise(
    measured: MeasuredHistory[Any],
    sessions: list[SessionResult[SessionProfile]],
    now: States,
    environ: Mapping[str, str],
    min_compact_at: int | None = None,
    tolerance: float | None = None,
    inputs: Sequence[str] | None = None,
    extend: MoreFields | None = None,
) -> Advice:
    """Give one answer for each agent. These are the passes after the first, as on the page."""
    history, agents = measured.history, {each.agent for each in sessions}
    asked = AdviceLimits(
        min_compact_at or LEAST_SIZE,
        TOLERANCE if tolerance is None else tolerance,
        history.choices.given.get("max_compactions"),
    )
    chosen = list(history.paths if inputs is None else inputs)
    chosen = chosen if agents == {PI} else _without(chosen, "--agent")
    plans, answers = [], []
    for agent in filter(agents.__contains__, AGENTS):
        own = {at: each for at, each in enumerate(sessions) if each.agent == agent}
        plan, *relatives = _plans(measured, agent, own, now[agent], asked, environ)
        named = ["--agent", agent] * (agents != {PI})
        bill = caveats.Bill.of([each.result.caveats for each in own.values()])
        answer = _answer(plan, measured, extend) | bill.fields()
        answer |= _checks(plan, [*chosen, *named], history.choices)
        answer["relatives"] = _relatives(relatives[0]) if relatives else None
        has_options = any(history.choices.options.get(name) is not None for name in plan.now)
        answer["opening"] = verdict(plan, answer, has_options)
        answer |= {"verdict": " ".join(answer["opening"]), "rows": size_rows(plan, history.choices)}
        plans.append(plan)
        answers.append(answer)
    notes = caveats.notes((each.file, each.result.caveats) for each in sessions)
    if unknown := sum(not each.knows_cautious for plan in plans for each in plan.profiles):
        notes.append(ranges.unknown(unknown))
    first = as_report(answers[0])
    report = replace(first, notes=notes, extra=first.extra | {"agents": answers})
    has_steps = any(each["steps"] for each in answers)
    saved = _by_session(plans, len(sessions)) if has_steps else []
    return Advice(report, {plan.agent.name: plan.final for plan in plans}, saved)


def as_report(answer: Row) -> Report:
    """Give one agent's answer as a report of its own."""
    rows, has_repairs = answer["rows"], answer["has_repairs"]
    total = {name: answer[name] for name in caveats.Bill.of([]).fields()}
    extra = {name: value for name, value in answer.items() if name not in ("rows", "verdict")}
    return Report(rows, [size_table(rows, has_repairs)], total, answer["verdict"], extra=extra)


def advised_edits(report: Report) -> dict[str, SettingsEdit]:
    """Give the advised edit of plain settings, for each agent that has one."""
    return {
        each["agent"]: SettingsEdit(each["settings_file"], each["settings"], each["overridden_by"])
        for each in report.extra["agents"]
        if each["settings"]
    }


def _plans(
    measured: MeasuredHistory[Any],
    agent: str,
    sessions: Sessions,
    now: Values,
    limits: AdviceLimits,
    environ: Mapping[str, str],
) -> list[Plan]:
    """Search for one agent's changes. Pi's relatives get a plan of their own, after Pi's."""
    setup = measured.history.setups[agent]
    if agent != PI:
        return [plan_for_size(measured, sessions, now, limits, AGENTS[agent], setup)]
    limits = replace(limits, least_size=max(limits.least_size, 2 * now["keep_recent_tokens"]))
    of_pi, of_relatives = _apart_from_relatives(sessions)
    plans = [plan_for_pi(measured, of_pi, now, limits, setup, environ)] if of_pi else []
    return plans + ([plan_for_relatives(measured, of_relatives, limits)] if of_relatives else [])


def _apart_from_relatives(sessions: Sessions) -> tuple[Sessions, Sessions]:
    """Give Pi's sessions and its relatives'. A few cents of Pi do not outrank the relatives."""
    of_pi = {at: each for at, each in sessions.items() if not each.result.is_relative}
    of_relatives = {at: each for at, each in sessions.items() if at not in of_pi}
    pi_cost, relatives_cost = (
        sum(each.result.caveats.spent.cost for each in group.values())
        for group in (of_pi, of_relatives)
    )
    return {} if pi_cost < LEAST_DOLLARS <= relatives_cost else of_pi, of_relatives


def _answer(plan: Plan, measured: MeasuredHistory[Any], extend: MoreFields | None) -> Row:
    rows, safeguard = steps.steps(plan)
    edit = plan.edit(plan.now, plan.final)
    pi = plan.setup if isinstance(plan, PiPlan) else None
    ends = "saved_cost_after_retrievals", "saved_cost_cautious"
    saved = {end: sum(row[end] for row in rows) for end in ends}
    projects = obstacles.overriding_files(plan, edit)
    if projects and 2 * sum(each["saved_cost"] for each in projects) > saved[ends[1]]:
        edit = replace(edit, overridden_by=edit.overridden_by or projects[0]["file"])
    answer = {
        "agent": plan.agent.name,
        "agent_title": plan.agent.title,
        "is_relative": plan.setup is None,
        "steps": rows,
        "safeguard": safeguard,
        "has_repairs": bool(plan.repairs),
        "compact_at": plan.size if plan.models.listed else plan.size_for_all,
        "cheapest": steps.cheapest_size(plan),
        "refused_size": steps.refused_size(plan),
        "too_large_a_keep": obstacles.too_large_a_keep(plan),
        **saved,
        "baseline_cost": plan.trials.baseline(),
        "settings_file": edit.file or None,
        "settings": edit.keys,
        "pi_settings": edit.keys if pi else {},
        "overridden_by": edit.overridden_by,
        "overriding_projects": projects,
        "outdated_pi": pi.version if pi and is_too_old(pi, edit) else None,
        "variables": plan.variables(plan.final),
        "uncovered_models": [each.key for each in plan.models.unlisted],
        "uncovered": obstacles.uncovered(plan),
        "models_file": pi and pi.models_file,
        "not_worth_it": steps.not_advised(plan),
        "up_to_you": steps.up_to_you(plan, measured),
        "since_change": None,
        "can_write": False,
    }
    return answer | (extend(measured, plan, answer) if extend and plan.setup else {})


def _relatives(plan: Plan) -> Row:
    gain = plan.trials.gain(plan.now, plan.final)
    return {"sessions": len(plan.sessions), "compact_at": plan.size, **steps.saved_fields(gain)}


def _checks(plan: Plan, inputs: list[str], choices: Choices) -> Row:
    """Give what a user needs to check the advice: the replays, and the terms of the search."""
    trials = plan.trials
    today, advised = trials.of_whole_history(plan.now), trials.of_whole_history(plan.final)
    agent = plan.agent.name
    options = commands.replay_options(plan.final, choices, agent)
    later = ["--since", "7d", *commands.options_for_later(plan.now, plan.final, choices, agent)]
    return {
        "cost": sum(each.cost for each in advised),
        "cost_cautious": sum(each.cautious_cost for each in advised),
        "compactions": sum(each.with_rereads.compactions for each in advised),
        "current_cost": sum(each.cost for each in today),
        "current_compactions": sum(each.with_rereads.compactions for each in today),
        "replay_options": options,
        "replay_command": join(["siftkit", "replay", *inputs, *options]),
        "follow_up_command": join(["siftkit", "replay", *_without(inputs, *_DATES), *later]),
        "tolerance": plan.search.limits.tolerance,
        "least_saving": least_saving(trials),
        "replay_error": asdict(trials.error)
        if trials.error.share or trials.error.sessions
        else None,
        "settings_tried": len(trials),
        "older_sessions": [plan.sessions[at].file for at in trials.older],
        "newer_sessions": [plan.sessions[at].file for at in trials.newer],
    }


def _without(inputs: list[str], *options: str) -> list[str]:
    """Take these options, with their values, out of the words of a command line."""
    gone = {at + step for at, word in enumerate(inputs) if word in options for step in (0, 1)}
    return [word for at, word in enumerate(inputs) if at not in gone]


def _by_session(plans: list[Plan], count: int) -> list[float]:
    """Add up what the steps save in each session of the history."""
    saved = [0.0] * count
    for plan in plans:
        changes = [*plan.repairs, *plan.changes]
        states = [after(plan.now, *changes[:made]) for made in range(len(changes) + 1)]
        for pair in pairwise(states):
            gains = plan.trials.gain(*pair).by_session
            for session, gain in zip(plan.trials.sessions, gains, strict=True):
                saved[session.index] += gain
    return saved
