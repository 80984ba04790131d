"""The rules of the Pi extension: which tool results reach the core, and with what hints."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from siftkit.sift.memo import remembered
from siftkit.sift.settings import RETRIEVE_TOOL, SiftSettings
from siftkit.sift.stash import MARKER
from siftkit.sift.strings import size, well_formed


@dataclass(frozen=True)
class Outcome:
    """What the extension does with one tool result."""

    label: str
    """Why it was left alone, or else "reformatted" or "lossy"."""
    text: str | None = None
    """What the model sees instead."""
    tokens_saved: int = 0
    """By sift's own estimate."""
    stash_key: str | None = None
    stashed: Mapping[str, str] = field(default_factory=dict)
    """The originals that would be stored, by key."""
    kind: str | None = None
    """The type of content whose route made the text."""
    dead_markers: int = 0
    """Markers in the text that lead to nothing stored."""
    leaked_placeholders: int = 0
    """Tag placeholders that reach the model in place of what they stood for."""


def offer(
    message: Mapping[str, Any],
    arguments: Mapping[str, Any],
    settings: SiftSettings,
    stash_folder: str,
) -> Outcome:
    """Offer a `toolResult` message, with the arguments of its call, to the extension."""
    if message.get("isError"):
        return Outcome("error")
    text = _text_of(message.get("content"))
    if text is None:
        return Outcome("non-text")
    tool = _string(message, "toolName")
    if tool == RETRIEVE_TOOL or tool in settings.excluded_tools:
        return Outcome("excluded")
    if _is_truncated(message.get("details")):
        return Outcome("truncated")
    if not text:
        return Outcome("empty")
    if size(text) < settings.min_length:
        return Outcome("too-short")
    if MARKER.search(text):
        return Outcome("already-marked")
    return _run_core(text, query_for(tool, arguments), source_path(tool, arguments), stash_folder)


def sift_details(details: object, outcome: Outcome) -> dict[str, Any]:
    """The `details` of a compressed result, given those that it had before."""
    updated = dict(details) if isinstance(details, Mapping) else {}
    updated["siftCompressed"] = True
    updated["siftTokensSaved"] = outcome.tokens_saved
    updated["siftLossy"] = outcome.label == "lossy"
    if outcome.stash_key is not None:
        updated["siftStashKey"] = outcome.stash_key
    return updated


def query_for(tool: str, arguments: Mapping[str, Any]) -> str:
    """The words that compressors favour. They come from the call, never from the user."""
    match tool:
        case "bash" | "powershell":
            return f"shell command output: {_string(arguments, 'command')}"
        case "read":
            return f"file content of {_file(arguments)}"
        case "ls":
            return f"directory listing of {_string(arguments, 'path')}"
        case "glob" | "grep" | "find":
            return f"{tool} results for {_string(arguments, 'pattern')}"
        case "webfetch" | "websearch":
            return "web fetch/search output"
        case _:
            return f"tool {tool} output"


def source_path(tool: str, arguments: Mapping[str, Any]) -> str | None:
    """The file's path, if the call reads all of one."""
    is_whole = arguments.get("offset") is None and arguments.get("limit") is None
    return (_file(arguments) or None) if tool == "read" and is_whole else None


@remembered
def _run_core(text: str, query: str, path: str | None, stash_folder: str) -> Outcome:
    # Imported here so that a run in which every result is skipped never loads the core.
    from siftkit.sift.pipeline import compress
    from siftkit.sift.tags import count_new_placeholders

    result = compress(text, query, path, stash_folder)
    if result.kind is None or result.tokens_saved <= 0:
        return Outcome("no-savings")
    return Outcome(
        label="lossy" if result.lossy else "reformatted",
        text=result.text,
        tokens_saved=result.tokens_saved,
        stash_key=result.stash_key,
        stashed=result.stashed,
        kind=result.kind.value,
        dead_markers=sum(key not in result.stashed for key in MARKER.findall(result.text)),
        leaked_placeholders=count_new_placeholders(text, result.text),
    )


def _text_of(content: object) -> str | None:
    if not isinstance(content, list) or not content or not all(map(_is_text_block, content)):
        return None
    return well_formed("\n".join(block["text"] for block in content))


def _is_text_block(block: object) -> bool:
    return (
        isinstance(block, Mapping)
        and block.get("type") == "text"
        and isinstance(block.get("text"), str)
    )


def _is_truncated(details: object) -> bool:
    truncation = details.get("truncation") if isinstance(details, Mapping) else None
    return isinstance(truncation, Mapping) and truncation.get("truncated") is True


def _file(arguments: Mapping[str, Any]) -> str:
    return _string(arguments, "path") or _string(arguments, "filePath")


def _string(fields: Mapping[str, Any], name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""
