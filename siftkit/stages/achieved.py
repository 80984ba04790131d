"""What extensions that were really on did save: the session without them, less the bill."""

from msgspec.structs import replace

from siftkit.ledger import trace as kinds
from siftkit.ledger.changes import Changes
from siftkit.ledger.trace import Bulk
from siftkit.session.prompt import DOCS
from siftkit.settings.model import AS_RECORDED
from siftkit.sift.settings import RETRIEVE_TOOL
from siftkit.stages import sift, slim
from siftkit.stages.simulation import Simulation
from siftkit.tokens.local import Floats


def by_sift(simulation: Simulation, tools: set[str] | None = None) -> Floats | None:
    """Dollars by step, net of real retrievals. `tools` leaves out the other tools' results."""
    ledger, steps = simulation.ledger, simulation.trace.steps
    running = sift.prompts_with_sift(ledger)
    if not running:
        return None
    head = {
        at: -tokens if at in running else 0.0 for at, tokens in sift.fixed_tokens(ledger).items()
    }
    bulks = {
        position: step.original or Bulk()
        for position, step in enumerate(steps)
        if (step.original and (tools is None or step.tool in tools))
        or step.tool == RETRIEVE_TOOL
        or step.only_retrieves
    }
    without = simulation.price(Changes(bulks=bulks, head=head))
    costs = without.costs.copy()
    # A reply that only retrieves merges with the next: its prompt is paid, and the other's output.
    retrieving: int | None = None
    for row, position in enumerate(ledger.requests):
        if retrieving is not None and ledger.tree.is_ancestor(
            ledger.requests[retrieving], position
        ):
            priced = without.priced
            costs[position] -= ledger.price(
                row, priced.plain[row], 0, priced.read[row], priced.write[row]
            )
            wasted = ledger.price(
                retrieving, 0, ledger.output[retrieving], 0, 0, priced.prompt[retrieving]
            )
            costs[ledger.requests[retrieving]] -= wasted
        retrieving = row if steps[position].only_retrieves else None
    return costs - simulation.recorded.costs


def by_slim(simulation: Simulation) -> Floats | None:
    ledger, steps = simulation.ledger, simulation.trace.steps
    seen = [parts[DOCS] for parts in ledger.prompts.values() if DOCS in parts]
    unstored = slim.was_on_without_prompt(ledger)
    if not unstored and all(docs.tokens for docs in seen):
        return None
    tokens = next((docs.tokens for docs in seen if docs.tokens), slim.CURRENT_DOCS.tokens)
    head = {
        position: tokens if unstored or (DOCS in parts and not parts[DOCS].tokens) else 0.0
        for position, parts in ledger.prompts.items()
    }
    blocks = {at: Bulk() for at, step in enumerate(steps) if step.kind == kinds.PI_DOCS}
    after_blocks = frozenset(
        at for at, step in enumerate(steps) if step.kind == kinds.USER and step.edits
    )
    without = simulation.price(Changes(bulks=blocks, head=head, harmless=after_blocks))
    return without.costs - simulation.recorded.costs


def by_compaction_hook(simulation: Simulation) -> Floats | None:
    """Against Pi's own threshold, which is what would have run instead."""
    if not any(step.from_hook for step in simulation.trace.steps):
        return None
    without = simulation.outcome(replace(simulation.settings, **AS_RECORDED | {"policy": "pi"}))
    return without.costs - simulation.recorded.costs
