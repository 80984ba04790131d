"""Entries that Pi can open, made from a trace: the shape of a conversation without its words."""

from siftkit.agents.pi.prompt import replayed
from siftkit.agents.pi.records import message_of, tool_calls
from siftkit.agents.pi.writer import iso_time
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.trace import Position, Step, Trace
from siftkit.measure.tool_names import real_tools
from siftkit.session.entry import Header
from siftkit.session.json_fields import model_name, name_of, string
from siftkit.session.jsontext import Json
from siftkit.session.names import NOT_A_NAME
from siftkit.session.prompt import TOOL_PREFIX, UNSECTIONED

_GONE = "[redacted]"
_BUCKETS = ("input", "output", "cacheRead", "cacheWrite")
_NOTHING = {"type": "custom", "customType": "redacted"}
_EXTENSION_MESSAGE = {"customType": "redacted", "content": _GONE, "display": False}


def entry_id(position: Position) -> str | None:
    return f"{position + 1:08x}" if position >= 0 else None


class Skeleton:
    """This makes wordless entries, in order. Of each original it takes only flags and tools."""

    def __init__(self, trace: Trace, header: Header) -> None:
        self._trace = trace
        self._tools = real_tools(trace, header)
        self._call_ids: dict[str, str] = {}
        self._calls = 0
        self._prompts: list[Json] = []  # the system message in force at each step

    def entry(self, position: Position, original: Json, usage: Json | None) -> Json:
        step = self._trace.steps[position]
        links = {
            "id": entry_id(position),
            "parentId": entry_id(step.parent),
            "timestamp": iso_time(step.time),
        }
        prompt = self._prompts[step.parent] if step.parent >= 0 else {}
        is_billed = step.kind in kinds.OWN_REQUESTS or (usage and not step.outside_pi_total)
        billed = {"usage": _whole(usage or {})} if is_billed else {}
        if message := self._message(step, message_of(original)):
            message |= billed | {"timestamp": round(1000 * step.time)}
            fields: Json = {"type": "message", "message": message}
        else:
            fields = self._other(position, original, prompt) | billed
        is_prompt = step.kind == kinds.SYSTEM
        self._prompts.append(replayed([prompt, message]) if is_prompt else prompt)
        return {"type": fields["type"]} | links | fields

    def _message(self, step: Step, original: Json) -> Json:
        match step.kind:
            case kinds.SYSTEM:
                return _system_message(step)
            case kinds.USER:
                return {"role": "user", "content": _GONE}
            case kinds.REPLY:
                calls = [self._call(each) for each in tool_calls(original)]
                content = calls or [{"type": "text", "text": _GONE}]
                return {
                    "role": "assistant",
                    "content": content,
                    **_model(step),
                    "stopReason": step.stop,
                }
            case kinds.RESULT:
                return {
                    "role": "toolResult",
                    "toolCallId": self._call_ids.get(string(original.get("toolCallId")), ""),
                    "toolName": step.tool,
                    "content": [],
                    "isError": original.get("isError") is True,
                }
            case kinds.BASH:
                flags = ("cancelled", "truncated", "excludeFromContext")
                texts = {"role": "bashExecution", "command": _GONE, "output": ""}
                return texts | {name: original.get(name) is True for name in flags}
            case kinds.CUSTOM:
                return {"role": "custom", **_EXTENSION_MESSAGE}
            case kinds.SUMMARY_MESSAGE if original.get("role") == "branchSummary":
                return {"role": "branchSummary", "summary": _GONE, "fromId": "root"}
            case kinds.SUMMARY_MESSAGE:
                return {"role": "compactionSummary", "summary": _GONE, "tokensBefore": 0}
        return {}

    def _call(self, original: Json) -> Json:
        self._calls += 1
        own_id = self._call_ids[string(original.get("id"))] = f"c{self._calls}"
        name = name_of(original.get("name"))
        return {
            "type": "toolCall",
            "id": own_id,
            "name": name if name in self._tools else NOT_A_NAME,
            "arguments": {},
        }

    def _other(self, position: Position, original: Json, prompt: Json) -> Json:
        step = self._trace.steps[position]
        match step.kind:
            case kinds.CUSTOM_ENTRY:
                return {"type": "custom_message", **_EXTENSION_MESSAGE}
            case kinds.BRANCH_SUMMARY:
                start = entry_id(step.parent) or "root"
                return {"type": "branch_summary", "fromId": start, "summary": _GONE}
            case kinds.COMPACTION:
                return {
                    "type": "compaction",
                    "summary": _GONE,
                    "firstKeptEntryId": entry_id(step.kept_from(position)),
                    "tokensBefore": step.tokens_before,
                    "fromHook": step.from_hook,
                } | (
                    {"systemMessage": prompt | {"timestamp": round(1000 * step.time)}}
                    if prompt
                    else {}
                )
            case kinds.RESET:
                return {"type": "reset_boundary"}
            case kinds.EDIT if step.edits:
                edit = step.edits[0]
                left = {"content": [{"type": "text", "text": _GONE}]} if edit.size.chars else None
                return {
                    "type": "context_edit",
                    "targetId": entry_id(edit.target),
                    "replacement": left,
                }
            case kinds.WARM | kinds.USAGE:
                kind = kinds.WARM if step.kind == kinds.WARM else "redacted"
                return {"type": "usage", "kind": kind, **_model(step)}
        if step.thinking_level:
            return {"type": "thinking_level_change", "thinkingLevel": step.thinking_level}
        provider, model = name_of(original.get("provider")), model_name(original.get("modelId"))
        if original["type"] == "model_change" and f"{provider}/{model}" in self._trace.models:
            return {"type": "model_change", "provider": provider, "modelId": model}
        return _NOTHING


def _model(step: Step) -> Json:
    provider, _, model = step.model.partition("/")
    return {"provider": provider, "model": model}


def _whole(usage: Json) -> Json:
    """Fill in all the fields that Pi adds up."""
    cost: Json = dict.fromkeys(_BUCKETS, 0.0) | usage.get("cost", {})
    if cost.get("total") is None:
        cost["total"] = sum(cost[name] for name in _BUCKETS)
    return dict.fromkeys(_BUCKETS, 0) | usage | {"cost": cost}


def _system_message(step: Step) -> Json:
    message: Json = {"role": "system", "content": ""}
    for name, part in sorted((step.parts or {}).items()):
        tool = {"name": name.removeprefix(TOOL_PREFIX)}
        if name == UNSECTIONED and part:
            message["content"] = _GONE
        elif not name.startswith(TOOL_PREFIX):
            message.setdefault("sections", {})[name] = part and _GONE
        elif part:
            message.setdefault("toolsAdded", []).append(
                tool | {"description": "", "parameters": {}}
            )
        else:
            message.setdefault("toolsRemoved", []).append(tool)
    return message
