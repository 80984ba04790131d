"""This stage makes tool results smaller as sift does, at the price of one more tool.

Imports inside functions keep sift and numpy out of commands that only need to know its options.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import FROM_THE_START, Changes
from siftkit.engine.ledger.trace import Position, Step
from siftkit.errors import SettingError
from siftkit.session.json_fields import listed, mapping, string
from siftkit.session.jsontext import Json, js_json
from siftkit.session.prompt import TOOL_PREFIX
from siftkit.settings import values as parse
from siftkit.settings.table import option
from siftkit.stages.stage import Notes, Remark, ReplayableStage, register

if TYPE_CHECKING:
    from siftkit.engine.ledger.arrays import Floats
    from siftkit.engine.ledger.ledger import Ledger
    from siftkit.sift.extension import Outcome
    from siftkit.stages.inspection import Inspection, ToolResult

ALREADY_COMPRESSED, ONLY_RETRIEVES = "already-compressed", "only-retrieves"
RETRIEVE_TOOL = "sift_retrieve"
_SKIPS_BEFORE_EXCLUSION = ("error", "non-text", ALREADY_COMPRESSED)
_SKIPS_BEFORE_MINIMUM = ("excluded", "truncated", "empty")
_ENDS_IN_MARKER = r"<<stash:[0-9a-f]{24}>>\Z"
_TOKENS_PER_BYTE = 0.3  # sift's own estimate
_LEAST_GUIDE_CHARS = 1000


class Sift(ReplayableStage, frozen=True, kw_only=True):
    """Compress tool results as pi-sift would."""

    name = "sift"

    sift_min_length: Annotated[
        float, option(parse.number(1), "BYTES", "Smallest result that sift is offered.")
    ] = 200
    sift_excluded_tools: Annotated[
        tuple[str, ...],
        option(parse.names, "TOOLS", "Tools that sift leaves alone.", "sift_exclude"),
    ] = ()
    stash: str | None = None  # where to store the originals

    def inspect(self, session: "Inspection") -> Notes:
        """Offer sift every result. The options apply afterwards, so one pass serves them all."""
        from siftkit.sift import stash
        from siftkit.sift.extension import sift_details

        results, own_id = session.results(), session.session.header.id
        remarks = _real_sift_remarks(session, results)
        try:
            folder = stash.session_folder(Path(self.stash), own_id) if self.stash else None
        except stash.StashError as error:
            raise SettingError(f"--stash: {error}") from None
        texts, lossless = {}, set()
        fresh = [each for each in results if each.position not in remarks]
        for result, outcome in offered(session, fresh, str(folder) if folder else None):
            position, text = result.position, result.text
            counts: dict[str, float] = {"bytes": len(text.encode(errors="surrogatepass"))}
            if outcome.text is not None:
                texts[position] = outcome.text
                session.details[position] = sift_details(result.message.get("details"), outcome)
                counts |= {
                    "claimed_tokens": outcome.tokens_saved,
                    "dead_markers": outcome.dead_markers,
                    "leaked_placeholders": outcome.leaked_placeholders,
                }
                if outcome.label != "lossy":
                    lossless.add(position)
            elif text.endswith(">>") and re.search(_ENDS_IN_MARKER, text[-40:]):
                counts["has_marker"] = 1
            remark = remarks[position] = Remark(outcome.label, outcome.kind or "", counts)
            tool = session.trace.steps[position].tool
            if folder and outcome.stashed and self._label(remark, tool) == outcome.label:
                stash.store(folder, outcome.stashed)
        return Notes(session.shorten(texts, lossless), dict(sorted(remarks.items())))

    def _label(self, remark: Remark, tool: str) -> str:
        """Name what becomes of a result under these options, by the extension's order of rules."""
        if remark.label in _SKIPS_BEFORE_EXCLUSION:
            return remark.label
        if tool in self.sift_excluded_tools:
            return "excluded"
        is_short = remark.counts.get("bytes", 0) < self.sift_min_length
        return (
            "too-short" if is_short and remark.label not in _SKIPS_BEFORE_MINIMUM else remark.label
        )

    def remarks(self, notes: Notes, ledger: "Ledger") -> dict[Position, Remark]:
        """Say what becomes of each tool result under these options."""
        return {
            position: replace(remark, label=self._label(remark, ledger.steps[position].tool))
            for position, remark in notes.remarks.items()
            if remark.label != ONLY_RETRIEVES
        }

    def accepts(self, notes: Notes, steps: list[Step]) -> bool:
        compressed = (each for each in notes.remarks.values() if each.label == ALREADY_COMPRESSED)
        return all(at in notes.remarks and steps[at].tool for at in notes.changes.rewrites) and all(
            {"original_tokens", "original_chars"} <= each.counts.keys() for each in compressed
        )

    def changes(self, notes: Notes, ledger: "Ledger", so_far: Changes) -> Changes:
        from siftkit.sift.retrieve_tool import DECLARATION, PROMPT_LINES

        remarks, running = notes.remarks, prompts_with_sift(notes, ledger)
        rewrites = {
            at: rewrite
            for at, rewrite in notes.changes.rewrites.items()
            if self._label(remarks[at], ledger.steps[at].tool) == remarks[at].label
        }
        levels = {at: tokens * (at not in running) for at, tokens in fixed_tokens(ledger).items()}
        chars = {}
        for position in ledger.prompts.keys() - running - {FROM_THE_START}:
            patch = ledger.steps[position].parts or {}
            chars[position] = sum(
                len(line) for name, line in PROMPT_LINES.items() if patch.get(name)
            )
            if ledger.prompt_before(position) == FROM_THE_START:
                chars[position] += len(js_json(DECLARATION)) + 1
        return Changes(rewrites, head=ledger.head_steps(levels), prompt_chars=chars)

    def rewrite(self, session: "Inspection", notes: Notes, ledger: "Ledger") -> None:
        super().rewrite(session, notes, ledger)
        running = prompts_with_sift(notes, ledger)
        for position, message in session.system_messages():
            is_folded = ledger.steps[position].kind == kinds.COMPACTION
            before = ledger.prompt_before(position)
            if (before if is_folded else position) not in running:
                _add_to_prompt(message, declare=is_folded or before == FROM_THE_START)


