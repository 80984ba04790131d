"""What docs-slim changes in a session: a shorter system prompt, and `/pi` runs."""

from collections.abc import Collection

from siftkit.ledger import trace as kinds
from siftkit.ledger.changes import FROM_THE_START, Changes
from siftkit.ledger.ledger import Ledger
from siftkit.ledger.trace import Bulk, Edit, Part
from siftkit.session.entries import blocks, listed, mapping, string
from siftkit.session.jsontext import Json
from siftkit.session.prompt import (
    DOCS,
    OMIT_MARKER,
    TOOL_PREFIX,
    UNSECTIONED,
    split_docs,
    tool_part,
)

# Pi 0.58.3's docs, for sessions from before Pi stored its prompt; and the current ones.
ASSUMED_DOCS = Part(tokens=244, chars=975)
CURRENT_DOCS = Part(tokens=305, chars=1218)
_PI_BLOCK_TOKENS = 25  # what a /pi run adds around the docs


def was_on_without_prompt(ledger: Ledger) -> bool:
    return len(ledger.prompts) == 1 and any(step.kind == kinds.PI_DOCS for step in ledger.steps)


def known_prompts(ledger: Ledger) -> dict[int, dict[str, Part]]:
    """The stored prompts, with the docs section assumed for requests from before the first."""
    overheads = [
        ledger.steps[position].overhead or 0.0
        for position in ledger.requests
        if ledger.prompt_before(position) == FROM_THE_START
    ]
    if not overheads or was_on_without_prompt(ledger):
        return ledger.prompts
    tokens = max(0.0, min(ASSUMED_DOCS.tokens, overheads[0]))  # no more than the bill has room for
    return ledger.prompts | {FROM_THE_START: {DOCS: Part(tokens, ASSUMED_DOCS.chars)}}


def part_names(ledger: Ledger, names: Collection[str]) -> set[str]:
    """The parts that these names mean here. A tool's bare name will do."""
    present = {name for parts in known_prompts(ledger).values() for name in parts}
    return {name if name in present else TOOL_PREFIX + name for name in names} & present


def without_parts(ledger: Ledger, names: Collection[str]) -> Changes:
    head, chars, harmless = {}, {}, set()
    for position, parts in known_prompts(ledger).items():
        head[position] = -sum(parts[name].tokens for name in sorted(names) if name in parts)
        patch = (ledger.steps[position].parts or {}) if position != FROM_THE_START else {}
        dropped = {name: part for name, part in patch.items() if name in names and part}
        if dropped:
            marker = len(OMIT_MARKER) * (DOCS in dropped)
            chars[position] = marker - sum(part.chars for part in dropped.values())
        if patch and all(name in names for name in patch):
            harmless.add(position)
    return Changes(head=head, prompt_chars=chars, harmless=frozenset(harmless))


def docs_runs(ledger: Ledger) -> Changes:
    """Runs that used Pi's docs would be `/pi` runs: the docs come with the prompt, then leave."""
    prompts, steps = known_prompts(ledger), ledger.steps
    bulks: dict[int, Bulk] = {}
    edits: dict[int, tuple[Edit, ...]] = {}
    if not any(step.wants_docs for step in steps):
        return Changes()
    opener: list[int] = []
    for position, step in enumerate(steps):
        previous = opener[step.parent] if step.parent >= 0 else -1
        opener.append(position if step.kind == kinds.USER else previous)
        if step.kind != kinds.USER:
            continue
        if previous in bulks:
            edits[position] = (Edit(previous, steps[previous].bulk),)
        docs = prompts[ledger.prompt_before(position)].get(DOCS)
        if step.wants_docs and docs and docs.tokens:
            tokens = step.bulk.tokens + docs.tokens + _PI_BLOCK_TOKENS
            bulks[position] = Bulk(tokens, step.bulk.chars, step.bulk.spoken)
    return Changes(bulks=bulks, edits=edits)


def slim_changes(ledger: Ledger, sections: Collection[str], with_docs_runs: bool) -> Changes:
    names = part_names(ledger, sections)
    changes = without_parts(ledger, names)
    return changes + docs_runs(ledger) if with_docs_runs and DOCS in names else changes


def drop_from_prompt(message: Json, names: Collection[str]) -> None:
    """Take these parts out of a system message. The docs leave the extension's marker."""
    sections = mapping(message.get("sections"))
    for name in [name for name in sections if name in names]:
        if name != DOCS:
            del sections[name]
        elif sections[name] is not None:
            sections[name] = OMIT_MARKER
    if tools := listed(message.get("toolsAdded")):
        message["toolsAdded"] = [tool for tool in tools if tool_part(tool) not in names]
    content = message.get("content")
    if isinstance(content, str):
        message["content"] = _remaining(content, names)
    else:
        for block in blocks(content):
            if "text" in block:
                block["text"] = _remaining(string(block["text"]), names)


def _remaining(text: str, names: Collection[str]) -> str:
    rest, docs = split_docs(text)
    if DOCS in names:
        return "" if UNSECTIONED in names else rest
    return docs if UNSECTIONED in names else text
