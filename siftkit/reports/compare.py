"""`compare`: scenarios side by side, each beside the best that its losses could have bought."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from siftkit.compaction.policies import on_active_branch, run_policy
from siftkit.compaction.replay import kept_estimate
from siftkit.history.history import History
from siftkit.history.job import Case, Job
from siftkit.reports import caveats, scenarios, words
from siftkit.reports.report import NOTICEABLE_DOLLARS, Column, Report, Row, Table, ratio
from siftkit.reports.scenarios import Score
from siftkit.settings.model import Settings, Values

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


class Standing(Struct):
    score: Score
    cost_before_retrievals: float
    best_cost: float | None  # None where no schedule within the limits avoids overflow
    peak: int
    prompt_tokens: int
    requests: int


class SessionComparison(Struct):
    bill: float
    standings: dict[str, Standing]
    caveats: caveats.Caveats


class CompareJob(Job[SessionComparison], frozen=True):
    scenarios: dict[str, Values]
    best_cost: bool = True  # its search takes longer than all the rest
    result = SessionComparison

    def needs_sift(self, settings: Settings) -> bool:
        return any(scenario.get("sift") for scenario in self.scenarios.values())

    def run(self, case: Case) -> SessionComparison:
        simulation = case.simulation
        chosen = {
            name: scenarios.settings_of(values, case.settings)
            for name, values in self.scenarios.items()
        }
        standings = {
            name: _standing(case, settings, self.best_cost) for name, settings in chosen.items()
        }
        outcomes = [simulation.outcome(settings, retrievals=True) for settings in chosen.values()]
        found = caveats.caveats(
            case, simulation.recorded, *outcomes, slim=any(each.slim for each in chosen.values())
        )
        return SessionComparison(case.total(simulation.recorded.costs), standings, found)


def _standing(case: Case, settings: Settings, best_cost: bool) -> Standing:
    simulation = case.simulation
    branch, outcome = (
        simulation.branch(settings, retrievals=True),
        simulation.outcome(settings, retrievals=True),
    )
    own = scenarios.score(case, branch, outcome)
    rivals = [own] if best_cost else []  # its own schedule is within its own limits
    if best_cost and (tails := [kept_estimate(branch, each) for each in on_active_branch(outcome)]):
        limits = replace(
            settings,
            policy="optimal",
            max_compactions=len(tails),
            keep_recent_tokens=min(tails),
            cut_at="any",
        )
        rivals.append(scenarios.score(case, branch, run_policy(branch, limits)))
    prompts = outcome.priced.prompt[case.mask[outcome.timeline.rows.step]]
    return Standing(
        own,
        case.total(simulation.outcome(settings).costs),
        min((each.cost for each in rivals if not each.overflows), default=None),
        int(prompts.max(initial=0)),
        int(prompts.sum()),
        len(prompts),
    )


def compare(
    history: History,
    own: dict[str, Values] | None = None,
    names: Iterable[str] = (),
    best_cost: bool = True,
) -> Report:
    chosen = scenarios.choose(names, own or {})
    sessions = history.survey(CompareJob(chosen, best_cost))
    results = [each.result for each in sessions]
    bill = sum(each.bill for each in results)
    rows = [_row(name, results, bill) for name in chosen]
    safe = [row for row in rows if not row["overflows"]]
    winner = min(safe, key=lambda row: round(row["cost"], 9), default=None) if bill else None
    for row in rows:
        row["wins"] = row is winner
    shown = [
        row
        | {"label": row["scenario"] + (" !" if row["overflows"] else " *" if row["wins"] else "")}
        for row in rows
    ]
    notes = [
        "Costs are after retrievals." + _BEST_COST_NOTE * best_cost,
        *caveats.notes((each.file, each.result.caveats) for each in sessions),
    ]
    columns = [each for each in _COLUMNS if best_cost or each.key != "best_cost"]
    return Report(rows, [Table("rows", columns, shown)], None, _verdict(rows, winner, bill), notes)


def _row(name: str, sessions: list[SessionComparison], bill: float) -> Row:
    standings = [each.standings[name] for each in sessions]
    total = scenarios.combined([each.score for each in standings])
    best = [each.best_cost for each in standings if each.best_cost is not None]
    mean = ratio(
        sum(each.prompt_tokens for each in standings), sum(each.requests for each in standings)
    )
    return {
        "scenario": name,
        "cost": total.cost,
        "change": ratio(total.cost - bill, bill),
        "cost_before_retrievals": sum(each.cost_before_retrievals for each in standings),
        "best_cost": sum(best) if len(best) == len(standings) else None,
        "compactions": total.compactions,
        "peak_context_tokens": max(each.peak for each in standings),
        "mean_context_tokens": round(mean or 0),
        "overflows": total.overflows,
        "least_kept_tokens": total.least_kept,
        "sessions_dearer": sum(
            each.standings[name].score.cost > each.bill + NOTICEABLE_DOLLARS for each in sessions
        ),
        "unpriced_tokens": sum(each.caveats.spent.unpriced_tokens for each in sessions),
    }


def _verdict(rows: list[Row], winner: Row | None, bill: float) -> str:
    if not bill:
        return "No scenario wins, as nothing here has a price."
    if winner is None:
        return "No scenario wins: each would have overflowed the window (marked !)."
    saves = words.saves(bill - winner["cost"], bill)
    sentence = f"The cheapest scenario is '{winner['scenario']}' (*), which would have {saves}"
    if overflowing := [f"'{row['scenario']}'" for row in rows if row["overflows"]]:
        sentence += (
            f"; scenarios that overflow the window (!) cannot win: {words.some(overflowing, 8)}"
        )
    return sentence + "."
