"""How each tool fared over all sessions, in what order, and the sentences that say so."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from siftkit.external.limitations import CANNOT, PARTLY, PRICED, Limitations, judge
from siftkit.reports import caveats, ranges, words
from siftkit.reports.report import NOTICEABLE_DOLLARS, summed
from siftkit.reports.savings.fields import cautious_end, qualifications
from siftkit.reports.trial.job import SessionTrials, ToolScore, ToolTrial
from siftkit.reports.trial.running import refuse_if_broken
from siftkit.reports.unpriced_cuts import UnpricedCuts
from siftkit.scenario.choices import DEFAULT_COMPRESSOR

_MOST_NAMED = 5


class ToolSummary(Struct):
    """Holds a tool's verdict and figures over all sessions."""

    name: str
    verdict: str
    reasons: list[str]
    limitations: Limitations
    score: ToolScore
    has_price: bool

    @property
    def is_ranked(self) -> bool:
        has_sound_price = self.has_price and not self.limitations.has_unpriced_cuts
        return has_sound_price and self.verdict != CANNOT

    @property
    def low(self) -> float:
        return ranges.judged(cautious_end(self.score.saving), self.high)

    @property
    def high(self) -> float:
        return self.score.saving.after_loss


def standings_of(sessions: Sequence[SessionTrials], bill: caveats.Bill) -> list[ToolSummary]:
    """Return the ranked tools in the order of their cautious savings, and then the others."""
    every = [
        _standing(name, [each.trials[name] for each in sessions], bill)
        for name in sessions[0].trials
    ]
    return sorted(
        every,
        key=lambda each: (
            not each.is_ranked,
            -round(each.low, 9) * each.is_ranked,
            -each.score.saving.tokens * each.is_ranked,
        ),
    )


def _standing(name: str, trials: list[ToolTrial], bill: caveats.Bill) -> ToolSummary:
    limitations = Limitations.of_all(each.limitations for each in trials)
    score = total_score(each.score for each in trials)
    refuse_if_broken(name, limitations)
    has_price = not limitations.rule_out_a_price
    if score.counts.enlarged and has_price and limitations.runs:
        limitations.note("enlarged", count=score.counts.enlarged)
    summed(UnpricedCuts(), (each.cuts for each in trials)).note_in(limitations)
    messages = any(each.changes_messages for each in trials)
    changed = messages or any(each.changes_prompt for each in trials)
    verdict, reasons = judge(
        limitations, changed, changed and not messages and score.saving.tokens < 0
    )
    if overflows := score.counts.overflows * has_price:
        reasons.append(f"would have overflowed the window in {words.counted(overflows, 'request')}")
        verdict = PARTLY if verdict == PRICED else verdict
    if changed and has_price and not bill.cost and (bill.is_unknown or bill.unpriced_tokens):
        lacking = "record no usage" if bill.is_unknown else "have no prices"
        reasons.append(f"has no figure in dollars, since the sessions {lacking}")
        verdict = PARTLY if verdict == PRICED else verdict
    return ToolSummary(name, verdict, reasons, limitations, score, has_price and changed)


def total_score(scores: Iterable[ToolScore]) -> ToolScore:
    total, every = ToolScore(), list(scores)
    summed(total.saving, [each.saving for each in every])
    summed(total.counts, [each.counts for each in every])
    return total


def cost_without_tools(sessions: Sequence[SessionTrials], bill: caveats.Bill) -> float:
    """Return the bill, or what the sessions would cost under the user's own settings."""
    if not any(each.settings for each in sessions):
        return bill.cost
    return bill.replayed - sum(each.saved_by_settings for each in sessions)


def verdict_of(
    sessions: Sequence[SessionTrials], standings: list[ToolSummary], bill: caveats.Bill
) -> str:
    count = words.counted(len(sessions), "session")
    ranked = [each for each in standings if each.is_ranked]
    if bill.is_unknown:
        said = "What they would have saved is unknown: no reply records its usage."
    elif not ranked:
        said = f"Over {count}, no tool has a saving that can be ranked."
    elif bill.unpriced_tokens and not bill.cost:
        saves = words.saves_tokens(ranked[0].score.saving.tokens)
        said = f"The usage is unpriced; {ranked[0].name} would have {saves}"
        said += " if nothing were read again."
    else:
        said = f"Over {count}, {_leaders(sessions, ranked, bill)}"
        said += _starting_point(sessions, bill)
        has_sift = any(each.name == DEFAULT_COMPRESSOR for each in ranked)
        if has_sift and any(each.settings for each in sessions):
            said += " `siftkit savings` counts sift before these settings, so its figure differs."
    if empty := [each for each in standings if each.limitations.is_always_empty]:
        said += f" The output of {_names(empty)} is always empty, which is a likely mistake."
    if unranked := [each for each in standings if not each.is_ranked]:
        said += f" Not ranked, which does not mean $0: {_names(unranked)}."
    return said


def _leaders(
    sessions: Sequence[SessionTrials], ranked: list[ToolSummary], bill: caveats.Bill
) -> str:
    """Name a winner only if its worse end is above every other tool's better end."""
    best = ranked[0]
    rivals = [each for each in ranked[1:] if each.high >= best.low - NOTICEABLE_DOLLARS]
    if rivals:
        said = f"no tool is clearly ahead: the savings of {_names([best, *rivals])} overlap."
        said += caveats.destroyed(each.caveats for each in sessions).sentence()
        return said + _doubts_about(ranked, is_explained=False)
    has_settings = any(each.settings for each in sessions)
    whole = None if has_settings else bill.whole(best.high)
    place = " comes first: it" if best.high > 0 else " loses least: it"
    saves = ranges.saves(best.low, best.high, whole)
    said = f"{best.name}{place * (len(ranked) > 1)} would have {saves}"
    said += ", as far as a replay can tell." if best.verdict == PARTLY else "."
    savings = [(each.caveats, each.trials[best.name].score.saving) for each in sessions]
    is_explained = ranges.is_range(best.low, best.high) or bool(best.score.saving.cautious_unknown)
    return said + qualifications(savings) + _doubts_about(ranked[1:], is_explained)


def _names(tools: list[ToolSummary]) -> str:
    names = [each.name for each in tools]
    return words.listed(names) if len(names) <= _MOST_NAMED else words.some(names, _MOST_NAMED)


def _doubts_about(tools: list[ToolSummary], is_explained: bool) -> str:
    """Say which of these ranges include a loss, and what their ends mean unless that was said."""
    ranged = [each for each in tools if ranges.is_range(each.low, each.high)]
    said = ""
    if uncertain := [each for each in ranged if each.low < 0 < each.high]:
        said = f" The saving is not certain for {_names(uncertain)}: it may be a loss."
    if is_explained:
        return said
    if unknown := max((each.score.saving.cautious_unknown for each in tools), default=0):
        return f"{said} {ranges.unknown(unknown)}"
    return said + f" {ranges.ENDS}" * bool(ranged)


def _starting_point(sessions: Sequence[SessionTrials], bill: caveats.Bill) -> str:
    if not (settings := next((each.settings for each in sessions if each.settings), "")):
        return bill.additions()
    cost = words.dollars(cost_without_tools(sessions, bill))
    return (
        f" Savings are on top of {settings}, under which the sessions would cost {cost}; their"
        f" bill was {words.dollars(bill.cost)}."
    ) + replace(bill, estimated_summary_cost=0.0).additions()  # that cost has its own summaries
