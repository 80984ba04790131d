"""`tune`: what to change, what it would save, and how sure that is."""

from collections.abc import Mapping, Sequence
from shlex import join

from msgspec import Struct

from siftkit.errors import SettingError
from siftkit.history.history import History, Surveyed
from siftkit.history.passes import Passes
from siftkit.reports import caveats, words
from siftkit.reports.report import Column, Report, Row, Table, ratio, summed_by
from siftkit.reports.savings.report import tools_that_lose
from siftkit.reports.tune import commands, levers
from siftkit.reports.tune.advice import Adviser
from siftkit.reports.tune.jobs import Profile, ProfileJob
from siftkit.reports.tune.search import Path, Search
from siftkit.reports.tune.trials import LEAST_SESSIONS_TO_TEST, Trials
from siftkit.scenario.choices import Choices, switched_off
from siftkit.session.prompt import TOOL_PREFIX
from siftkit.settings.model import Values
from siftkit.settings.pi_setup import PiSetup
from siftkit.stages.stage import registered

_COLUMNS = [
    Column("label", "settings"),
    Column("saved_cost_after_retrievals", "saves", "dollars"),
    Column("requests_per_compaction", "a summary every", "count"),
    Column("ruled_out", "ruled out"),
]
_MOST_TRADES = 10
_DATES = ("--since", "--until", "--session")  # which choose no later session


class Advice(Struct):
    report: Report
    state: Values  # with every step taken
    saved_by_session: list[float]  # empty without a step


def tune(
    history: History,
    setup: PiSetup,
    environ: Mapping[str, str],
    least_size: int | None = None,
    inputs: Sequence[str] | None = None,
) -> Report:
    """`inputs` are the words of a command line that choose the same sessions."""
    now = levers.current_state(history.choices, setup, environ)
    with Passes(history) as passes:
        sessions = passes.first(ProfileJob(now))
        return advise(passes, sessions, now, environ, least_size, inputs).report


def advise(
    passes: Passes,
    sessions: list[Surveyed[Profile]],
    now: Values,
    environ: Mapping[str, str],
    least_size: int | None = None,
    inputs: Sequence[str] | None = None,
) -> Advice:
    """The passes after the first, which the page shares."""
    history, choices = passes.history, passes.history.choices
    settings = choices.resolve({}).but(now).settings
    profiles = [each.result for each in sessions]
    trials = Trials(passes, sessions, settings.max_compactions)
    if not trials.bill:
        raise SettingError("these sessions have no priced usage to tune on; give --price")
    tools = summed_by(item for at in trials.older for item in profiles[at].tools.items())
    reserves = commands.Reserves.of(profiles, settings, history.catalogue)
    repair = levers.turning_compaction_on(now)
    search = Search(
        trials,
        now | (repair.values if repair else {}),
        max(least_size or levers.LEAST_SIZE, 2 * settings.keep_recent_tokens),
        tools_that_lose(tools),
        lambda size: bool(reserves.for_size(size)),
    )
    declared = {name for each in profiles for name in each.declared}
    unused = sorted(declared.difference(*(each.called for each in profiles)))
    recorded = now | switched_off()
    without_unused = recorded | {"slim": True, "sections": tuple(TOOL_PREFIX + t for t in unused)}
    path = search.run([now, *[recorded, without_unused] * bool(unused)])
    adviser, final = Adviser(search, reserves, environ, trials.cost(now)), search.after(path)
    steps = [adviser.step(move, search.after(path[:count])) for count, move in enumerate(path)]
    safeguard = adviser.step(repair, now) if repair else None
    if safeguard and not trials.gain(now, search.start).objection(trials.bill):
        steps, safeguard = [safeguard, *steps], None
    saved = sum(step["saved_cost_after_retrievals"] for step in steps)
    bill = caveats.Bill.of([each.caveats for each in profiles])
    words_for_inputs = list(history.paths if inputs is None else inputs)
    options = commands.replay_options(final, choices)
    later = ["--since", "7d", *commands.options_for_later(now, final, settings, choices)]
    extra = {
        "steps": steps,
        "safeguard": safeguard,
        "not_worth_it": adviser.not_worth_it(path),
        "up_to_you": adviser.up_to_you(
            unused, trials.gain(recorded, without_unused).overall if unused else 0.0
        ),
        "saved_cost_after_retrievals": saved,
        "compactions": trials.compactions(final),
        "cost": trials.cost(final),
        "current_cost": trials.cost(now),
        "current_compactions": trials.compactions(now),
        **bill.fields(),
        "pi_settings": commands.pi_settings(now, final, reserves),
        "variables": commands.variables(now, final, environ),
        "replay_options": options,
        "replay_command": join(["siftkit", "replay", *words_for_inputs, *options]),
        "follow_up_command": join(["siftkit", "replay", *_undated(words_for_inputs), *later]),
        "settings_tried": len(trials),
        "older_sessions": [sessions[at].file for at in trials.older],
        "newer_sessions": [sessions[at].file for at in trials.newer],
    }
    rows = _trades(adviser, path, now, choices)
    shown = [
        row | {"label": row["settings"] + " (now)" * row["current"] + " *" * row["recommended"]}
        for row in rows
    ]
    by_session = trials.gain(now, final).by_session if steps else []
    doubt = caveats.doubt(zip((each.caveats for each in profiles), by_session, strict=False))
    verdict = _verdict(trials, bill, trials.cost(now), steps, doubt)
    notes = caveats.notes((each.file, each.result.caveats) for each in sessions)
    tables = [Table("rows", _COLUMNS, shown, top=None)]
    report = Report(rows, tables, bill.fields(), verdict, notes, extra=extra)
    return Advice(report, final, by_session)


