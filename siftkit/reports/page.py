"""`report`: the other reports, gathered for one page from a single pass over the sessions."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from siftkit.history.history import History, Surveyed
from siftkit.history.job import Job
from siftkit.history.scope import Scope
from siftkit.reports import caveats, page_privacy, scenarios, tune_output, words
from siftkit.reports.compare import compare
from siftkit.reports.page_context import ContextSizes
from siftkit.reports.page_job import PageJob, SessionPage
from siftkit.reports.page_tune import bounded_tune
from siftkit.reports.page_verdict import Risks, Verdict, verdict
from siftkit.reports.report import NOTICEABLE_DOLLARS, Column, Report, Row, Table, ratio
from siftkit.reports.savings import POLICY_NAMES, SOURCE_NAMES, savings
from siftkit.reports.sections import sections
from siftkit.session.jsontext import Json
from siftkit.settings.model import Settings, Values

Result = TypeVar("Result")
Sessions = list[Surveyed[SessionPage]]

DEAREST_LISTED, DEAREST_DRAWN = 12, 6
_DEAREST_COLUMNS = [
    Column("name", "session"),
    Column("bill", "bill", "dollars"),
    Column("saved_cost_after_retrievals", "saved after retrievals", "dollars"),
    Column("share_of_own_bill", "share of its bill", "share"),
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


class _Answered(History):
    """Gives a report the results that its job has already had, as a part of the page's."""

    def __init__(
        self, history: History, sessions: Sessions, part: Callable[[SessionPage], Any]
    ) -> None:
        vars(self).update(vars(history))
        self._answer: list[Any] = [replace(each, result=part(each.result)) for each in sessions]

    def survey(self, job: Job[Result]) -> list[Surveyed[Result]]:
        return self._answer


def page(
    history: History,
    own_scenarios: dict[str, Values],
    pi_settings: Json,
    environ: Mapping[str, str],
    full_paths: bool = False,
) -> Page:
    history.keep_traces = True  # for tune
    found = history.survey(PageJob(scenarios.choose((), own_scenarios)))
    left_out = len(history.unreadable)
    # Renamed before any report sees them, so that no row or note can hold a folder.
    files = [each.file for each in found]
    names = page_privacy.numbered(files if full_paths else page_privacy.file_names(files))
    sessions = [replace(each, file=name) for each, name in zip(found, names, strict=True)]
    results = [each.result for each in sessions]

    def saved(by: str) -> Report:
        return savings(_Answered(history, sessions, lambda each: each.savings[by]), by)

    sources, by_session = saved("source"), saved("session")
    assert sources.total is not None
    for row in sources.rows:
        row["label"] = _label(row["name"], results)
    assumed = caveats.notes((each.file, each.result.savings["source"].caveats) for each in sessions)
    sources.notes = [note for note in sources.notes if note not in assumed]
    comparison = compare(
        _Answered(history, sessions, lambda each: each.comparison), own_scenarios, best_cost=False
    )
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
        saved("tool") if any(each.settings.sift for each in results) else None,
        sections(_Answered(history, sessions, lambda each: each.sections)),
        comparison,
        bounded_tune(history, found, pi_settings, environ),
        Table("rows", _DEAREST_COLUMNS, [_row(*pair) for pair in dearest[:DEAREST_LISTED]]),
        [session.result.context for session, _ in dearest[:DEAREST_DRAWN]],
        assumed + _input_notes(sessions[0], history.scope, left_out),
        full_paths,
    )


def _label(source: str, results: list[SessionPage]) -> str:
    policies = (each.settings.policy for each in results if each.settings.policy != "recorded")
    return SOURCE_NAMES.get(source) or POLICY_NAMES[next(policies)]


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
    return -own.bill, -own.caveats.spent.prompt_tokens


def _row(session: Surveyed[SessionPage], saving: Row) -> Row:
    own = session.result.savings["session"]
    return saving | {
        "model": session.result.model,
        "day": words.day(session.started),
        "requests": session.result.context.requests,
        "bill": own.bill,
        "share_of_own_bill": ratio(saving["saved_cost_after_retrievals"], own.bill),
        "unpriced_tokens": 0 if own.bill else own.caveats.spent.unpriced_tokens,
    }


def _input_notes(first: Surveyed[SessionPage], scope: Scope, left_out: int) -> list[str]:
    """What a reader who did not see the command or its warnings needs to know."""
    settings = first.result.settings
    usual = tune_output.variables(Settings(policy=settings.policy, sift=settings.sift))
    changed = [
        f"{name}={value}"
        for name, value in tune_output.variables(settings).items()
        if value != usual[name]
    ]
    options = tune_output.replay_options(settings)
    notes = [f"Simulated with `{' '.join(changed + options)}`."]
    if first.staged:
        notes.append("The input had been through stages; the bill is as recorded before them.")
    narrowed = [f"--{name}" for name in scope.__struct_fields__ if getattr(scope, name) is not None]
    if narrowed:
        notes.append(f"Only part of the input is counted, as chosen with {', '.join(narrowed)}.")
    if left_out:
        notes.append(f"Left out: {words.counted(left_out, 'file')} that could not be read.")
    return notes
