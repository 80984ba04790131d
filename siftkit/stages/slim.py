"""This stage shortens the system prompt as docs-slim does, and finds where docs were wanted."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated, Self

from msgspec.structs import replace

from siftkit.agents.pi.prompt import split_docs, tool_part
from siftkit.agents.pi.records import blocks
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.assumed_docs import known_prompts
from siftkit.engine.ledger.changes import FROM_THE_START, Changes
from siftkit.engine.ledger.trace import Edit, Position, Size
from siftkit.session.content import Content
from siftkit.session.json_fields import listed, mapping, string
from siftkit.session.jsontext import Json, js_json
from siftkit.session.prompt import (
    DOCS,
    OMIT_MARKER,
    TOOL_PREFIX,
    UNSECTIONED,
)
from siftkit.settings import values as parse
from siftkit.settings.table import option
from siftkit.stages.stage import Notes, Phase, Remark, ReplayableStage, register

if TYPE_CHECKING:
    from siftkit.engine.ledger.ledger import Ledger
    from siftkit.stages.inspection import Inspection

WANTS_DOCS = Remark("wants-docs")
_PI_BLOCK_TOKENS = 25  # what a /pi run adds around the docs
_INSTALLED_DOCS = r"node_modules/[^/\s]+/pi-coding-agent/(?:README\.md|docs|examples)"
_DOCS_PATH = r"(?m)^- (?:Main documentation|Additional docs): (\S+)"


@register
class Slim(ReplayableStage, frozen=True, kw_only=True):
    """Drop the docs section as pi-docs-slim would."""

    name = "slim"
    label = "docs"
    title = "docs-slim"
    phase = Phase.PROMPT

    sections: Annotated[
        tuple[str, ...],
        option(parse.names, "NAMES", "Prompt sections or tools to drop.", "section"),
    ] = (DOCS,)

    def inspect(self, session: "Inspection") -> Notes:
        """Mark the prompts of the runs that used Pi's docs."""
        remarks, paths, openers = {}, set(), list[Position]()
        for position, step in enumerate(session.trace.steps):
            opener = openers[step.parent] if step.parent >= 0 else -1
            openers.append(position if step.kind == kinds.USER else opener)
            if step.kind == kinds.SYSTEM:
                docs = session.content(position).prompt.get(DOCS)
                paths.update(re.findall(_DOCS_PATH, docs or ""))
            elif step.kind == kinds.USER:
                if session.content(position).text.startswith("/pi "):
                    remarks[position] = WANTS_DOCS
            elif step.call_share and opener >= 0 and _reads_docs(session.content(position), paths):
                remarks[opener] = WANTS_DOCS
        return Notes(remarks=remarks)

    def changes(self, notes: Notes, ledger: "Ledger", so_far: Changes) -> Changes:
        return without_parts(ledger, part_names(ledger, self.sections))

    def recovery(self, notes: Notes, ledger: "Ledger") -> Changes:
        """Bring the docs back for each run that used them, as the user would with `/pi`."""
        if not notes.remarks or DOCS not in self.sections:
            return Changes()
        prompts, steps = known_prompts(ledger), ledger.steps
        edits: dict[Position, tuple[Edit, ...]] = {}
        enlarged: dict[Position, Edit] = {}
        openers: list[Position] = []
        for position, step in enumerate(steps):
            opener = openers[step.parent] if step.parent >= 0 else -1
            openers.append(position if step.kind == kinds.USER else opener)
            if step.kind == kinds.USER:
                if opener in enlarged:
                    edits[position] = (Edit(opener, steps[opener].size, None),)
                docs = prompts[ledger.prompt_before(position)].get(DOCS)
                if position in notes.remarks and docs and docs.tokens:
                    tokens = step.size.tokens + docs.tokens + _PI_BLOCK_TOKENS
                    size = Size(tokens, step.size.chars, step.size.in_summary)
                    enlarged[position] = Edit(position, size, None)
            elif step.parent in enlarged:
                edits[position] = (enlarged[step.parent],)
        return Changes(edits=edits)

    def after(self, earlier: Self) -> Self:
        """Keep dropping the parts that were dropped before."""
        return replace(self, sections=tuple(sorted({*earlier.sections, *self.sections})))

    def rewrite(self, session: "Inspection", notes: Notes, ledger: "Ledger") -> None:
        names = part_names(ledger, self.sections)
        for _, message in session.system_messages():
            _drop_from_prompt(message, names)


def _reads_docs(reply: Content, paths: Collection[str]) -> bool:
    for call in reply.calls:
        if call.name in ("read", "bash"):
            text = js_json(call.arguments)
            is_installed = "pi-coding-agent" in text and re.search(_INSTALLED_DOCS, text)
            if is_installed or any(path in text for path in paths):
                return True
    return False


def part_names(ledger: "Ledger", names: Collection[str]) -> set[str]:
    """Find the parts of the prompt that these names mean. A tool's bare name will do."""
    present = ledger.part_names.union(known_prompts(ledger)[FROM_THE_START])
    return {name if name in present else TOOL_PREFIX + name for name in names} & present


def without_parts(ledger: "Ledger", names: Collection[str]) -> Changes:
    """Return the changes that take these parts out of every system prompt."""
    levels, chars, neutral = {}, {}, set()
    for position, parts in known_prompts(ledger).items():
        levels[position] = -sum(parts[name].tokens for name in sorted(names) if name in parts)
        patch = (ledger.steps[position].parts or {}) if position != FROM_THE_START else {}
        dropped = {name: part for name, part in patch.items() if name in names and part}
        if dropped:
            marker = len(OMIT_MARKER) * (DOCS in dropped)
            chars[position] = marker - sum(part.chars for part in dropped.values())
        if patch and all(name in names for name in patch):
            neutral.add(position)
    head = ledger.head_steps(levels)
    return Changes(head=head, prompt_chars=chars, cache_neutral=frozenset(neutral))


def _drop_from_prompt(message: Json, names: Collection[str]) -> None:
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
