"""This decodes what Claude Code's lines put before the model, and what its tools' inputs mean."""

import re

from msgspec import field

from siftkit.agents.claude_code.rules import SURROUNDINGS
from siftkit.session import kinds
from siftkit.session.containers import decode_whole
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
from siftkit.session.entry import Entry
from siftkit.session.json_fields import listed, mapping, string
from siftkit.session.jsontext import Json, js_json
from siftkit.session.prompt import TOOL_PREFIX, UNSECTIONED

SNAPSHOT, QUEUED = "prompt_snapshot", "queued_command"
SUBAGENT_TOOLS = frozenset({"Agent", "Task"})
BUILT_IN_TOOLS = SUBAGENT_TOOLS | {
    *("Read", "Write", "Edit", "MultiEdit", "NotebookEdit", "Glob", "Grep", "LS", "LSP"),
    *("Bash", "BashOutput", "KillShell", "PowerShell", "WebFetch", "WebSearch", "ToolSearch"),
    *("TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate"),
    *("Skill", "SlashCommand", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode"),
}

_LINE_NUMBER = re.compile(r"(?m)^ *\d+[→\t]")
_WRITTEN_BY_THE_PROGRAM = re.compile(
    r"\s*(?:<(?:local-command-|command-name|bash-(?:input|std)|task-notification)"
    r"|\[Request interrupted by user)"
)
# Older files do not have an attachment's text as it was sent, but these fields held most of it.
_ATTACHED_TEXT = ("content", "prompt", "snippet", "addedLines", "addedBlocks")
_SHOWN_ONLY_TO_THE_USER = ("hook_success", "hook_system_message")


class ClaudeEntry(Entry, gc=False):
    """This entry holds its lines undecoded. A reply has one for each of its blocks."""

    lines: list[bytes | Json] = field(default_factory=list)
    block: int = 0  # which of its line's blocks a tool result is
    put_back_tokens: float = 0.0

    def decode(self) -> Content:
        records = [decode_whole(each, self.line) for each in self.lines]
        if self.kind == kinds.SYSTEM:
            return _prompt(records)
        if self.kind == kinds.RESULT:
            return self._result(listed(_message_content(records[0]))[self.block])
        blocks = [block for record in records for block in _line_blocks(record)]
        return Content(blocks, put_back_tokens=self.put_back_tokens)

    def _result(self, block: Json) -> Content:
        content = Content(_blocks(block.get("content")))
        if self.tool in ("Read", "Edit", "MultiEdit", "Write", "Bash"):
            plain, count = _LINE_NUMBER.subn("", content.text)
            content.unnumbered = plain if count else ""
        return content

    def forget_images(self) -> None:
        """Decode the entry now, and keep neither its lines nor the data of its images."""
        content = self.content
        content.blocks = [Image() if type(each) is Image else each for each in content.blocks]
        self.lines = []


def is_typed_by_the_user(record: Json) -> bool:
    """Tell a prompt from the other messages that Claude Code sends in the user's role."""
    attachment = mapping(record.get("attachment"))
    origin = mapping(record.get("origin")).get("kind") or attachment.get("commandMode")
    if record.get("isMeta") or origin == "task-notification":
        return False
    content = attachment.get("prompt") if attachment else _message_content(record)
    return not _WRITTEN_BY_THE_PROGRAM.match(Content(_blocks(content)).text)


def _message_content(record: Json) -> object:
    return mapping(record.get("message")).get("content")


def _line_blocks(record: Json) -> list[Block]:
    if "message" in record:
        return _blocks(_message_content(record))
    if "rendered" in record:
        parts = map(mapping, listed(record["rendered"]))
        return [block for part in parts for block in _blocks(part.get("content"))]
    attachment = mapping(record.get("attachment")) or record
    if attachment.get("type") in _SHOWN_ONLY_TO_THE_USER:
        return []
    if attachment.get("type") == QUEUED:
        return _blocks(attachment.get("prompt"))
    texts = (text for name in _ATTACHED_TEXT for text in strings_in(attachment.get(name)))
    return [Text(text)] if (text := "\n".join(texts)) else []


def _blocks(content: object) -> list[Block]:
    if isinstance(content, str):
        return [Text(content)]
    blocks = map(mapping, listed(content))
    return [_block(each) for each in blocks if each.get("type") != "tool_result"]


def _block(block: Json) -> Block:
    match block.get("type"):
        case "text":
            return Text(string(block.get("text")))
        case "thinking" | "redacted_thinking":
            return Thinking(string(block.get("thinking")))
        case "tool_use":
            return _call(block)
        case "image" | "document":
            source = mapping(block.get("source"))
            return Image(string(source.get("data")), string(source.get("media_type")))
    return UnknownBlock()


def _call(block: Json) -> ToolCall:
    call = ToolCall(string(block.get("id")), string(block.get("name")), block.get("input", {}))
    arguments = mapping(call.arguments)
    call.edits = [
        Replacement(string(each["old_string"]), string(each.get("new_string")))
        for each in map(mapping, [arguments, *listed(arguments.get("edits"))])
        if "old_string" in each
    ]
    is_edit = ("edits", "old_string", "new_string") if call.edits else ()
    written, commands = list[str](), list[str]()
    for name, value in arguments.items():
        if name not in is_edit:
            (written if name in ("content", "new_source") else commands).extend(strings_in(value))
    call.written, call.commands = written, commands
    return call


def _prompt(records: list[Json]) -> Content:
    """Gather the fixed prompt from its snapshots and from what was attached to the first prompt."""
    parts: dict[str, str] = {}
    surroundings: list[str] = []
    for record in records:
        attachment = mapping(record.get("attachment"))
        if attachment.get("type") != SNAPSHOT:
            surroundings += Content(_line_blocks(record)).texts
            continue
        parts.setdefault(UNSECTIONED, "\n".join(strings_in(attachment.get("systemPrompt"))))
        for tool in map(mapping, listed(attachment.get("tools"))):
            parts[TOOL_PREFIX + string(tool.get("name"))] = js_json(tool)
    parts[SURROUNDINGS] = "\n".join(surroundings)
    parts = {name: text for name, text in parts.items() if text}
    return Content(list(map(Text, parts.values())), parts)