def _undated(inputs: list[str]) -> list[str]:
    dated = {at + step for at, word in enumerate(inputs) if word in _DATES for step in (0, 1)}
    return [word for at, word in enumerate(inputs) if at not in dated]


def _trades(adviser: Adviser, path: Path, now: Values, choices: Choices) -> list[Row]:
    """Now, the advice, and other sizes and policies that differ from them, gentlest first."""
    search, trials, final = adviser.search, adviser.trials, adviser.search.after(path)
    distinct: dict[object, Values] = {}
    others = sorted(search.trade_states(path), key=lambda each: -(each["compact_at"] or 1e18))
    for state in (now, final, *(search.after(path[:count]) for count in range(len(path))), *others):
        distinct.setdefault((round(trials.cost(state), 6), trials.compactions(state)), state)
    states = list(distinct.values())
    if len(states) > _MOST_TRADES:  # the other policy's sizes go first
        states = [
            s for at, s in enumerate(states) if at < 2 or s["policy"] == search.start["policy"]
        ]
    states += [final] * (final not in states)
    states.sort(key=lambda each: (each["policy"] != now["policy"], -(each["compact_at"] or 1e18)))
    return [_trade(adviser, state, now, final, choices) for state in states]


def _trade(adviser: Adviser, state: Values, now: Values, final: Values, choices: Choices) -> Row:
    trials, search, results = adviser.trials, adviser.search, adviser.trials[state]
    gain, compactions = trials.gain(now, state), trials.compactions(state)
    older, newer = (trials.cost(state, each) for each in (trials.older, trials.newer))
    older_now, newer_now = (trials.cost(now, each) for each in (trials.older, trials.newer))
    ruled_out = ""
    if state not in (now, final, search.start):
        too_small = (state["compact_at"] or search.least_size) < search.least_size
        ruled_out = f"below {search.least_size:,}" * too_small
        ruled_out = (
            ruled_out or trials.broken_limit(state, search.start) or gain.objection(trials.bill)
        )
    tails = [each.least_kept for each in results if each.least_kept is not None]
    exported = commands.variables(now, state, adviser.environ)
    return {
        "settings": _described(state),
        "policy": state["policy"],
        "compact_at": state["compact_at"],
        "cost": trials.cost(state),
        "saved_cost_after_retrievals": gain.overall,
        "older_cost": older,
        "newer_cost": newer if trials.newer else None,
        "older_change": ratio(older - older_now, older_now),
        "newer_change": ratio(newer - newer_now, newer_now),
        "compactions": compactions,
        "requests_per_compaction": round(sum(trials.requests) / compactions)
        if compactions
        else None,
        "most_compactions": max(each.after_loss.compactions for each in results),
        "least_kept_tokens": min(tails, default=None),
        "overflows": sum(each.after_loss.overflows for each in results),
        "ruled_out": ruled_out,
        "current": state == now,
        "recommended": state == final,
        "variables": " ".join(f"{name}={value}" for name, value in exported.items()),
        "options": join(commands.replay_options(state, choices)),
    }


def _described(state: Values) -> str:
    policy = {"pi": "Pi", "dp+pi": "Pi + DP", "dp": "DP alone", "none": "no compaction"}
    said = policy[state["policy"]] + (
        f" at {state['compact_at'] / 1000:g}k" if state["compact_at"] else ""
    )
    more = [kind().label for name, kind in registered().items() if state[name]]
    return " + ".join([said, *more, *["long cache"] * (state["cache_retention"] == "long")])


def _verdict(trials: Trials, bill: caveats.Bill, now: float, steps: list[Row], doubt: str) -> str:
    said = f"{words.counted(len(trials.profiles), 'session')} cost {words.dollars(bill.cost)}"
    said += " at the prices given" * bill.is_repriced
    if abs(now - bill.cost) >= 0.005:
        unbilled = " and with the summaries that recorded no usage" * bool(bill.estimated_summaries)
        said += f" ({words.dollars(now)} replayed under today's settings{unbilled})"
    if not steps:
        return f"{said}. No change is worth making: keep your settings."
    saved = sum(step["saved_cost_after_retrievals"] for step in steps)
    said += (
        f". {words.counted(len(steps), 'change')} would have saved {words.dollars(saved)}"
        f" ({words.percent(saved / now)}) after loss.{doubt}"
    )
    if not trials.newer:
        said += f" With fewer than {LEAST_SESSIONS_TO_TEST} sessions none was left to test on."
    return said
