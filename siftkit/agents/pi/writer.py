"""Gives any session as Pi's records, for the pipe and for the simulators of Pi's extensions.

An entry that was read from Pi keeps its own record, unknown fields and all. For any other, a
record is made from the typed entry.
"""

import json
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from siftkit.agents.pi.content import content_of
from siftkit.agents.pi.entries import PiEntry
from siftkit.agents.pi.records import CLEARED, FORMAT_VERSION, blocks, message_of
from siftkit.session import kinds
from siftkit.session.content import Block, Content, Image, Text, Thinking, ToolCall
from siftkit.session.entry import ROOT, Cut, Entry, Header, ModelName
from siftkit.session.json_fields import mapping
from siftkit.session.jsontext import Json
from siftkit.session.model import Session
from siftkit.session.prompt import TOOL_PREFIX, UNSECTIONED
from siftkit.session.usage import Usage

_MADE_BY_SIFTKIT = "siftkit"  # the `customType` of what Pi has no entry for


def pi_header(header: Header) -> Json:
    if header.record is not None:
        return header.record
    parent = {"parentSession": header.parent_path} if header.has_parent else {}
    return {
        "type": "session",
        "version": FORMAT_VERSION,
        "id": header.id,
        "timestamp": iso_time(header.started),
        "cwd": header.project,
        **parent,
        **({"title": header.name} if header.name else {}),
    }


def pi_records(session: Session) -> list[Json]:
    """List the records of all entries, each linked to its parent as the typed entry is."""
    records = list(map(pi_record, session.entries))
    for entry, record in zip(session.entries, records, strict=True):
        record["parentId"] = None if entry.parent == ROOT else session.entries[entry.parent].id
    return records


def pi_record(entry: Entry) -> Json:
    """Return the entry's one record, so that a change to it is written with the session."""
    if isinstance(entry, PiEntry):
        return entry.whole()
    if not isinstance(entry.record, dict):
        if message := _message(entry, entry.content):
            fields = {"type": "message", "message": message | _billed(entry) | _sent(entry)}
        else:
            fields = _other(entry, entry.content) | _billed(entry)
        links = {"id": entry.id, "parentId": None, "timestamp": iso_time(entry.time)}
        entry.record = {"type": fields["type"]} | links | fields
    return entry.record


def pi_message(entry: Entry) -> Json:
    return message_of(pi_record(entry))


def with_text(result: Entry, text: str, details: Json | None = None) -> Entry:
    """Copy a tool result with other text, and with other details if given. Its images stay."""
    message = pi_message(result)
    images = (each for each in blocks(message.get("content")) if each.get("type") == "image")
    message = message | {"content": [{"type": "text", "text": text}, *images]}
    if details is not None:
        message["details"] = details
    record = pi_record(result) | {"message": message}
    return replace(result, record=record, decoded=content_of(record))


def system_message(entry: Entry) -> Json:
    """Return the system message that the entry is, or that it holds as a compaction."""
    if entry.kind == kinds.COMPACTION:
        return mapping(pi_record(entry).get("systemMessage"))
    return pi_message(entry) if entry.kind == kinds.SYSTEM else {}


def iso_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(round(seconds, 3), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def pi_usage(usage: Usage | None) -> Json:
    """Write a usage with all the fields that Pi adds up."""
    usage = replace(usage or Usage(0, 0, 0, 0), last_prompt=0, last_output=0, repeated_input=0)
    whole: Json = msgspec.to_builtins(usage)
    cost = msgspec.to_builtins(usage.cost) | {"total": usage.cost.billed}
    return whole | {"totalTokens": usage.total_tokens or usage.tokens, "cost": cost}


def _message(entry: Entry, content: Content) -> Json:
    written = [each for each in map(_block, content.blocks) if each]
    match entry.kind:
        case kinds.SYSTEM:
            return _prompt(content)
        case kinds.USER:
            return {"role": "user", "content": written}
        case kinds.REPLY:
            extras = {"responseId": entry.response_id, "errorMessage": content.error}
            return {
                "role": "assistant",
                "content": written,
                **_model(entry),
                "stopReason": entry.stop or "stop",
                **{name: value for name, value in extras.items() if value},
            }
        case kinds.RESULT:
            call = {"toolCallId": entry.call_id, "toolName": entry.tool}
            return {
                "role": "toolResult",
                **call,
                "content": written,
                "isError": bool(entry.is_error),
            }
        case kinds.BASH:
            command, *output = content.texts or [""]
            texts = {"command": command, "output": "\n".join(output)}
            return {"role": "bashExecution", **texts, "cancelled": False, "truncated": False}
        case kinds.CUSTOM | kinds.CUSTOM_ENTRY:
            fields = {"customType": _MADE_BY_SIFTKIT, "content": written, "display": False}
            return {"role": "custom", **fields}
        case kinds.SUMMARY_MESSAGE:
            return {"role": "compactionSummary", "summary": content.text, "tokensBefore": 0}
    return {}


def _other(entry: Entry, content: Content) -> Json:
    match entry.kind:
        case kinds.COMPACTION:
            cut = entry.cut or Cut()
            return {
                "type": "compaction",
                "summary": content.text,
                "firstKeptEntryId": cut.first_kept or entry.id,
                "tokensBefore": cut.tokens_before,
                "fromHook": cut.by_extension,
            }
        case kinds.BRANCH_SUMMARY:
            return {"type": "branch_summary", "fromId": "root", "summary": content.text}
        case kinds.RESET:
            return {"type": CLEARED}
        case kinds.EDIT:
            left = [each for each in map(_block, content.blocks) if each]
            replacement = {"content": left} if left else None
            return {"type": "context_edit", "targetId": entry.target, "replacement": replacement}
        case kinds.USAGE | kinds.WARM:
            return {"type": "usage", "kind": entry.kind, **_model(entry)}
    if entry.thinking_level:
        return {"type": "thinking_level_change", "thinkingLevel": entry.thinking_level}
    return {"type": "custom", "customType": _MADE_BY_SIFTKIT}


def _block(block: Block) -> Json:
    match block:
        case Text(text):
            return {"type": "text", "text": text}
        case Thinking(text):
            return {"type": "thinking", "thinking": text}
        case Image(data, media_type):
            return {"type": "image", "data": data, "mimeType": media_type}
        case ToolCall():
            arguments = block.unpacked or block.arguments
            return {"type": "toolCall", "id": block.id, "name": block.name, "arguments": arguments}
    return {}


def _prompt(content: Content) -> Json:
    message: Json = {"role": "system", "content": content.prompt.get(UNSECTIONED) or ""}
    for name, text in content.prompt.items():
        tool = {"name": name.removeprefix(TOOL_PREFIX)}
        if not name.startswith(TOOL_PREFIX):
            if name != UNSECTIONED:
                message.setdefault("sections", {})[name] = text
        elif text is None:
            message.setdefault("toolsRemoved", []).append(tool)
        else:
            declared = {"description": "", "parameters": {}} | mapping(json.loads(text)) | tool
            message.setdefault("toolsAdded", []).append(declared)
    return message


def _model(entry: Entry) -> Json:
    model = entry.model or ModelName()
    answered = {"responseModel": model.answered} if model.answered else {}
    return {"api": model.api, "provider": model.provider, "model": model.asked_for, **answered}


def _billed(entry: Entry) -> Json:
    is_billed = entry.kind == kinds.REPLY or (entry.usage and not entry.outside_total)
    return {"usage": pi_usage(entry.usage)} if is_billed else {}


def _sent(entry: Entry) -> Json:
    return {"timestamp": round(1000 * (entry.sent or entry.time))}
