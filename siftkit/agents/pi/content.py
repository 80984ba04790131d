"""Decodes the content of Pi's records, and says what the arguments of Pi's tools mean."""

import orjson

from siftkit.agents.pi.prompt import prompt_patch
from siftkit.agents.pi.records import blocks, message_of
from siftkit.session.content import (
    Block,
    Content,
    Image,
    Replacement,
    Text,
    Thinking,
    ToolCall,
    UnknownBlock,
    strings_in,
)
from siftkit.session.json_fields import listed, mapping, string
from siftkit.session.jsontext import Json, js_json, js_length


def content_of(record: Json) -> Content:
    """Decode what an entry of any type puts before the model."""
    match record.get("type"):
        case "message":
            return message_content(message_of(record))
        case "custom_message":
            raw = record.get("content")
            whole = raw if isinstance(raw, str) else js_json(raw)
            return Content(typed_blocks(raw), json_chars=js_length(whole))
        case "context_edit":
            return message_content(mapping(record.get("replacement")))
        case "compaction" | "branch_summary":
            prompt = prompt_patch(mapping(record.get("systemMessage")))
            return Content([Text(string(record.get("summary")))], prompt)
        case "custom":  # docs-slim notes how large the docs were
            tokens = mapping(record.get("data")).get("tokens")
            if isinstance(tokens, int | float) and 0 < tokens < 1e6:
                return Content(stated_tokens=tokens)
    return Content()


def message_content(message: Json) -> Content:
    role = message.get("role")
    if role == "bashExecution":
        names = () if message.get("excludeFromContext") else ("command", "output")
        return Content([Text(string(message.get(name))) for name in names])
    if role in ("branchSummary", "compactionSummary"):
        return Content([Text(string(message.get("summary")))])
    found = typed_blocks(message.get("content"))
    if role != "system":
        return Content(found, error=string(message.get("errorMessage")))
    found += (Text(string(text)) for text in mapping(message.get("sections")).values())
    if tools := listed(message.get("toolsAdded")):
        found.append(Text(js_json(tools)))
    return Content(found, prompt_patch(message))


def typed_blocks(content: object) -> list[Block]:
    return list(map(_block, blocks(content)))


def _block(block: Json) -> Block:
    match block.get("type"):
        case "text":
            return Text(string(block.get("text")))
        case "toolCall":
            return _call(block)
        case "thinking":
            return Thinking(string(block.get("thinking")))
        case "image":
            return Image(string(block.get("data")), string(block.get("mimeType")))
    return UnknownBlock(string(block.get("text") or block.get("thinking")))


def _call(block: Json) -> ToolCall:
    call = ToolCall(string(block.get("id")), string(block.get("name")), block.get("arguments", {}))
    arguments = mapping(call.arguments)
    if "edits" in arguments or "oldText" in arguments:
        _describe_edits(call, arguments)
    written, commands = list[str](), list[str]()
    for name, value in arguments.items():
        if name not in ("edits", "oldText", "newText"):
            (written if name == "content" else commands).extend(strings_in(value))
    call.written, call.commands = written, commands
    return call


def _describe_edits(call: ToolCall, arguments: Json) -> None:
    """Pi takes a list of edits, one edit, either as JSON text, or the older single pair."""
    edits = arguments.get("edits")
    if isinstance(edits, str):
        try:
            edits = orjson.loads(edits)
        except orjson.JSONDecodeError:
            edits = None
        call.unpacked = arguments | {"edits": edits}
    call.edits = [
        Replacement(string(each["oldText"]), string(each.get("newText")))
        for each in map(mapping, [arguments, edits, *listed(edits)])
        if "oldText" in each
    ]
