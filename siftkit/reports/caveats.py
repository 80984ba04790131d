"""This says what a simulated figure assumed, and when it is uncertain."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct, field

from siftkit.engine.compaction.summaries import summary_size
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.assumed_docs import ASSUMED_DOCS, known_prompts
from siftkit.engine.ledger.changes import FROM_THE_START, Changes, Rewrite
from siftkit.engine.ledger.loss import FULL
from siftkit.engine.ledger.trace import Size
from siftkit.history.job import SessionInScope
from siftkit.notes import Note, Rank
from siftkit.reports import outside_pi, ranges, words
from siftkit.reports.dropped_history import DroppedHistory
from siftkit.reports.report import Row, summed
from siftkit.reports.spending import Spending, mostly_unpriced, pricing_notes, spending
from siftkit.scenario.choices import Scenario
from siftkit.session.names import PI
from siftkit.session.prompt import DOCS

if TYPE_CHECKING:  # a cached run needs no numpy
    from siftkit.engine.ledger.cost import Replay

_UNCERTAIN_UNEXPLAINED_SHARE = 0.15
_UNCERTAIN_ESTIMATED_SHARE = 0.4
_UNCERTAIN_FROM_TOKENS = 5000
_UNCERTAIN_SHOWN = 10
_UNCERTAIN = "The sizes are uncertain in {n} session{s}; `siftkit stats --accuracy` says why."
_WINDOW_SOURCES = {
    "given": "as given",
    "catalogue": "from the catalogue",
    "default": "not in the catalogue",
    "prompt": "from the largest prompt",
    "compactions": "from where Pi compacted",
}


class Caveats(Struct, array_like=True):
    """This holds the assumptions behind the figures of one session, or of several."""

    spent: Spending
    windows: list[tuple[int, str]] = []
    summary: tuple[int, str] | None = None  # where a compaction was simulated
    estimated_summaries: int = 0
    estimated_summary_cost: float = 0.0
    assumed_docs: bool = False
    assumed_rates: list[str] = []
    size_doubts: list[str] = []
    overflow_lines: list[int] = []
    rests_on_a_guessed_window: bool = False
    lacks_uses: bool = False
    is_not_replayed: bool = False  # it starts in mid-conversation
    destroyed: DroppedHistory = field(default_factory=DroppedHistory)
    borrowed: outside_pi.BorrowedFromPi | None = None
    records_no_costs: bool = False  # its agent never does, so list prices are no news

    @property
    def is_unsure(self) -> bool:
        return bool(self.size_doubts) or self.rests_on_a_guessed_window


class Bill(Struct, frozen=True):
    """This holds the bill that `stats` shows, and what a replay adds to it."""

    cost: float
    unpriced_tokens: int
    replies_without_usage: int
    is_repriced: bool
    estimated_summaries: int
    estimated_summary_cost: float
    mostly_unpriced: str  # a sentence, if that is so

    @classmethod
    def of(cls, every: list[Caveats]) -> "Bill":
        spent = summed(Spending(), (each.spent for each in every))
        return cls(
            spent.cost,
            spent.unpriced_tokens,
            spent.replies_without_usage,
            bool(spent.repriced_tokens),
            sum(each.estimated_summaries for each in every),
            sum(each.estimated_summary_cost for each in every),
            mostly_unpriced(spent),
        )

    @property
    def replayed(self) -> float:
        """Give the cost of a scenario that changes nothing."""
        return self.cost + self.estimated_summary_cost

    @property
    def is_unknown(self) -> bool:
        return not self.cost and bool(self.replies_without_usage)

    def whole(self, saved: float) -> float:
        """Return the bill, or the cost that a saving is measured from if it exceeds the bill."""
        return self.replayed if saved > self.cost else self.cost

    def fields(self) -> Row:
        return {
            "bill": self.cost,
            "estimated_summary_cost": self.estimated_summary_cost,
            "unpriced_tokens": self.unpriced_tokens,
            "replies_without_usage": self.replies_without_usage,
        }

    def additions(self) -> str:
        """Give sentences to follow a verdict, each with a space before it."""
        said = " All dollars are at the prices given." * self.is_repriced + self.mostly_unpriced
        if self.estimated_summary_cost:
            summaries = words.counted(self.estimated_summaries, "summary", "summaries")
            cost = words.dollars(self.estimated_summary_cost)
            said += (
                f" Savings are measured from the bill plus {cost} for {summaries} recorded"
                " without usage."
            )
        if self.replies_without_usage:
            replies = words.counted(self.replies_without_usage, "reply", "replies")
            said += f" The cost of {replies} without usage is unknown."
        return said


def doubt(sessions: Iterable[tuple[Caveats, float]], cautious: Sequence[float] = ()) -> str:
    """Say what is left of the sessions' savings without those that rest on guesses.

    Their own share is not given: where other sessions lose money, it would exceed the whole.
    """
    found = list(sessions)
    unsure = {
        at: each for at, (each, saved) in enumerate(found) if each.is_unsure and abs(saved) >= 0.005
    }
    if not unsure:
        return ""
    which = f"{words.counted(len(unsure), 'session')} with {guesses(list(unsure.values()))}"
    rest = [at for at in range(len(found)) if at not in unsure]
    high = sum(found[at][1] for at in rest)
    low = sum(cautious[at] for at in rest) if cautious else high
    if max(abs(low), abs(high)) < 0.005:
        return f" All of that comes from {which}."
    return f" Without {which}, the change would have {ranges.saves(low, high)}."


def guesses(unsure: list[Caveats]) -> str:
    why = ["a guessed window"] * any(each.rests_on_a_guessed_window for each in unsure)
    return " or ".join(why + ["uncertain sizes"] * any(each.size_doubts for each in unsure))


def destroyed(every: Iterable[Caveats]) -> DroppedHistory:
    return summed(DroppedHistory(), (each.destroyed for each in every))


def overflow_lines(session: SessionInScope, run: "Replay") -> list[int]:
    positions = run.ledger.positions[run.overflows].tolist()
    return [
        session.trace.steps[position].line for position in positions if session.counted[position]
    ]


def estimated_prompt_tokens(session: SessionInScope) -> tuple[float, float]:
    """Count the prompt tokens that only a local count sized, and all prompt tokens."""
    simulation = session.simulation
    guessed = {
        position: Rewrite(Size(0.0, step.size.chars, step.size.in_summary))
        for position, step in enumerate(session.trace.steps)
        if step.size.tokens and not step.measured
    }
    recorded, without = simulation.recorded, simulation.price(Changes(guessed))
    guess = recorded.priced.prompt - without.priced.prompt + recorded.contexts.summary
    return session.total(recorded.by_step(guess)), session.total(
        recorded.by_step(recorded.priced.prompt)
    )


def caveats(
    session: SessionInScope, *scenarios: Scenario, shown: "Replay | None" = None
) -> Caveats:
    """Gather a session's caveats. `shown` is the replay whose overflows the report counts."""
    ledger, settings = session.simulation.ledger, session.settings
    used = [ledger.model_names[number] for number in sorted(set(ledger.model.tolist()))]
    found = Caveats(spending(session)[""], size_doubts=size_doubts(session))
    if session.trace.agent != PI:
        found.records_no_costs, found.spent.list_priced_tokens = True, 0
    found.windows = sorted(
        {(ledger.windows[name].tokens, ledger.windows[name].source) for name in used}
    )
    runs = [session.simulation.replay(each, FULL) for each in scenarios]
    # What compacts or masks looks at the window.
    looks = any(
        each.settings.policy_class.compacts or run.edits
        for each, run in zip(scenarios, runs, strict=True)
    )
    found.rests_on_a_guessed_window = looks and any(ledger.windows[name].is_guess for name in used)
    found.borrowed = outside_pi.BorrowedFromPi.of(session.trace.agent, scenarios)
    found.is_not_replayed = session.trace.starts_midway and bool(scenarios)
    found.lacks_uses = session.trace.lacks_uses and bool(scenarios)
    if any(not each.recorded for run in runs for each in run.compactions):
        size = summary_size(ledger, settings.summary_tokens, settings.usual_summary_tokens)
        found.summary = size.output, size.source
        found.assumed_rates = [
            name
            for name in used
            if "input" in session.trace.models[name].assumed_rates
            and not session.prices.given(name)
        ]
    for compaction in session.simulation.recorded.compactions:
        if compaction.estimated and session.counted[compaction.billed_to]:
            found.estimated_summaries += 1
            found.estimated_summary_cost += compaction.cost
    drops_docs = any(
        DOCS in getattr(stage, "sections", ()) for s in scenarios for stage in s.stages
    )
    found.assumed_docs = drops_docs and DOCS in known_prompts(ledger)[FROM_THE_START]
    if shown:
        found.overflow_lines = overflow_lines(session, shown)
        # Without re-reads, so that every report agrees with the rows of `replay`.
        found.destroyed = DroppedHistory.of(session, session.simulation.replay(scenarios[0]))
    return found


