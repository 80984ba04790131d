"""This writes a made-up conversation as Claude Code 2.1 would, with its compactions and usage."""

from datetime import timedelta
from pathlib import Path
from typing import BinaryIO

import orjson

from tools.madeup import prose
from tools.madeup.agent import Setting
from tools.madeup.calls import Call
from tools.madeup.dice import Dice
from tools.madeup.project import Project
from tools.madeup.recorder import Json

DEFAULT_LIMIT = 367_000
_FIXED_PROMPT_TOKENS, _SUMMARY_INSTRUCTION_TOKENS = 4000, 1500
_CACHE_LIFETIME = timedelta(hours=1)


class ClaudeCodeAgent:
    """This plays turns, and counts four characters as a token."""

    def __init__(self, file: BinaryIO, setting: Setting, limit: int = DEFAULT_LIMIT) -> None:
        self.dice = dice = Dice(setting.name)
        self.id, self.bytes_written = self._uuid(), 0
        self._file, self._setting, self._limit = file, setting, limit
        self._project = Project(dice, setting.language, setting.cwd, setting.scale)
        self._now = self._last_request = setting.start
        self._context, self._cached = _FIXED_PROMPT_TOKENS, 0
        self._last_prompt = 0
        self._parent: str | None = None
        self._tail: list[str] = []  # the last reply's lines, and all after them
        self._side_calls: list[Json] = []

    def turn(self, prompt: str, noun: str, steps: str) -> None:
        """Play a prompt about a noun, the named steps of `Project`, and the final answer."""
        self._project.noun = noun
        self._now += timedelta(seconds=self.dice.between(15, 200))
        self._user(prompt, len(prompt))
        for step in steps.split():
            for move in self._project.step(step):
                self._act(list(move.calls))
        self._reply([{"type": "text", "text": prose.answer(self.dice, noun)}], "end_turn")

    def write_side_calls(self, session_file: Path) -> None:
        """Record the usage of the summaries where Claude Code does, beside the session's file."""
        folder = session_file.with_suffix("") / "subagents" / "model-calls"
        if self._side_calls:
            folder.mkdir(parents=True, exist_ok=True)
            lines = (orjson.dumps(each) + b"\n" for each in self._side_calls)
            (folder / "calls.jsonl.record").write_bytes(b"".join(lines))

    def _act(self, calls: list[Call]) -> None:
        uses = [{"type": "tool_use", "id": "toolu_" + self.dice.hex(24), **_use(c)} for c in calls]
        thought = prose.paragraph(self.dice, prose.THOUGHTS, 3, "task")
        thinking = {"type": "thinking", "thinking": thought, "signature": self.dice.base64(600)}
        self._reply([thinking] * self.dice.chance(0.4) + uses, "tool_use")
        for use, call in zip(uses, calls, strict=True):
            text = shown = "\n".join(block.get("text", "") for block in call.content)
            if use["name"] == "Read":
                shown = "\n".join(f"{at}\t{line}" for at, line in enumerate(text.split("\n"), 1))
            result = {"tool_use_id": use["id"], "type": "tool_result", "content": shown}
            self._user([result], len(shown), toolUseResult={"stdout": text})

    def _user(self, content: object, chars: int, **more: object) -> None:
        self._context += 4 + chars // 4
        self._write({"type": "user", "message": {"role": "user", "content": content}, **more})

    def _reply(self, blocks: list[Json], stop: str) -> None:
        if self._context >= self._limit and self._last_prompt:
            self._compact()
        read = self._cached * (self._now - self._last_request < _CACHE_LIFETIME)
        self._last_request = self._now = self._now + timedelta(seconds=self.dice.between(2, 12))
        output = sum(len(str(each | {"signature": ""})) for each in blocks) // 4
        usage = _usage(0, output, read, self._context - read)
        message = {"id": "msg_" + self.dice.hex(24), "role": "assistant"}
        ending = {"model": self._setting.model, "stop_reason": stop, "usage": usage}
        self._tail = []
        for block in blocks:
            self._write({"type": "assistant", "message": message | {"content": [block]} | ending})
        self._cached = self._last_prompt = self._context
        self._context += output

    def _compact(self) -> None:
        summary = prose.paragraph(self.dice, prose.THOUGHTS, 60, "task")
        usage = _usage(_SUMMARY_INSTRUCTION_TOKENS, len(summary) // 4, self._last_prompt, 0)
        parent = None
        for half in ({"sent": {"model": self._setting.model}}, {"came": {"usage": usage}}):
            call = {"type": "model_call", "source": "compact", **half}
            fields = {"type": "attachment", "attachment": call, "agentId": "model-calls"}
            self._side_calls.append(self._line(parent, fields | {"isSidechain": True}))
            parent = self._side_calls[-1]["uuid"]
        kept = {"preTokens": self._context, "preservedMessages": {"uuids": self._tail[:]}}
        self._parent = None
        self._write({"type": "system", "subtype": "compact_boundary", "compactMetadata": kept})
        self._context += _FIXED_PROMPT_TOKENS - self._last_prompt
        self._cached = _FIXED_PROMPT_TOKENS
        self._user(summary, len(summary), isCompactSummary=True)

    def _uuid(self) -> str:
        return "-".join(self.dice.hex(length) for length in (8, 4, 4, 4, 12))

    def _line(self, parent: str | None, fields: Json) -> Json:
        time = self._now.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        place = {"cwd": self._setting.cwd, "sessionId": self.id, "version": "2.1.358"}
        links = {"parentUuid": parent, "isSidechain": False}
        return links | fields | {"uuid": self._uuid(), "timestamp": time} | place

    def _write(self, fields: Json) -> None:
        line = self._line(self._parent, fields)
        self._parent = line["uuid"]
        self._tail.append(line["uuid"])
        self.bytes_written += self._file.write(orjson.dumps(line) + b"\n")


def _usage(plain: int, output: int, read: int, write: int) -> Json:
    return {
        "input_tokens": plain,
        "cache_creation_input_tokens": write,
        "cache_read_input_tokens": read,
        "output_tokens": output,
        "cache_creation": {"ephemeral_1h_input_tokens": write, "ephemeral_5m_input_tokens": 0},
        "service_tier": "standard",
    }


def _use(call: Call) -> Json:
    """Give the name and the input of Claude Code's tool that does what one of Pi's calls does."""
    arguments, file = call.arguments, {"file_path": call.arguments.get("path")}
    if call.tool == "edit":
        (edit,) = arguments["edits"]
        texts = {"old_string": edit["oldText"], "new_string": edit["newText"]}
        return {"name": "Edit", "input": file | texts}
    if call.tool == "write":
        return {"name": "Write", "input": file | {"content": arguments["content"]}}
    if "command" in arguments:
        return {"name": "Bash", "input": {"command": arguments["command"]}}
    return {"name": "Read", "input": file}
