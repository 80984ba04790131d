"""What the chosen extensions would have saved in one session."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from siftkit.history.job import Case, Job
from siftkit.reports import spending
from siftkit.reports.caveats import Caveats, caveats
from siftkit.reports.report import summed
from siftkit.reports.saving import Priced, Saving, between, step_savings
from siftkit.reports.sift_savings import sift_savings
from siftkit.session.prompt import TOOL_PREFIX
from siftkit.settings.model import ALL_THREE, AS_RECORDED, Settings
from siftkit.stages import achieved

SOURCES = {"sift": "sift", "slim": "docs", "mask": "mask", "policy": "compaction"}
_ACHIEVED = {
    "sift": achieved.by_sift,
    "docs": achieved.by_slim,
    "compaction": achieved.by_compaction_hook,
}


class SessionSavings(Struct):
    bill: float
    rows: dict[str, Saving]
    sources: list[str]
    policy: str
    excluded: tuple[str, ...]
    caveats: Caveats


class SavingsJob(Job[SessionSavings], frozen=True):
    by: str
    result = SessionSavings
    defaults = ALL_THREE

    def needs_sift(self, settings: Settings) -> bool:
        return settings.sift

    def run(self, case: Case) -> SessionSavings:
        settings, recorded = case.settings, case.simulation.recorded
        scenarios = []
        if self.by in ("tool", "kind"):
            settings = _only(settings, "sift")
            rows = sift_savings(case, self.by) if settings.sift else {}
        elif self.by == "section":
            rows = _by_section(case)
            settings = _only(settings, "slim")
        else:
            final = _priced(case, settings)
            scenarios = [final.after, final.best]
            rows = _by_source(case) if self.by == "source" else _by_group(case, final, self.by)
        found = caveats(case, *scenarios, slim=settings.slim)
        sources = [SOURCES[switch] for switch in _switched_on(settings)]
        return SessionSavings(
            case.total(recorded.costs),
            rows,
            sources,
            settings.policy,
            settings.sift_excluded_tools,
            found,
        )


def _only(settings: Settings, *switches: str) -> Settings:
    return replace(
        settings, **{name: off for name, off in AS_RECORDED.items() if name not in switches}
    )


def _switched_on(settings: Settings) -> list[str]:
    return [name for name, off in AS_RECORDED.items() if getattr(settings, name) != off]


def _priced(case: Case, settings: Settings) -> Priced:
    return Priced(
        case.simulation.outcome(settings), case.simulation.outcome(settings, retrievals=True)
    )


def _differences(case: Case, start: Settings, scenarios: list[Settings]) -> Iterator[Saving]:
    previous = _priced(case, start)
    for settings in scenarios:
        now = _priced(case, settings)
        yield between(case, previous, now)
        previous = now


def _by_source(case: Case) -> dict[str, Saving]:
    switches = _switched_on(case.settings)
    scenarios = [_only(case.settings, *switches[: count + 1]) for count in range(len(switches))]
    savings = _differences(case, _only(case.settings), scenarios)
    rows = {SOURCES[switch]: saving for switch, saving in zip(switches, savings, strict=True)}
    if "sift" in rows:
        whole = summed(Saving(), sift_savings(case, "source").values())
        rows["sift"].results, rows["sift"].if_all_retrieved = whole.results, whole.if_all_retrieved
    for name, row in rows.items():
        if name in _ACHIEVED and (gain := _ACHIEVED[name](case.simulation)) is not None:
            row.achieved = case.total(gain)
    return rows


def _by_section(case: Case) -> dict[str, Saving]:
    settings = _only(case.settings, "sift", "slim")
    names = settings.sections if settings.slim else ()
    scenarios = [replace(settings, sections=names[: count + 1]) for count in range(len(names))]
    savings = _differences(case, _only(settings, "sift"), scenarios)
    return {
        name.removeprefix(TOOL_PREFIX): saving for name, saving in zip(names, savings, strict=True)
    }


def _by_group(case: Case, final: Priced, by: str) -> dict[str, Saving]:
    recorded, prices = case.simulation.recorded, case.simulation.ledger.prices
    columns = (*step_savings(Priced(recorded, recorded), final), recorded.costs)
    rows: dict[str, Saving] = {"": Saving()} if by == "session" else {}
    for step, counted, *values in zip(
        case.trace.steps, case.counted, *(each.tolist() for each in columns), strict=True
    ):
        if counted and (step.usage or any(values)):
            # A summary goes under the model that wrote it, like the simulated ones that replace it.
            name = step.model if by == "model" and step.model else spending.GROUPS[by](step)
            row = rows.get(name) or rows.setdefault(name, Saving())
            row.tokens += values[0]
            row.cost += values[1]
            row.after_retrievals += values[2]
            row.bill += values[3]
            if (
                step.usage
                and not values[3]
                and prices.charge(step.model, step.usage)[1] == "unpriced"
            ):
                row.unpriced += step.usage.tokens
    return rows