def size_doubts(session: SessionInScope) -> list[str]:
    ledger, steps = session.simulation.ledger, session.trace.steps
    reasons = []
    if any(window.source == "prompt" for window in ledger.windows.values()):
        reasons.append("a prompt is larger than the listed window (give --window)")
    peak = float(ledger.prompt.max(initial=0))
    unexplained = sum(abs(step.unexplained) for step in steps)
    if unexplained > max(_UNCERTAIN_UNEXPLAINED_SHARE * peak, _UNCERTAIN_FROM_TOKENS):
        reasons.append(
            f"the prompt moved by {words.tokens(unexplained)} tokens for no recorded reason"
        )
    sizes = [(step.size.tokens, step.measured) for step in steps[: max(ledger.requests, default=0)]]
    guessed = sum(size for size, measured in sizes if not measured)
    if guessed > max(
        _UNCERTAIN_ESTIMATED_SHARE * sum(size for size, _ in sizes), _UNCERTAIN_FROM_TOKENS
    ):
        reasons.append(
            f"{words.tokens(guessed)} tokens of its messages are estimated, not measured"
        )
    if not ledger.requests and any(step.kind == kinds.REPLY for step in steps):
        reasons.append("no reply records its usage")
    return reasons


def notes(sessions: Iterable[tuple[str, Caveats]]) -> list[str]:
    found = list(sessions)
    every = [each for _, each in found]
    lines = [
        _assumptions(every),
        *outside_pi.notes([each.borrowed for each in every if each.borrowed]),
        *pricing_notes(summed(Spending(), (each.spent for each in every))),
    ]
    lines += lacking_uses(sum(each.lacks_uses for each in every))
    lines += not_replayed([file for file, each in found if each.is_not_replayed])
    if models := sorted({name for each in every for name in each.assumed_rates}):
        whole = (
            f"The input price of {words.some(models)} is assumed from its other prices; --price"
            " sets it."
        )
        brief = "The input price of {n} model{s} is assumed; --price sets it."
        lines.append(Note(whole, brief, Rank.FIGURES, len(models)))
    if places := [f"{file}:{line}" for file, each in found for line in each.overflow_lines]:
        overflowed = f"{words.counted(len(places), 'request')} would have overflowed the window"
        whole, brief = f"{overflowed}: {words.some(places)}.", f"{overflowed}; -v says where."
        lines.append(Note(whole, brief, Rank.FIGURES))
    uncertain = [
        f"{file} has uncertain sizes: {'; '.join(each.size_doubts)}."
        for file, each in found
        if each.size_doubts
    ]
    lines += [Note(each, _UNCERTAIN, Rank.FIGURES) for each in uncertain[:_UNCERTAIN_SHOWN]]
    if hidden := len(uncertain[_UNCERTAIN_SHOWN:]):
        whole = (
            f"The sizes are uncertain in {words.counted(hidden, 'more session')};"
            " `siftkit stats --accuracy` lists them all."
        )
        lines.append(Note(whole, _UNCERTAIN, Rank.FIGURES, hidden))
    return lines


