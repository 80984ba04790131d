"""`report`: the other reports, gathered for one page from a single pass over the sessions."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from siftkit.errors import SettingError
from siftkit.history.history import History, Surveyed
from siftkit.history.scope import Scope
from siftkit.reports import caveats, scenarios, words
from siftkit.reports.compare import compare_report
from siftkit.reports.page import privacy
from siftkit.reports.page.context import ContextSizes
from siftkit.reports.page.job import PageJob, SessionPage
from siftkit.reports.page.verdict import Risks, Verdict, verdict
from siftkit.reports.report import NOTICEABLE_DOLLARS, Column, Report, Row, Table
from siftkit.reports.savings.report import savings_report
from siftkit.reports.sections import sections_report
from siftkit.reports.tune.report import tune
from siftkit.scenario.choices import switched_off
from siftkit.settings.model import Values
from siftkit.settings.pi_setup import PiSetup

Result = TypeVar("Result")
Sessions = list[Surveyed[SessionPage]]

DEAREST_LISTED, DEAREST_DRAWN = 12, 6
_DEAREST_COLUMNS = [
    Column("name", "session"),
    Column("bill", "bill", "dollars"),
    Column("saved_cost_after_retrievals", "saved after retrievals", "dollars"),
    Column("share_after_retrievals", "share of its bill", "share"),
    Column("requests", "requests", "count"),
    Column("day", "started"),
    Column("model", "model"),
]


class Page(Struct):
    verdict: Verdict
    risks: Risks
    sessions: int
    requests: int
    days: list[str]  # when the first and the last session started, where known
    sources: Report  # its rows also have a `label`
    tools: Report | None  # None with sift off
    sections: Report
    comparison: Report  # without the best costs
    curve: Report
    dearest: Table
    contexts: list[ContextSizes]  # for the first rows of `dearest`
    assumptions: list[str]
    full_paths: bool


def page(
    history: History,
    own_scenarios: dict[str, Values],
    setup: PiSetup,
    environ: Mapping[str, str],
    full_paths: bool = False,
) -> Page:
    history.keep_traces = True  # for tune
    found = history.survey(PageJob(scenarios.choose((), own_scenarios)))
    left_out = len(history.unreadable)
    # Renamed before any report sees them, so that no row or note can hold a folder.
    files = [each.file for each in found]
    names = privacy.numbered(files if full_paths else privacy.file_names(files))
    sessions = [replace(each, file=name) for each, name in zip(found, names, strict=True)]
    results = [each.result for each in sessions]

    def part(of: Callable[[SessionPage], Result]) -> list[Surveyed[Result]]:
        return [
            Surveyed(each.file, each.started, each.staged, each.problems, of(each.result))
            for each in sessions
        ]

    def saved(by: str) -> Report:
        return savings_report(part(lambda each: each.savings[by]), by)

    sources, by_session = saved("source"), saved("session")
    assert sources.total is not None
    titles = {k: v for each in results for k, v in each.savings["source"].sources.items()}
    for row in sources.rows:
        row["label"] = titles[row["name"]]
    assumed = caveats.notes((each.file, each.result.savings["source"].caveats) for each in sessions)
    sources.notes = [note for note in sources.notes if note not in assumed]
    comparison = compare_report(part(lambda each: each.comparison), best_cost=False)
    risks = _risks(results, sources, by_session)
    dearest = sorted(zip(sessions, by_session.rows, strict=True), key=lambda pair: _rank(pair[0]))
    started = sorted(each.started for each in sessions if each.started)
    return Page(
        verdict(len(sessions), sources.rows, sources.total, risks),
        risks,
        len(sessions),
        sum(each.context.requests for each in results),
        sorted({words.day(moment) for moment in started[:1] + started[-1:]}),
        sources,
        saved("tool") if any(each.has_sift for each in results) else None,
        sections_report(part(lambda each: each.sections)),
        comparison,
        _advice(history, setup, environ),
        Table("rows", _DEAREST_COLUMNS, [_row(*pair) for pair in dearest[:DEAREST_LISTED]]),
        [session.result.context for session, _ in dearest[:DEAREST_DRAWN]],
        assumed + _input_notes(sessions[0], history.scope, left_out),
        full_paths,
    )


def _advice(history: History, setup: PiSetup, environ: Mapping[str, str]) -> Report:
    """Without rows, the verdict says why there is none."""
    # On the page the switches choose what to simulate; to tune they would say what runs now.
    switches = {*switched_off(), "compact_at"}
    options = {
        name: value for name, value in history.choices.options.items() if name not in switches
    }
    history.choices = replace(history.choices, options=options)
    try:
        return tune(history, setup, environ)
    except SettingError as error:
        return Report([], [], None, f"There is no advice: {error}.")


def _risks(results: list[SessionPage], sources: Report, by_session: Report) -> Risks:
    total, contexts = sources.total or {}, [each.context for each in results]
    names = [row["name"] for row in sources.rows]
    return Risks(
        total.get("lossy", 0),
        total.get("retrievals", 0),
        "mask" in names,
        sum(each.simulated_compactions.count for each in contexts) if "compaction" in names else 0,
        sum(each.recorded_compactions.count for each in contexts),
        sum(len(each.savings["source"].caveats.overflow_lines) for each in results),
        sum(row["saved_cost_after_retrievals"] < -NOTICEABLE_DOLLARS for row in by_session.rows),
    )


def _rank(session: Surveyed[SessionPage]) -> tuple[float, int]:
    """Dearest first; where nothing has a price, largest first."""
    own = session.result.savings["session"]
    return -own.caveats.spent.cost, -own.caveats.spent.prompt_tokens


def _row(session: Surveyed[SessionPage], saving: Row) -> Row:
    own = session.result.savings["session"]
    return saving | {
        "model": session.result.model,
        "day": words.day(session.started),
        "requests": session.result.context.requests,
        "bill": own.caveats.spent.cost,
    }


def _input_notes(first: Surveyed[SessionPage], scope: Scope, left_out: int) -> list[str]:
    """What a reader who did not see the command or its warnings needs to know."""
    notes = []
    if first.staged:
        notes.append("The input had been through stages; the bill is as recorded before them.")
    narrowed = [f"--{name}" for name in scope.__struct_fields__ if getattr(scope, name) is not None]
    if narrowed:
        notes.append(f"Only part of the input is counted, as chosen with {', '.join(narrowed)}.")
    if left_out:
        notes.append(f"Left out: {words.counted(left_out, 'file')} that could not be read.")
    return notes
