"""`report` gathers the advice, and the reports behind it, for one page."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from siftkit.advice.today import States, current_states
from siftkit.errors import SettingError
from siftkit.history.history import History, MeasuredHistory, SessionResult
from siftkit.history.scope import NARROWING
from siftkit.reports import caveats, scenarios, words
from siftkit.reports.compare import compare_report
from siftkit.reports.dropped_history import DroppedHistory
from siftkit.reports.page import privacy, tables
from siftkit.reports.page.context import ContextSizes
from siftkit.reports.page.context_job import ContextSizesJob
from siftkit.reports.page.job import PageJob, SessionFigures
from siftkit.reports.report import Report, Table, summed
from siftkit.reports.savings.report import savings_report
from siftkit.reports.savings.saving import Saving
from siftkit.reports.sections import sections_report
from siftkit.reports.tune.report import advise
from siftkit.scenario.choices import STAGES, switched_off
from siftkit.settings.model import Values

Result = TypeVar("Result")
Sessions = list[SessionResult[SessionFigures]]

DEAREST = 6


class PageContent(Struct):
    """This holds everything that the page shows, before it is laid out as HTML."""

    sessions: int
    requests: int  # as `stats` counts them
    has_prompts: bool
    days: list[str]  # when the first and the last session started, where known
    bill: caveats.Bill
    advice: Report | None
    short_names: dict[str, str]  # what to show for the private names in the advice
    why_no_advice: str
    dearest: Table
    contexts: list[ContextSizes]  # for its rows
    draws_advice: bool  # or else the what-if
    what_if: str  # what `sources` stacks; empty if nothing
    sources: Report
    tools: Report | None  # None without a stage that works on results
    sections: Report
    comparison: Report  # without the best costs
    assumptions: list[str]
    full_paths: bool

    @property
    def destroyed(self) -> DroppedHistory:
        """Add up what the simulated compactions destroy in the sessions that are drawn."""
        return summed(DroppedHistory(), (each.destroyed for each in self.contexts))


def page(
    history: History,
    own_scenarios: dict[str, Values],
    environ: Mapping[str, str],
    full_paths: bool = False,
) -> PageContent:
    """Read the sessions, and work out the advice and the reports that the page shows."""
    # Here the switches choose the what-if; to `tune` they would say what runs now.
    switches, options = {*switched_off(), "compact_at", STAGES}, history.choices.options
    others = {name: value for name, value in options.items() if name not in switches}
    now, why_no_advice = None, ""
    try:
        now = current_states(replace(history.choices, options=others), history.setups, environ)
    except SettingError as error:
        why_no_advice = str(error)
    with history.measure(PageJob(scenarios.choose((), own_scenarios), now)) as measured:
        return _page(measured, now, why_no_advice, others != options, environ, full_paths)


def _page(
    measured: MeasuredHistory[SessionFigures],
    now: States | None,
    why_no_advice: str,
    has_switches: bool,
    environ: Mapping[str, str],
    full_paths: bool,
) -> PageContent:
    history, found, advice = measured.history, measured.results, None
    left_out = len(history.unreadable)
    dearest = sorted(range(len(found)), key=lambda at: _rank(found[at].result))[:DEAREST]
    sessions = _renamed(found, dearest, full_paths)
    bill = caveats.Bill.of([each.result.sources.caveats for each in sessions])
    if now and bill.cost:
        profiles = [_with(each, own) for each in sessions if (own := each.result.profile)]
        advice = advise(measured, profiles, now, environ)
    elif now:
        unpriced = "nothing here has a price; `--price` gives one"
        why_no_advice = unpriced if bill.unpriced_tokens else "no reply records its usage"

    def part(of: Callable[[SessionFigures], Result]) -> list[SessionResult[Result]]:
        return [_with(each, of(each.result)) for each in sessions]

    titles = {k: v for each in sessions for k, v in each.result.sources.sources.items()}
    has_own_scenario = sessions[0].staged or has_switches
    drawn = advice if advice and advice.saved_by_session and not has_own_scenario else None
    saved = [
        Saving(after_loss=drawn.saved_by_session[at], cautious=drawn.saved_by_session[at])
        if drawn
        else summed(Saving(), sessions[at].result.sources.rows.values())
        for at in dearest
    ]
    told, tools = advice.report if advice else None, None
    if any(each.result.tools.sources for each in sessions):
        tools = tables.with_top_tools(savings_report(part(lambda each: each.tools), "tool"))
    started = sorted(each.started for each in sessions if each.started)
    return PageContent(
        len(sessions),
        sum(each.result.sources.caveats.spent.requests for each in sessions),
        any(each.result.has_prompts for each in sessions),
        sorted({history.zone.day(moment) for moment in started[:1] + started[-1:]}),
        bill,
        privacy.with_files_described(told) if told and not full_paths else told,
        privacy.short_names(told) if told and not full_paths else {},
        why_no_advice,
        tables.dearest([sessions[at] for at in dearest], saved),
        _contexts(measured, sessions, dearest, drawn.states if drawn else {}),
        bool(drawn),
        words.listed(list(titles.values())),
        _sources(sessions, savings_report(part(lambda each: each.sources), "source")),
        tools,
        tables.with_top_sections(sections_report(part(lambda each: each.sections))),
        compare_report(part(lambda each: each.comparison), best_cost=False),
        caveats.notes((each.file, each.result.comparison.caveats) for each in sessions)
        + _input_notes(history, sessions[0].staged, left_out),
        full_paths,
    )


def _with(session: SessionResult[Any], result: Result) -> SessionResult[Result]:
    return replace(session, result=result)


def _rank(session: SessionFigures) -> tuple[float, int]:
    """Sort the dearest first or, where nothing has a price, the largest."""
    spent = session.sources.caveats.spent
    return -spent.cost, -spent.prompt_tokens


def _renamed(sessions: Sessions, dearest: list[int], full_paths: bool) -> Sessions:
    """Rename the sessions before any report sees them, so that no row or note can hold a path.

    A name takes a look at the file, so only those that a row or a note may show get one.
    """
    every = [each.result.sources.caveats for each in sessions]
    shown = [
        at for at, own in enumerate(every) if own.size_doubts or own.overflow_lines or at in dearest
    ]
    names = (
        sessions[at].file if full_paths else privacy.session_name(sessions[at]) for at in shown
    )
    by_index = dict(zip(shown, privacy.numbered(names), strict=True))
    return [replace(each, file=by_index.get(at, "a session")) for at, each in enumerate(sessions)]


def _sources(sessions: Sessions, report: Report) -> Report:
    """Mark the losses, and leave out the notes that hold for the whole page."""
    general = caveats.notes(
        (each.file, replace(each.result.sources.caveats, overflow_lines=[])) for each in sessions
    )
    notes = [note for note in report.notes if note not in general]
    return replace(report, tables=[tables.with_losses_marked(report.tables[0])], notes=notes)


def _contexts(
    measured: MeasuredHistory[Any], sessions: Sessions, wanted: list[int], states: States
) -> list[ContextSizes]:
    found = measured.run(ContextSizesJob([sessions[at].started for at in wanted], states))
    return [sizes for at in wanted if (sizes := found[at])]


def _input_notes(history: History, is_staged: bool, left_out: int) -> list[str]:
    """Say what a reader who did not see the command or its warnings needs to know."""
    notes = []
    if given := privacy.options_given(history.choices.given):
        notes.append(f"Settings given: `{given}`.")
    if is_staged:
        notes.append("The input had been through stages; the bill is that from before them.")
    if narrowed := [f"`--{name}`" for name in NARROWING if getattr(history.scope, name, None)]:
        notes.append(f"Only part of the input is counted, as chosen with {', '.join(narrowed)}.")
    if left_out:
        notes.append(f"Left out: {words.counted(left_out, 'file')} that could not be read.")
    return notes
