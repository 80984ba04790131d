"""`tune`: choose settings on the older sessions, and test them on the newer ones."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import asdict, replace

from siftkit.compaction.policies import run_policy
from siftkit.errors import SettingError
from siftkit.history.history import History
from siftkit.history.job import Case, Job
from siftkit.reports import caveats, tune_output, words
from siftkit.reports.report import Column, Report, Row, Table, ratio
from siftkit.reports.scenarios import Score, combined, score
from siftkit.reports.tune_grid import ProfileJob, candidates, current_values
from siftkit.session.jsontext import Json
from siftkit.settings import table
from siftkit.settings.model import Settings, Values

LEAST_SESSIONS_TO_TEST = 4
_LEAST_GAIN = 0.01  # less is within the ledger's error
_NEAR_TIE = 0.002
_LEAST_DEFAULT_LIMIT = 2
_CURVE_POINTS = 12
_COLUMNS = [
    Column("label", "settings"),
    Column("cost", "cost, all\nsessions", "dollars"),
    Column("older_change", "change:\nolder", "change"),
    Column("newer_change", "\nnewer", "change"),
    Column("compactions", "compac-\ntions", "count"),
    Column("most_compactions", "most\nin one", "count"),
]


class GridJob(Job[list[Score]], frozen=True):
    current: Values
    changes: list[Values]
    result = list[Score]

    def needs_sift(self, settings: Settings) -> bool:
        return True

    def run(self, case: Case) -> list[Score]:
        base, scores = replace(case.settings, **self.current), []
        for change in self.changes:
            settings = replace(base, **change)
            branch = case.simulation.branch(settings, retrievals=True)
            scores.append(score(case, branch, run_policy(branch, settings)))
        return scores


class _Point(Struct):
    change: Values
    older: list[Score]
    newer: list[Score]

    @property
    def older_cost(self) -> float:
        return sum(each.cost for each in self.older)

    @property
    def newer_cost(self) -> float:
        return sum(each.cost for each in self.newer)

    @property
    def total(self) -> Score:
        return combined(self.older + self.newer)

    def fits(self, limit: int, unseen_too: bool = True) -> bool:
        scores = self.older + self.newer if unseen_too else self.older
        return all(not each.overflows and each.compactions <= limit for each in scores)


def tune(history: History, pi_settings: Json, environ: Mapping[str, str]) -> Report:
    current = replace(history.choices.resolve(current_values(pi_settings, environ)), mask=False)
    if current.policy not in ("pi", "dp", "none"):
        raise SettingError(
            f"tune needs the policy that Pi runs now, which {current.policy} cannot be; give"
            " --policy pi, dp or none"
        )
    history.keep_traces = True
    profiles = history.survey(ProfileJob(current.slim))
    by_age = sorted(
        range(len(profiles)), key=lambda index: (profiles[index].started, profiles[index].file)
    )
    split = len(by_age) - len(by_age) // 3 if len(by_age) >= LEAST_SESSIONS_TO_TEST else len(by_age)
    older, newer = by_age[:split], by_age[split:]
    window = min((each.result.window for each in profiles if each.result.window), default=0)
    changes = candidates(current, [profiles[index].result for index in older], window)
    ambient = Settings(**history.choices.ambient)
    own = {
        name: value
        for name, value in asdict(current).items()
        if name not in {each.name for each in table.LEDGER}
    }
    scores = [each.result for each in history.survey(GridJob(own, changes))]
    if len(scores) != len(profiles):
        raise SettingError("the sessions changed while they were being read; run tune again")
    points = [
        _Point(
            change,
            [scores[index][number] for index in older],
            [scores[index][number] for index in newer],
        )
        for number, change in enumerate(changes)
    ]
    now = points[0]
    if not now.total.cost:
        raise SettingError("these sessions have no priced usage to tune on; give --price")
    limit = current.max_compactions
    if limit is None:
        limit = max(_LEAST_DEFAULT_LIMIT, *(each.compactions for each in now.older + now.newer))
    chosen, notes = _choose(points, limit)
    settings = replace(current, **chosen.change)
    rows = [_row(point, current, ambient, now, chosen) for point in _curve(points, now, chosen)]
    shown = [
        row
        | {
            "label": row["settings"]
            + " (now)" * row["current"]
            + " *" * row["recommended"]
            + " !" * bool(row["overflows"])
        }
        for row in rows
    ]
    notes.insert(
        0,
        f"Tried {len(points):,} settings, after retrievals, with at most"
        f" {words.counted(limit, 'compaction')} in a session (--max-compactions).",
    )
    report = Report(rows, [Table("rows", _COLUMNS, shown)], None, _verdict(now, chosen, limit))
    report.verdict += tune_output.extensions_to_change(current, settings)
    report.notes = notes + caveats.notes((each.file, each.result.caveats) for each in profiles)
    report.snippets = {
        "In your shell's profile": tune_output.export_lines(settings),
        "In Pi's settings.json": tune_output.pi_fragment_text(settings),
        "With those exported,"
        f" this gives {words.dollars(chosen.total.cost)}": tune_output.replay_command(
            settings, ambient
        ),
    }
    report.extra = {
        "settings_tried": len(points),
        "cost": chosen.total.cost,
        "current_cost": now.total.cost,
        "variables": tune_output.variables(settings),
        "pi_settings": tune_output.pi_fragment(settings),
        "replay_options": tune_output.replay_options(settings, ambient),
        "older_sessions": [profiles[index].file for index in older],
        "newer_sessions": [profiles[index].file for index in newer],
    }
    return report


def _cheapest(points: list[_Point]) -> _Point:
    """On the older sessions. Of those nearly as cheap, the gentlest and then the plainest."""
    bound = min(point.older_cost for point in points) * (1 + _NEAR_TIE)
    near = [point for point in points if point.older_cost <= bound]
    return min(
        near,
        key=lambda point: (combined(point.older).compactions, len(point.change), point.older_cost),
    )


def _choose(points: list[_Point], limit: int) -> tuple[_Point, list[str]]:
    """The newer sessions can rule a choice out, but never pick one."""
    now, safe = points[0], [point for point in points if point.fits(limit)]
    if not safe:
        return now, []
    chosen, notes = _cheapest(safe), []
    if not _cheapest([point for point in points if point.fits(limit, unseen_too=False)]).fits(
        limit
    ):
        notes.append(
            "The best settings for the older sessions overflow or compact too often on the newer"
            " ones, and were ruled out."
        )
    gains = (
        chosen.older_cost < (1 - _LEAST_GAIN) * now.older_cost
        and chosen.newer_cost <= now.newer_cost
    )
    return (chosen if gains or not now.fits(limit) else now), notes


def _curve(points: list[_Point], now: _Point, chosen: _Point) -> list[_Point]:
    """For each number of compactions, the cheapest safe settings, where more of them buy a gain."""
    totals = [(point.total, point) for point in points]
    frontier: list[_Point] = []
    for total, point in sorted(
        totals, key=lambda item: (item[0].compactions, item[0].cost, len(item[1].change))
    ):
        if not total.overflows and (
            not frontier or total.cost < (1 - _LEAST_GAIN) * frontier[-1].total.cost
        ):
            frontier.append(point)
    shown = {
        id(point): point
        for point in (*frontier[:: -(-len(frontier) // _CURVE_POINTS) or 1], now, chosen)
    }
    return sorted(shown.values(), key=lambda point: (point.total.compactions, -point.total.cost))


def _row(point: _Point, current: Settings, ambient: Settings, now: _Point, chosen: _Point) -> Row:
    settings, total = replace(current, **point.change), point.total
    return {
        "settings": tune_output.describe(settings),
        "policy": settings.policy,
        "cost": total.cost,
        "older_cost": point.older_cost,
        "newer_cost": point.newer_cost if point.newer else None,
        "older_change": ratio(point.older_cost - now.older_cost, now.older_cost),
        "newer_change": ratio(point.newer_cost - now.newer_cost, now.newer_cost),
        "compactions": total.compactions,
        "most_compactions": max(each.compactions for each in point.older + point.newer),
        "least_kept_tokens": total.least_kept,
        "overflows": total.overflows,
        "current": point is now,
        "recommended": point is chosen,
        "variables": " ".join(
            f"{name}={value}" for name, value in tune_output.variables(settings).items()
        ),
        "options": " ".join(tune_output.replay_options(settings, ambient)),
    }


def _verdict(now: _Point, chosen: _Point, limit: int) -> str:
    too_few = (
        (
            f" With {words.counted(len(now.older), 'session')} there are too few to test on any"
            " that the search did not see"
            f" ({LEAST_SESSIONS_TO_TEST} are needed), so expect less."
        )
        if not now.newer
        else ""
    )
    if not chosen.fits(limit):
        return (
            f"No setting avoids overflow with at most {words.counted(limit, 'compaction')} in a"
            " session;"
            " raise --max-compactions or check --window. Your current settings are shown."
        )
    if chosen is now:
        return (
            "Your current settings are as good as any that were tried within the limits; keep them."
            + too_few.replace(", so expect less", "")
        )
    why = "" if now.fits(limit) else "Your current settings overflow or compact too often. "
    older = words.saves(now.older_cost - chosen.older_cost, now.older_cost)
    if not now.newer:
        return f"{why}Use the settings marked *: they would have {older}.{too_few}"
    newer = words.saves(now.newer_cost - chosen.newer_cost, now.newer_cost)
    return (
        f"{why}Use the settings marked *: on the {words.counted(len(now.newer), 'newer session')}"
        " that the search did not see"
        f" they would have {newer}, and on the {len(now.older)} older ones {older}."
    )
