"""`compare`: scenarios side by side, each beside the best that its losses could have bought."""

from collections.abc import Iterable

from msgspec import Struct

from siftkit.history.history import History, Surveyed
from siftkit.history.job import Case, Job
from siftkit.ledger.loss import FULL
from siftkit.notes import Note
from siftkit.reports import scenarios, words
from siftkit.reports.caveats import Bill, Caveats, caveats, doubt, notes
from siftkit.reports.report import NOTICEABLE_DOLLARS, Column, Report, Row, Table, ratio, summed
from siftkit.reports.savings.saving import Saving, saving_of
from siftkit.reports.scenarios import Score
from siftkit.scenario.choices import Scenario
from siftkit.settings.model import Values

_BEST_COST_NOTE = (
    " Best cost is the cheapest schedule in hindsight with no more compactions and no shorter tail."
)
_COLUMNS = [
    Column("label", "scenario"),
    Column("cost", "cost", "dollars"),
    Column("change", "change", "change"),
    Column("best_cost", "best\ncost", "dollars"),
    Column("compactions", "com-\npacts", "count"),
    Column("peak_context_tokens", "peak\nsize", "tokens"),
    Column("mean_context_tokens", "mean\nsize", "tokens"),
    Column("overflows", "over-\nflows", "count"),
    Column("least_kept_tokens", "least\nkept", "tokens"),
    Column("sessions_dearer", "got\ndearer", "count"),
]


class Standing(Struct, array_like=True):
    score: Score
    saving: Saving
    is_what_if: bool
    best_cost: float | None  # None where no schedule within the limits avoids overflow
    peak: int
    prompt_tokens: int
    requests: int


class SessionComparison(Struct):
    standings: dict[str, Standing]
    caveats: Caveats


class CompareJob(Job[SessionComparison], frozen=True):
    chosen: dict[str, Values]
    best_cost: bool = True
    edit_loss: bool = True  # no table shows it
    result = SessionComparison

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [scenarios.scenario_of(values, own) for values in self.chosen.values()]

    def run(self, case: Case) -> SessionComparison:
        every = self.scenarios(case.scenario)
        standings = [_standing(case, scenario, self) for scenario in every]
        named = dict(zip(self.chosen, standings, strict=True))
        return SessionComparison(named, caveats(case, *every))


def _standing(case: Case, scenario: Scenario, job: CompareJob) -> Standing:
    run, own = case.simulation.replay(scenario, FULL), scenarios.score(case, scenario)
    # Its own schedule is within its own limits.
    rivals = [own.cost] if job.best_cost and not own.overflows else []
    if job.best_cost and (tails := [each.kept_estimate for each in run.on_active_branch]):
        limits = {"max_compactions": len(tails), "keep_recent_tokens": min(tails), "cut_at": "any"}
        best = case.simulation.observe(scenario.but(limits | {"policy": "optimal"}), FULL)
        if not case.total(best.by_step(best.overflows)):
            rivals.append(case.total(best.costs))
    prompts = run.peak[case.is_counted[run.ledger.positions]]
    return Standing(
        own,
        saving_of(case, scenario, job.edit_loss),
        not scenarios.can_be_installed(scenario),
        min(rivals, default=None),
        int(prompts.max(initial=0)),
        int(prompts.sum()),
        len(prompts),
    )


def compare(
    history: History,
    own: dict[str, Values] | None = None,
    names: Iterable[str] = (),
    best_cost: bool = True,
    edit_loss: bool = True,
) -> Report:
    job = CompareJob(scenarios.choose(names, own or {}), best_cost, edit_loss)
    return compare_report(history.survey(job), best_cost)


def compare_report(sessions: list[Surveyed[SessionComparison]], best_cost: bool) -> Report:
    results = [each.result for each in sessions]
    bill = Bill.of([each.caveats for each in results])
    rows = [_row(name, results, bill) for name in results[0].standings]
    real = [row for row in rows if not (row["overflows"] or row["what_if"])]
    winner = min(real, key=lambda row: round(row["cost"], 9), default=None) if bill.cost else None
    for row in rows:
        row["wins"] = row is winner
    shown = [
        row | {"label": row["scenario"] + " ?" * row["what_if"] + " !" * bool(row["overflows"])}
        for row in sorted(rows, key=lambda row: round(row["cost"], 9))
    ]
    verdict = _verdict(rows, winner, bill)
    if winner:
        name = winner["scenario"]
        verdict += doubt((each.caveats, each.standings[name].saving.after_loss) for each in results)
    verdict += (
        _legend(rows) + bill.additions() + " `siftkit tune` says what to change." * bool(bill.cost)
    )
    assumed = [
        Note(
            "Costs are after loss. Each scenario stands alone here; `savings` stacks them, which"
            " changes each one's part." + _BEST_COST_NOTE * best_cost,
            "Costs are after loss. Each scenario stands alone; `savings` stacks them.",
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
        "cost": total.cost,
        "change": ratio(-saving.after_loss, bill.cost),
        "cost_before_retrievals": bill.replayed - saving.before_loss,
        "saved_cost": saving.before_loss,
        "saved_cost_after_retrievals": saving.after_loss,
        "saved_cost_after_edit_retrievals": saving.after_edits,
        "what_if": any(each.is_what_if for each in standings),
        "best_cost": sum(best) if len(best) == len(standings) else None,
        "compactions": total.compactions,
        "peak_context_tokens": max(each.peak for each in standings),
        "mean_context_tokens": round(mean or 0),
        "overflows": total.overflows,
        "least_kept_tokens": total.least_kept,
        "sessions_dearer": sum(each.saving.after_loss < -NOTICEABLE_DOLLARS for each in standings),
        "unpriced_tokens": bill.unpriced_tokens,
    }


def _verdict(rows: list[Row], winner: Row | None, bill: Bill) -> str:
    if not bill.cost:
        return "The scenarios cannot be compared, as nothing here has a price."
    if winner is None:
        return "None of these scenarios can be run as it is."
    saves = words.saves(winner["saved_cost_after_retrievals"], bill.cost)
    return f"Of those that Pi can run, '{winner['scenario']}' costs least: it would have {saves}."


def _legend(rows: list[Row]) -> str:
    marks = {
        "what_if": "? is a what-if, which cannot be installed",
        "overflows": "! would have overflowed the window",
    }
    said = "; ".join(text for key, text in marks.items() if any(row[key] for row in rows))
    return said and f" A scenario marked {said}."
