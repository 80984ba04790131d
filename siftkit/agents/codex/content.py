"""This decodes what Codex's items put before the model."""

import re
from collections.abc import Iterator

import orjson
from msgspec import field

from siftkit.agents.codex.calls import tool_call
from siftkit.agents.codex.lines import payload_of
from siftkit.agents.codex.rules import BYTES_PER_TOKEN, SURROUNDINGS
from siftkit.engine.compaction.parameters import DEFAULT_SUMMARY_TOKENS
from siftkit.session import kinds
from siftkit.session.containers import decode_whole
from siftkit.session.content import Block, Content, Image, Text, Thinking, strings_in
from siftkit.session.entry import Entry
from siftkit.session.json_fields import listed, mapping, string
from siftkit.session.jsontext import Json, js_json
from siftkit.session.prompt import TOOL_PREFIX, UNSECTIONED

TOOLS_ITEM = "additional_tools"

_KINDS_KEY = "internal_chat_message_metadata_passthrough"
# Older files do not mark what the user typed, but Codex wraps all that it adds itself.
_ADDED_BY_CODEX = re.compile(
    r"(?s)\s*(?:# AGENTS\.md instructions|<(\w+_\w+|skill)[ >].*</\1>\s*\Z)"
)
_LINE_NUMBER = re.compile(r"(?m)^ {1,5}\d+\t")  # as `nl` writes it
_ENCRYPTION_BYTES = 650  # that Codex takes off when it estimates the size of encrypted text


class CodexEntry(Entry, gc=False):
    """This entry holds its lines undecoded. A reply has one for each of its items."""

    lines: list[bytes | Json] = field(default_factory=list)

    def decode(self) -> Content:
        items = [payload_of(decode_whole(each, self.line)) for each in self.lines]
        if self.kind == kinds.SYSTEM:
            return _prompt(items)
        if self.kind == kinds.COMPACTION:
            return _replacement(items[0], self.usage.output if self.usage else 0)
        content = Content([block for item in items for block in _item_blocks(item)])
        if self.kind == kinds.RESULT:
            content.unnumbered = "\n".join(filter(None, map(_as_in_the_file, content.texts)))
        return content


def is_typed_by_the_user(message: Json) -> bool:
    """Tell a prompt from the other messages that Codex sends in the user's role."""
    if marks := listed(mapping(message.get(_KINDS_KEY)).get("content_item_kinds")):
        return any(string(mark).startswith("user.") for mark in marks)
    return not all(map(_ADDED_BY_CODEX.match, texts_of(message) or [""]))


def texts_of(message: Json) -> list[str]:
    return Content(_blocks(message.get("content"))).texts


def _item_blocks(item: Json) -> list[Block]:
    kind = string(item.get("type"))
    if kind == "reasoning":  # the model's own reasoning is encrypted, and this only outlines it
        return [Thinking(Content(_blocks(item.get("content") or item.get("summary"))).text)]
    if kind.endswith("_call"):
        return [tool_call(item)]
    if "tools" in item:
        return [Text(js_json(item["tools"]))]
    return _blocks(item.get("output", item.get("content")))


def _blocks(content: object) -> list[Block]:
    if isinstance(content, str):
        return [Text(content)]
    found: list[Block] = []
    for block in map(mapping, listed(content)):
        if "image_url" in block:
            kind, _, data = string(block["image_url"]).removeprefix("data:").partition(";base64,")
            found.append(Image(data, kind) if data else Image())
        elif isinstance(text := block.get("text"), str):
            found.append(Text(text))
    return found


def _as_in_the_file(result: str) -> str:
    """Undo the JSON or the line numbers around a command's output. Give "" if it has neither."""
    text = result
    if result.startswith("{") and '"output"' in result:
        try:
            text = "\n".join(strings_in(orjson.loads(result)))
        except orjson.JSONDecodeError:
            return ""
    if "\t" in text:
        text = _LINE_NUMBER.sub("", text)
    return "" if text == result else text


def _prompt(items: list[Json]) -> Content:
    """Gather the fixed prompt from the thread's first line and the items before any prompt."""
    base = string(mapping(items[0].get("base_instructions")).get("text"))
    parts, surroundings = {UNSECTIONED: base}, list[str]()
    for item in items[1:]:
        parts |= {TOOL_PREFIX + string(tool.get("name")): js_json(tool) for tool in _tools(item)}
        surroundings += (text for text in texts_of(item) if text != base)
    parts[SURROUNDINGS] = "\n".join(surroundings)
    parts = {name: text for name, text in parts.items() if text}
    return Content(list(map(Text, parts.values())), parts)


def _tools(item: Json) -> Iterator[Json]:
    for tool in map(mapping, listed(item.get("tools"))):
        yield from map(mapping, listed(tool.get("tools")) or [tool])  # a namespace has its own


def _replacement(compaction: Json, billed_output: int) -> Content:
    """Give all that a compaction leaves beside the fixed prompt: kept messages, and the summary."""
    summary = string(compaction.get("message"))
    prompts, others, encrypted = list[str](), [summary], ""
    for item in map(mapping, listed(compaction.get("replacement_history"))):
        role = item.get("role")
        if role == "assistant" or (role == "user" and is_typed_by_the_user(item)):
            kept = prompts if role == "user" else others  # some versions keep the final answers
            kept += (text for text in texts_of(item) if not (summary and summary in text))
        encrypted = string(item.get("encrypted_content")) or encrypted
    text = "\n\n".join(filter(None, prompts + others))
    content = Content([Text(text)], put_back_share=sum(map(len, prompts)) / (len(text) or 1))
    if not summary:
        estimate = max(len(encrypted) * 3 / 4 - _ENCRYPTION_BYTES, 0) / BYTES_PER_TOKEN
        content.stated_tokens = billed_output or estimate or DEFAULT_SUMMARY_TOKENS
    return content