def not_replayed(files: list[str]) -> list[str]:
    """Say which sessions keep their recorded compactions under every policy."""
    verb = "starts" if len(files) == 1 else "start"
    said = (
        f"{words.counted(len(files), 'session')} {verb} in the middle of a conversation: billed,"
        " but not replayed"
    )
    whole = f"{said} with other compactions ({words.some(files)})."
    return [Note(whole, f"{said}.", Rank.MISSING)] if files else []


def lacking_uses(count: int) -> list[str]:
    whole = (
        f"{words.counted(count, 'session')} staged by siftkit 0.1.0 (format 1) lack the"
        " evidence of what summaries and masks lose, so only sift's loss is charged; stage the"
        " originals again."
    )
    brief = "{n} session{s} in format 1: only sift's loss is charged; stage them again."
    return [Note(whole, brief, Rank.MISSING, count)] if count else []


def _assumptions(every: list[Caveats]) -> str:
    parts = ["the model behaves as it did"]
    parts += ["list prices"] * any(each.records_no_costs for each in every)
    windows = sorted({window for each in every for window in each.windows})
    if windows:
        listed = [f"{size:,} ({_WINDOW_SOURCES[source]})" for size, source in windows]
        parts.append(f"window {words.some(listed, 4)}")
    summaries = {each.summary for each in every if each.summary}
    sizes = sorted(
        {
            f"{size:,} tokens" if source != "session" else "the session's own size"
            for size, source in summaries
        }
    )
    if sizes:
        parts.append(f"summaries of {' or '.join(sizes)}")
    if count := sum(each.assumed_docs for each in every):
        parts.append(
            f"a docs section of {ASSUMED_DOCS.tokens:.0f} tokens in"
            f" {words.counted(count, 'session')} with no stored prompt"
        )
    # The verdict itself says where an answer rests on a guess.
    return Note(f"Assumed: {'; '.join(parts)}.", rank=Rank.DETAIL)
