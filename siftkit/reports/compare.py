"""`compare`: scenarios side by side, each beside the best that its losses could have bought."""

from collections.abc import Iterable

from msgspec import Struct

from siftkit.engine.ledger.loss import FULL
from siftkit.history.history import History, SessionResult
from siftkit.history.job import Job, SessionInScope
from siftkit.notes import Note
from siftkit.reports import ranges, scenarios, words
from siftkit.reports.caveats import Bill, Caveats, caveats, guesses, notes
from siftkit.reports.dropped_history import DroppedHistory
from siftkit.reports.report import NOTICEABLE_DOLLARS, Column, Report, Row, Table, ratio, summed
from siftkit.reports.savings.fields import cost_fields, saved_fields
from siftkit.reports.savings.saving import Saving, saving_of
from siftkit.reports.scenarios import ScenarioScore
from siftkit.scenario.choices import Scenario
from siftkit.session.names import PI
from siftkit.settings.model import Values

_BEST_COST_NOTE = (
    " Best cost is the cheapest schedule in hindsight with no more compactions and no shorter tail."
)
_COLUMNS = [
    Column("label", "scenario"),
    Column("most_cost", "cost", "dollars", low="cost"),
    Column("most_change", "change", "change", low="change"),
    Column("best_cost", "best\ncost", "dollars"),
    Column("compactions", "sum-\nmaries", "count"),
    Column("peak_context_tokens", "peak\nsize", "tokens"),
    Column("sessions_dearer", "sessions\ncosting\nmore", "count"),
]


class ScenarioResult(Struct, array_like=True):
    """Holds the figures of one scenario in one session."""

    score: ScenarioScore
    saving: Saving
    is_what_if: bool
    best_cost: float | None  # None where no schedule within the limits avoids overflow
    peak: int
    prompt_tokens: int
    requests: int
    destroyed: DroppedHistory


class SessionComparison(Struct):
    """Holds the figures of every compared scenario in one session."""

    standings: dict[str, ScenarioResult]
    caveats: Caveats
    worth_a_row: list[str]  # the others are not meant for this session's agent


class CompareJob(Job[SessionComparison], frozen=True):
    """Prices each of the chosen scenarios on one session."""

    chosen: dict[str, Values]
    best_cost: bool = True
    edit_loss: bool = True  # no table shows it
    result = SessionComparison

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [scenarios.scenario_of(values, own) for values in self.chosen.values()]

    def run(self, session: SessionInScope) -> SessionComparison:
        every = self.scenarios(session.scenario)
        standings: dict[str, ScenarioResult] = {}
        known: dict[object, ScenarioResult] = {}  # two names may come to the same scenario
        for name, scenario in zip(self.chosen, every, strict=True):
            if (key := (scenario.stages, scenario.settings)) not in known:
                known[key] = _standing(session, scenario, self)
            standings[name] = known[key]
        agent = session.trace.agent
        worth = [
            name for name, each in self.chosen.items() if scenarios.says_something(each, agent)
        ]
        return SessionComparison(standings, caveats(session, *every), worth)


def _standing(session: SessionInScope, scenario: Scenario, job: CompareJob) -> ScenarioResult:
    run, own = session.simulation.replay(scenario, FULL), scenarios.score(session, scenario)
    # Its own schedule is within its own limits.
    has_best = job.best_cost and scenario.agent == PI  # the search knows only how Pi compacts
    rivals = [own.cost] if has_best and not own.overflows else []
    if has_best and (tails := [each.kept_estimate for each in run.on_active_branch]):
        limits = {"max_compactions": len(tails), "keep_recent_tokens": min(tails), "cut_at": "any"}
        best = session.simulation.observe(scenario.but(limits | {"policy": "optimal"}), FULL)
        if not session.total(best.by_step(best.overflows)):
            rivals.append(session.total(best.costs))
    prompts = run.peak[session.is_counted[run.ledger.positions]]
    return ScenarioResult(
        own,
        saving_of(session, scenario, job.edit_loss),
        not scenarios.can_be_installed(scenario),
        min(rivals, default=None),
        int(prompts.max(initial=0)),
        int(prompts.sum()),
        len(prompts),
        DroppedHistory.of(session, session.simulation.replay(scenario)),
    )


def compare(
    history: History,
    own: dict[str, Values] | None = None,
    names: Iterable[str] = (),
    best_cost: bool = True,
    edit_loss: bool = True,
) -> Report:
    names = list(names)
    job = CompareJob(scenarios.choose(names, own or {}), best_cost, edit_loss)
    return compare_report(history.survey(job), best_cost, names)


