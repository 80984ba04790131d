"""This says what Codex's tool calls mean to the rule of loss: edits, new files and commands."""

import json
import re

import orjson

from siftkit.session.content import Replacement, ToolCall, strings_in
from siftkit.session.json_fields import string
from siftkit.session.jsontext import Json

BUILT_IN_TOOLS = frozenset(
    {
        *("exec", "wait", "exec_command", "write_stdin", "shell", "shell_command", "local_shell"),
        *("apply_patch", "read_file", "list_dir", "grep_files", "view_image", "update_plan"),
        *("web_search", "tool_search", "image_generation", "js_repl", "js_repl_reset"),
        *("spawn_agent", "wait_agent", "close_agent", "resume_agent", "list_agents"),
        *("send_input", "send_message", "followup_task", "interrupt_agent", "request_user_input"),
        *("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"),
    }
)
_MCP_PREFIX = "mcp__"
_MCP_TOOL = re.compile(r"mcp__[\w-]+__[\w-]+")
_SCRIPT_TOOL = "exec"  # its input is JavaScript that calls the other tools
_STRING_LITERAL = re.compile(
    r"""("(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?)""", re.DOTALL
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_PATCH_START = "*** Begin Patch"
_PATCH_FILE = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*)")


def tool_name(name: object, namespace: object, item_type: str) -> str:
    """Name a call's tool. An MCP tool gets its server's name too, as in older files."""
    if type(name) is not str:
        return item_type.removesuffix("_call")
    if type(namespace) is str and namespace.startswith(_MCP_PREFIX):
        return f"{namespace.removesuffix('__')}__{name.removeprefix('_')}"
    return name


def is_named_like_an_mcp_tool(name: str) -> bool:
    """Results have no error flag, so only its shape tells such a name from an invented one."""
    return _MCP_TOOL.fullmatch(name) is not None


def tool_call(item: Json) -> ToolCall:
    """Decode a call, and sort its text into edits, new files and commands."""
    name = tool_name(item.get("name"), item.get("namespace"), string(item.get("type")))
    arguments = _arguments(item)
    call = ToolCall(string(item.get("call_id")), name, arguments)
    texts = strings_in(arguments, depth=-1)
    if name == _SCRIPT_TOOL:
        # Code and string literals alternate. Only the literals can quote anything.
        pieces = _STRING_LITERAL.split(string(arguments.get("input")))
        texts = pieces[1::2] = list(map(_unquoted, pieces[1::2]))
        call.unpacked = {"input": pieces}
    sorted_text = _SortedText()
    for text in texts:
        sorted_text.add(text)
    call.edits, call.written = sorted_text.edits, sorted_text.written
    call.commands = sorted_text.commands
    return call


def _arguments(item: Json) -> Json:
    given = item.get("arguments", item.get("action"))
    if isinstance(given, dict):
        return given
    try:
        decoded = orjson.loads(string(given))
    except orjson.JSONDecodeError:
        decoded = None
    return decoded if isinstance(decoded, dict) else {"input": string(item.get("input") or given)}


def _unquoted(literal: str) -> str:
    try:
        return string(orjson.loads(literal))  # most are JSON too, and this is far quicker
    except orjson.JSONDecodeError:
        return _ESCAPE.sub(_unescaped, literal[1:].removesuffix(literal[0]))


def _unescaped(escape: re.Match[str]) -> str:
    is_like_json = len(escape[1]) > 1 or escape[1] in "nrtbf"
    return str(json.loads(f'"{escape[0]}"')) if is_like_json else escape[1]


class _SortedText:
    def __init__(self) -> None:
        self.edits: list[Replacement] = []
        self.written: list[str] = []
        self.commands: list[str] = []
        self._old: list[str] = []
        self._new: list[str] = []

    def add(self, text: str) -> None:
        """Add one argument. A patch may be all of it, or stand inside a shell command."""
        command, _, patch = text.partition(_PATCH_START)
        if command:
            self.commands.append(command)
        for line in patch.split("\n"):
            if line.startswith((" ", "-")):
                self._old.append(line[1:])
            elif line.startswith("+"):
                self._new.append(line[1:])
            elif line:
                self._end_hunk()
                if file := _PATCH_FILE.match(line):
                    self.commands.append(file[1])
        self._end_hunk()

    def _end_hunk(self) -> None:
        if self._old:
            self.edits.append(Replacement("\n".join(self._old), "\n".join(self._new)))
        elif self._new:
            self.written.append("\n".join(self._new))
        self._old, self._new = [], []