register(Sift, "sift_enabled")


def offered(
    session: "Inspection", results: list["ToolResult"], folder: str | None = None
) -> Iterator[tuple["ToolResult", "Outcome"]]:
    """Offer each result to sift, and pair it with the outcome."""
    from siftkit.sift.stash import assumed_folder

    folder = folder or assumed_folder(session.session.header.id)
    offers = [(each.message, each.arguments, folder) for each in results]
    return zip(results, session.map(_offer, offers), strict=True)


def _offer(item: tuple[Json, Json, str]) -> "Outcome":
    from siftkit.sift.extension import offer
    from siftkit.sift.settings import SiftSettings

    message, arguments, folder = item
    return offer(message, arguments, SiftSettings(min_length=0), folder)


def _real_sift_remarks(
    session: "Inspection", results: list["ToolResult"]
) -> dict[Position, Remark]:
    """Find the real extension's retrievals, and estimate the sizes before it compressed."""
    steps, remarks = session.trace.steps, {}
    compressed = []
    # What is left is dense with keys and paths, so the tool's other results are a better guide.
    guides: dict[str, tuple[float, int]] = {}
    for result in results:
        step = steps[result.position]
        if mapping(result.message.get("details")).get("siftCompressed") is True:
            compressed.append(result)
        elif step.size.chars >= _LEAST_GUIDE_CHARS:
            tokens, chars = guides.get(step.tool, (0.0, 0))
            guides[step.tool] = tokens + step.size.tokens, chars + step.size.chars
        if step.tool == RETRIEVE_TOOL and step.parent >= 0:
            names = {call.name for call in session.content(step.parent).calls}
            if names == {RETRIEVE_TOOL}:
                remarks[step.parent] = Remark(ONLY_RETRIEVES)
    for result in compressed:
        step, claimed = steps[result.position], result.message["details"].get("siftTokensSaved")
        claimed = claimed if isinstance(claimed, int | float) and 0 < claimed < 1e9 else 0
        bytes_left = max(len(result.text.encode(errors="replace")), 1)
        saved_chars = claimed / _TOKENS_PER_BYTE * step.size.chars / bytes_left
        tokens, chars = guides.get(step.tool, (step.size.tokens, max(step.size.chars, 1)))
        original = {
            "original_tokens": round(step.size.tokens + saved_chars * tokens / chars, 2),
            "original_chars": step.size.chars + round(saved_chars),
        }
        remarks[result.position] = Remark(ALREADY_COMPRESSED, counts=original)
    return remarks


def prompts_with_sift(notes: Notes, ledger: "Ledger") -> set[Position]:
    """Find the system prompts under which the real extension was running."""
    part = TOOL_PREFIX + RETRIEVE_TOOL
    if declared := {at for at, parts in ledger.prompts.items() if part in parts}:
        return declared
    remarks, steps = notes.remarks.items(), ledger.steps
    if any(
        each.label == ALREADY_COMPRESSED or steps[at].tool == RETRIEVE_TOOL for at, each in remarks
    ):
        return set(ledger.prompts)
    # A marker alone may be quoted text, so a stored prompt without the tool outweighs it.
    marked = {ledger.prompt_before(at) for at, each in remarks if "has_marker" in each.counts}
    return {FROM_THE_START} & marked


@cache
def _fixed_features() -> "Floats":
    from siftkit.sift.retrieve_tool import DECLARATION, PROMPT_LINES
    from siftkit.tokens import local

    return local.features([js_json(DECLARATION), *PROMPT_LINES.values()])


def fixed_tokens(ledger: "Ledger") -> dict[Position, float]:
    """Count what sift's declaration and guidelines add to a request, by system prompt."""
    from siftkit.engine.ledger.counter import billed_tokens

    tokens = {}
    for position, parts in ledger.prompts.items():
        declaration, *lines = billed_tokens(ledger.counter_at(position), _fixed_features()).tolist()
        default_prompt = position == FROM_THE_START or "tools" in parts
        tokens[position] = declaration + sum(lines) * default_prompt
    return tokens


def _add_to_prompt(message: Json, declare: bool) -> None:
    """Put sift's lines, and its tool if asked, into a system message."""
    from siftkit.sift.retrieve_tool import DECLARATION, PROMPT_LINES

    sections = mapping(message.get("sections"))
    for name, lines in PROMPT_LINES.items():
        if text := string(sections.get(name)):
            body = text.removesuffix(f"\n</{name}>")
            sections[name] = body + lines + text[len(body) :]
    if declare:
        message["toolsAdded"] = [*listed(message.get("toolsAdded")), DECLARATION]