def compare_report(
    sessions: list[SessionResult[SessionComparison]], best_cost: bool, asked_for: Iterable[str] = ()
) -> Report:
    results = [each.result for each in sessions]
    bill = Bill.of([each.caveats for each in results])
    wanted = set(asked_for).union(*(each.worth_a_row for each in results))
    rows = [_row(name, results, bill) for name in results[0].standings if name in wanted]
    best_cost = best_cost and all(each.agent == PI for each in sessions)
    shown = sorted(map(_shown, rows), key=lambda row: round(row["most_cost"], 9))
    verdict = _verdict(rows, results, bill) + _harms(rows, results)
    verdict += _for_pi_alone(rows, sessions) + bill.additions()
    verdict += " `siftkit tune` says what to change." * bool(bill.cost)
    assumed = [
        Note(
            "Costs include reading lost text again. Each scenario stands alone here; `savings`"
            " stacks them, which changes each one's part." + _BEST_COST_NOTE * best_cost,
            "Each scenario stands alone here; `savings` stacks them.",
        ),
        *notes((each.file, each.result.caveats) for each in sessions),
    ]
    columns = [each for each in _COLUMNS if best_cost or each.key != "best_cost"]
    return Report(rows, [Table("rows", columns, shown, top=None)], bill.fields(), verdict, assumed)


def _row(name: str, sessions: list[SessionComparison], bill: Bill) -> Row:
    standings = [each.standings[name] for each in sessions]
    total = scenarios.combined([each.score for each in standings])
    saving = summed(Saving(), (each.saving for each in standings))
    best = [each.best_cost for each in standings if each.best_cost is not None]
    mean = ratio(
        sum(each.prompt_tokens for each in standings), sum(each.requests for each in standings)
    )
    return {
        "scenario": name,
        **cost_fields(saving, bill),
        "change": ratio(-saving.after_loss, bill.whole(saving.after_loss)),
        "change_cautious": None
        if saving.cautious_unknown
        else ratio(-saving.cautious, bill.whole(saving.after_loss)),
        **saved_fields(saving),
        **_destroyed(name, sessions).fields(),
        "what_if": all(each.is_what_if for each in standings),
        "best_cost": sum(best) if len(best) == len(standings) else None,
        "compactions": total.compactions,
        "peak_context_tokens": max(each.peak for each in standings),
        "mean_context_tokens": round(mean or 0),
        "overflows": total.overflows,
        "least_kept_tokens": total.least_kept,
        "sessions_dearer": sum(each.saving.cautious < -NOTICEABLE_DOLLARS for each in standings),
        "unpriced_tokens": bill.unpriced_tokens,
        "replies_without_usage": bill.replies_without_usage,
    }


def _shown(row: Row) -> Row:
    return row | {
        "label": row["scenario"] + " ?" * row["what_if"] + " !" * bool(row["overflows"]),
        "most_cost": ranges.judged(row["cost_cautious"], row["cost"]),
        "most_change": ranges.judged(row["change_cautious"], row["change"]),
    }


def _destroyed(name: str, sessions: list[SessionComparison]) -> DroppedHistory:
    return summed(DroppedHistory(), (each.standings[name].destroyed for each in sessions))


def _verdict(rows: list[Row], sessions: list[SessionComparison], bill: Bill) -> str:
    if not bill.cost:
        why = "the usage is unpriced" if bill.unpriced_tokens else "no reply records its usage"
        return f"The costs cannot be compared, as {why}."
    said = (
        f"This is what {words.counted(len(sessions), 'session')} with a bill of"
        f" {words.dollars(bill.cost)} would have cost in each scenario. The cheapest is not always"
        " safe."
    )
    ends = {
        f"'{row['scenario']}'": (row["saved_cost_cautious"], row["saved_cost_after_retrievals"])
        for row in rows
    }
    ranged = {name: each for name, each in ends.items() if ranges.is_range(*each)}
    if unsure := [name for name, (low, high) in ranged.items() if low < 0 < high]:
        said += f" The saving of {words.listed(unsure)} is not certain."
    said += f" {ranges.ENDS}" * bool(ranged)
    lacking = [any(own.saving.cautious_unknown for own in s.standings.values()) for s in sessions]
    said += f" {ranges.unknown(sum(lacking))}" * any(lacking)
    if guessed := [each.caveats for each in sessions if each.caveats.is_unsure]:
        count = words.counted(len(guessed), "session")
        said += f" The figures of {count} rest on {guesses(guessed)}."
    return said


def _for_pi_alone(rows: list[Row], sessions: list[SessionResult[SessionComparison]]) -> str:
    """Say which rows leave Pi's rules and extensions out of other agents' sessions."""
    others = [each for each in sessions if each.agent != PI]
    if not others:
        return ""
    names = [row["scenario"] for row in rows if row["scenario"] not in others[0].result.worth_a_row]
    return (
        f" In {words.listed(list(map(repr, names)))}, Pi's own compaction, DP and docs-slim apply"
        " only to Pi's sessions."
        if names
        else ""
    )


def _harms(rows: list[Row], sessions: list[SessionComparison]) -> str:
    """Say what a low cost does not show, and what the marks in the table mean."""
    said = "".join(
        _destroyed(row["scenario"], sessions).sentence(f"In '{row['scenario']}', DP")
        for row in rows
    )
    if overflowing := [
        f"{words.counted(row['overflows'], 'request')} in '{row['scenario']}'"
        for row in rows
        if row["overflows"]
    ]:
        said += f" A ! marks an overflow of the window: {words.listed(overflowing)}."
    is_what_if = any(row["what_if"] for row in rows)
    return said + " A ? marks a what-if, which cannot be installed." * is_what_if
