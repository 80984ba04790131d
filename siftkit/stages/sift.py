"""What sift changes in a session: smaller results, one more tool, and retrievals."""

from collections.abc import Collection, Iterator
from functools import cache

from siftkit.ledger import estimates
from siftkit.ledger import trace as kinds
from siftkit.ledger.changes import FROM_THE_START, Changes, Retrieval
from siftkit.ledger.counter import billed_tokens
from siftkit.ledger.ledger import Ledger
from siftkit.ledger.trace import Bulk, Need, Step
from siftkit.session.entries import listed, mapping, string
from siftkit.session.jsontext import Json, js_json
from siftkit.session.prompt import TOOL_PREFIX
from siftkit.settings.model import Settings
from siftkit.sift.settings import RETRIEVE_TOOL
from siftkit.sift.stash import STASH_LIFETIME_SECONDS
from siftkit.stages.retrieve_tool import DECLARATION, PROMPT_LINES
from siftkit.tokens import local

RETRIEVE_PART = TOOL_PREFIX + RETRIEVE_TOOL
_RETRIEVE_CALL_TOKENS = 25  # the tool's name and a key, before the provider's own wrapping
_SKIPS_BEFORE_EXCLUSION = ("error", "non-text", "already-compressed")
_SKIPS_BEFORE_MINIMUM = ("excluded", "truncated", "empty")


def label(step: Step, settings: Settings) -> str:
    """The outcome for a result under these settings, in the extension's order of rules."""
    assert step.sifted
    if step.sifted.label in _SKIPS_BEFORE_EXCLUSION:
        return step.sifted.label
    if step.tool in settings.sift_excluded_tools:
        return "excluded"
    if (
        step.sifted.label not in _SKIPS_BEFORE_MINIMUM
        and step.sifted.bytes < settings.sift_min_length
    ):
        return "too-short"
    return step.sifted.label


def compressed(steps: list[Step], settings: Settings) -> dict[int, Bulk]:
    return {
        position: step.sifted.bulk
        for position, step in enumerate(steps)
        if step.sifted and step.sifted.bulk and label(step, settings) == step.sifted.label
    }


def prompts_with_sift(ledger: Ledger) -> set[int]:
    """The system prompts under which the real extension was running."""
    if declared := {at for at, parts in ledger.prompts.items() if RETRIEVE_PART in parts}:
        return declared
    if any(step.original or step.tool == RETRIEVE_TOOL for step in ledger.steps):
        return set(ledger.prompts)
    # A marker alone may be quoted text, so a stored prompt without the tool outweighs it.
    return {FROM_THE_START} & {
        ledger.prompt_before(at) for at, step in enumerate(ledger.steps) if step.has_marker
    }


@cache
def _fixed_features() -> local.Floats:
    return local.features([js_json(DECLARATION), *PROMPT_LINES.values()])


def fixed_tokens(ledger: Ledger) -> dict[int, float]:
    """By system prompt, what sift's declaration and guidelines add to each request."""
    tokens = {}
    for position, parts in ledger.prompts.items():
        declaration, *lines = billed_tokens(ledger.counter_at(position), _fixed_features()).tolist()
        default_prompt = position == FROM_THE_START or "tools" in parts
        tokens[position] = declaration + sum(lines) * default_prompt
    return tokens


def fixed_cost(ledger: Ledger) -> Changes:
    running = prompts_with_sift(ledger)
    head = {at: 0.0 if at in running else tokens for at, tokens in fixed_tokens(ledger).items()}
    chars = {}
    for position in ledger.prompts.keys() - running - {FROM_THE_START}:
        patch = ledger.steps[position].parts or {}
        chars[position] = sum(len(line) for name, line in PROMPT_LINES.items() if patch.get(name))
        if ledger.prompt_before(position) == FROM_THE_START:
            chars[position] += len(js_json(DECLARATION)) + 1
    return Changes(head=head, prompt_chars=chars)


def add_to_prompt(message: Json, declare: bool) -> None:
    """Put sift's lines, and its tool if asked, into a system message."""
    sections = mapping(message.get("sections"))
    for name, lines in PROMPT_LINES.items():
        if text := string(sections.get(name)):
            body = text.removesuffix(f"\n</{name}>")
            sections[name] = body + lines + text[len(body) :]
    if declare:
        message["toolsAdded"] = [*listed(message.get("toolsAdded")), DECLARATION]


def live_needs(steps: list[Step], results: Collection[int]) -> Iterator[tuple[int, Need]]:
    """The needs that remain when only these results are compressed, each with its reply."""
    for position, step in enumerate(steps):
        for need in step.needs:
            if all(result in results for result in need.results):
                yield position, need


def risky_edits(steps: list[Step], results: Collection[int]) -> dict[tuple[int, int], int]:
    """Edits, by reply and call, whose old text sift cut; and the result that it was cut from."""
    needs = live_needs(steps, results)
    return {(reply, need.edit): need.results[-1] for reply, need in needs if need.edit is not None}


def needed_retrievals(ledger: Ledger, results: Collection[int]) -> dict[int, tuple[Retrieval, ...]]:
    """One retrieval for each result, before the first reply on a branch that needs it."""
    fetched: dict[int, list[int]] = {}
    plan: dict[int, tuple[Retrieval, ...]] = {}
    for reply, need in live_needs(ledger.steps, results):
        earlier = (at for result in need.results for at in fetched.get(result, ()))
        if reply in ledger.request_at and not any(
            ledger.tree.is_ancestor(at, reply) for at in earlier
        ):
            fetched.setdefault(need.results[-1], []).append(reply)
            plan[reply] = (*plan.get(reply, ()), _retrieval(ledger, need.results[-1], reply))
    return plan


def every_retrieval(ledger: Ledger, results: Collection[int]) -> dict[int, tuple[Retrieval, ...]]:
    """The worst case: the model fetches each lossy result as soon as it sees it."""
    plan: dict[int, tuple[Retrieval, ...]] = {}
    for reply in ledger.requests:
        position = ledger.steps[reply].parent if estimates.is_request(ledger.steps[reply]) else -1
        while position >= 0 and not estimates.is_request(step := ledger.steps[position]):
            if position in results and step.sifted and step.sifted.label == "lossy":
                plan[reply] = (_retrieval(ledger, position, reply), *plan.get(reply, ()))
            position = step.parent
    return plan


def _retrieval(ledger: Ledger, result: int, reply: int) -> Retrieval:
    step = ledger.steps[result]
    assert step.sifted and step.kind == kinds.RESULT
    if ledger.steps[reply].time - step.time > STASH_LIFETIME_SECONDS:
        return Retrieval(result, step.sifted.call_tokens, step.bulk, is_rerun=True)
    counter = ledger.counter_at(reply)
    return Retrieval(
        result, round(_RETRIEVE_CALL_TOKENS * counter.ratio + counter.per_call), step.bulk
    )


def sift_changes(ledger: Ledger, settings: Settings, with_retrievals: bool) -> Changes:
    results = compressed(ledger.steps, settings)
    retrievals = needed_retrievals(ledger, results) if with_retrievals else {}
    return fixed_cost(ledger) + Changes(bulks=results, retrievals=retrievals)
