"""The steps, and what is not worth doing, in plain words."""

from collections.abc import Mapping
from shlex import quote

from msgspec import Struct

from siftkit.ledger.misses import EXPIRED, HISTORY_CHANGED
from siftkit.reports import words
from siftkit.reports.report import Row, ratio
from siftkit.reports.tune import commands, levers
from siftkit.reports.tune.levers import Move
from siftkit.reports.tune.search import BY_LUCK, Path, Search
from siftkit.reports.tune.trials import Trials
from siftkit.scenario.choices import stage_from
from siftkit.settings.model import Values
from siftkit.stages.stage import registered

_WORTH_A_LINE = 0.002  # of the bill
_MISSES = {
    EXPIRED: "cache misses after pauses of over 5 minutes",
    HISTORY_CHANGED: "misses from a changed history (an extension that prunes?)",
    "new-turn": "misses at new prompts (a system prompt that keeps changing?)",
}


class Adviser(Struct):
    search: Search
    reserves: commands.Reserves
    environ: Mapping[str, str]
    current_cost: float  # what savings are shares of

    @property
    def trials(self) -> Trials:
        return self.search.trials

    def step(self, move: Move, before: Values) -> Row:
        after = before | move.values
        gain = self.trials.gain(before, after)
        settings = commands.pi_settings(before, after, self.reserves)
        exported = commands.variables(before, after, self.environ)
        shell = [f"export {name}={quote(value)}" for name, value in exported.items()]
        if package := _package(move, before):
            shell.insert(0, f"pi {'install' if move.installs else 'remove'} {package}")
        fragment = [commands.settings_text(settings)] if settings else []
        named = settings.get("compaction", {}).get("modelOverrides", ())
        return {
            "name": move.lever,
            "title": _title(move, before),
            "saved_cost_after_retrievals": gain.overall,
            "share_after_retrievals": ratio(gain.overall, self.current_cost),
            "saved_on_unseen_sessions": gain.unseen,
            "saved_without_best_two": gain.without_best_two,
            "saved_if_loss_doubled": gain.if_loss_doubled,
            "drawback": self._drawback(move, before, after),
            "how": "\n".join([*(f"In Pi's settings.json: {text}" for text in fragment), *shell]),
            "pi_settings": settings,
            "shell": shell,
            "unlisted_models": [name for name in self.reserves.unlisted if name in named],
        }

    def _drawback(self, move: Move, before: Values, after: Values) -> str:
        trials = self.trials
        if move.lever == levers.RETENTION:
            is_long = after["cache_retention"] == "long"
            return "dearer cache writes" if is_long else "a cache miss after each long pause"
        if move.lever in registered():
            more = sum(
                now.rereads - was.rereads
                for was, now in zip(trials[before], trials[after], strict=True)
            )
            if more > 0:
                return f"the model has to read {words.counted(more, 'result')} again"
            return "none that the sessions show"
        requests, (was, now) = sum(trials.requests), map(trials.compactions, (before, after))
        said = f"a summary about every {round(requests / now):,} requests" if now else "no summary"
        earlier = "now" if before == self.search.start else "was"
        said += f"; {earlier} every {round(requests / was):,}" if was else f"; {earlier} none"
        tails = [each.least_kept for each in trials[after] if each.least_kept is not None]
        if move.lever == levers.DP and tails:
            said += f"; keeps {words.tokens(min(tails))} or more"
        return said

    def not_worth_it(self, path: Path) -> list[Row]:
        """For each lever that is left alone, its best move on top of the advice."""
        search, state = self.search, self.search.after(path)
        moves = [way[0] for way in search.ways_on(state) if not way[1:]]
        best: dict[str, Row] = {}
        for move in moves:
            saved = self.trials.gain(state, state | move.values).overall
            is_idle = move.lever == levers.RETENTION and abs(saved) < 1e-9
            undoes = not move.installs and bool(_package(move, state))
            if is_idle or undoes or any(move.lever == each.lever for each in path):
                continue
            why = search.objection((*path, move), len(path)) or "gains little on the older sessions"
            if why == BY_LUCK:
                saved = search.alone(move)
            row = {"name": move.lever, "title": _subject(move, state), "why_not": why}
            if move.lever not in best or saved > best[move.lever]["saved_cost_after_retrievals"]:
                best[move.lever] = row | {"saved_cost_after_retrievals": saved}
        return sorted(best.values(), key=lambda row: -row["saved_cost_after_retrievals"])

    def up_to_you(self, unused_tools: list[str], unused_cost: float) -> list[Row]:
        """As recorded."""
        profiles = [each.result for each in self.trials.profiles]
        found = {
            "price-tier": (
                sum(each.tier_cost for each in profiles),
                "prompts in a dearer price tier",
            ),
            "unused-tools": (
                unused_cost,
                f"tools that are never called: {words.some(unused_tools)}",
            ),
        }
        for cause, text in _MISSES.items():
            found[cause] = sum(each.missed_cost.get(cause, 0.0) for each in profiles), text
        rows: list[Row] = [
            {"name": name, "cost": cost, "title": text}
            for name, (cost, text) in found.items()
            if cost >= max(_WORTH_A_LINE * self.trials.bill, 0.005)
        ]
        return sorted(rows, key=lambda row: -row["cost"])


def _package(move: Move, before: Values) -> str:
    """What the move installs or removes."""
    if move.lever == levers.DP:
        return levers.DP_PACKAGE
    kind = registered().get(move.lever)
    return kind.package if kind and move.values[move.lever] != before[move.lever] else ""


def _subject(move: Move, before: Values) -> str:
    after = before | move.values
    match move.lever:
        case levers.SIZE:
            return f"compacting at {after['compact_at']:,} tokens"
        case levers.DP:
            return "DP compaction"
        case levers.RETENTION:
            return f"{after['cache_retention']} cache retention"
    stage = stage_from(after, move.lever)
    left_out = stage.excluded_tools
    return stage.title + f" without {words.some(left_out)}" * bool(left_out and after[move.lever])


def _title(move: Move, before: Values) -> str:
    if move.lever == levers.SIZE:
        return f"Compact at {move.values['compact_at']:,} tokens"
    if move.lever == levers.COMPACTION_ON:
        return "Turn Pi's compaction on"
    verb = "Install" if move.installs else "Remove" if _package(move, before) else "Use"
    return f"{verb} {_subject(move, before)}"
