"""This finds what was saved by the extensions that really ran while a session was recorded."""

from itertools import pairwise

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.arrays import Floats
from siftkit.engine.ledger.assumed_docs import CURRENT_DOCS, was_on_without_prompt
from siftkit.engine.ledger.changes import Changes, Rewrite
from siftkit.engine.ledger.trace import Size
from siftkit.engine.policies.pi import PiThreshold
from siftkit.history.job import SessionInScope
from siftkit.scenario.choices import Scenario
from siftkit.scenario.simulation import Simulation
from siftkit.session.prompt import DOCS
from siftkit.stages.sift import (
    ALREADY_COMPRESSED,
    ONLY_RETRIEVES,
    RETRIEVE_TOOL,
    Sift,
    fixed_tokens,
    prompts_with_sift,
)
from siftkit.stages.slim import Slim
from siftkit.stages.stage import Notes, Stage

_FACTS_OF_THE_SESSION = ("window", "price", "tokenizer", "summary_tokens")


def achieved_by_stage(
    session: SessionInScope, stages: tuple[Stage, ...], stage: Stage, tools: set[str] | None = None
) -> float | None:
    """Return the dollars that a stage's real extension saved on these tools, if it was on."""
    simulation, by_step = session.simulation, None
    if isinstance(stage, Sift):
        by_step = _by_sift(simulation.notes(stages, stage), simulation, tools)
    elif isinstance(stage, Slim):
        by_step = _by_slim(simulation)
    return None if by_step is None else session.total(by_step)


def achieved_by_compactor(session: SessionInScope) -> float:
    """Compare the recording with Pi's own compaction, which would have run instead.

    Pi is given its defaults: today's settings may be younger than the session.
    """
    facts = {name: getattr(session.settings, name) for name in _FACTS_OF_THE_SESSION}
    past = SessionInScope(session.measured, Scenario.of(facts), session.counted)
    without = past.simulation.replay(past.scenario.but({"policy": PiThreshold.name}))
    return session.total(without.costs - past.simulation.recorded.costs)


def _by_sift(notes: Notes, simulation: Simulation, tools: set[str] | None) -> Floats | None:
    """Compare the recording with one that has the original results and no retrievals."""
    recorded = simulation.recorded
    ledger, steps = recorded.ledger, recorded.ledger.steps
    if not (running := prompts_with_sift(notes, ledger)):
        return None
    levels = {at: -tokens * (at in running) for at, tokens in fixed_tokens(ledger).items()}
    only_retrieve = {at for at, each in notes.remarks.items() if each.label == ONLY_RETRIEVES}
    sizes = {at: Size() for at, step in enumerate(steps) if step.tool == RETRIEVE_TOOL}
    sizes |= dict.fromkeys(only_retrieve, Size())
    for at, remark in notes.remarks.items():
        if remark.label == ALREADY_COMPRESSED and (tools is None or steps[at].tool in tools):
            tokens, chars = remark.counts["original_tokens"], remark.counts["original_chars"]
            sizes[at] = Size(tokens, int(chars), steps[at].size.in_summary)
    rewrites = {at: Rewrite(size) for at, size in sizes.items()}
    without = simulation.price(Changes(rewrites, head=ledger.head_steps(levels)))
    costs, priced = without.costs - recorded.costs, without.priced
    # A reply that only retrieves merges with the next: its prompt is paid, the other's output.
    for row, (position, following) in enumerate(pairwise(ledger.requests)):
        if position in only_retrieve and ledger.tree.is_ancestor(position, following):
            sent = priced.plain[row + 1], 0, priced.read[row + 1], priced.write[row + 1]
            costs[following] -= ledger.price(row + 1, *sent)
            costs[position] -= ledger.price(row, 0, ledger.output[row], 0, 0, priced.prompt[row])
    return costs


def _by_slim(simulation: Simulation) -> Floats | None:
    """Compare the recording with one that has the docs in its prompt and no `/pi` runs."""
    recorded = simulation.recorded
    ledger, steps = recorded.ledger, recorded.ledger.steps
    seen = [parts[DOCS] for parts in ledger.prompts.values() if DOCS in parts]
    unstored = was_on_without_prompt(ledger)
    if not unstored and all(docs.tokens for docs in seen):
        return None
    tokens = next((docs.tokens for docs in seen if docs.tokens), CURRENT_DOCS.tokens)
    levels = {
        position: tokens if unstored or (DOCS in parts and not parts[DOCS].tokens) else 0.0
        for position, parts in ledger.prompts.items()
    }
    without = Changes(
        {at: Rewrite(Size()) for at, step in enumerate(steps) if step.kind == kinds.PI_DOCS},
        head=ledger.head_steps(levels),
        cache_neutral=frozenset(
            at for at, step in enumerate(steps) if step.kind == kinds.USER and step.edits
        ),
    )
    return simulation.price(without).costs - recorded.costs
