"""This writes a made-up conversation as Codex 0.177 would, with its compactions and usage."""

from datetime import timedelta
from typing import BinaryIO

import orjson

from tools.madeup import prose
from tools.madeup.agent import Setting
from tools.madeup.calls import Call
from tools.madeup.dice import Dice
from tools.madeup.project import Project
from tools.madeup.recorder import Json

DEFAULT_LIMIT = 244_800
_CACHE_BLOCK, _CACHE_LIFETIME = 128, timedelta(minutes=30)
_MARKS = "internal_chat_message_metadata_passthrough"


class CodexAgent:
    """This plays turns, and counts four characters as a token."""

    def __init__(self, file: BinaryIO, setting: Setting, limit: int = DEFAULT_LIMIT) -> None:
        self.dice = dice = Dice(setting.name)
        self.bytes_written = 0
        self._file, self._setting, self._limit = file, setting, limit
        self._project = Project(dice, setting.language, setting.cwd, setting.scale)
        self._now = self._last_request = setting.start
        self._ordinal = self._cached = 0
        self._totals: Json = {}
        self._prompts: list[Json] = []
        clock = f"{int(setting.start.timestamp() * 1000):012x}"
        self.id = f"{clock[:8]}-{clock[8:]}-7{dice.hex(3)}-a{dice.hex(3)}-{dice.hex(12)}"
        base = "You are a made-up coding agent.\n" + self._thought(60)
        tool = {"type": "custom", "name": "exec", "description": self._thought(40)}
        self._fixed = [
            {"type": "additional_tools", "role": "developer", "tools": [tool]},
            _message("developer", base, "model.base_instructions"),
            _message("user", f"<environment_context>{setting.cwd}</environment_context>", "cwd"),
        ]
        self._context = 0
        meta = {"id": self.id, "timestamp": self._time(), "cwd": setting.cwd, "source": "cli"}
        provider = {"model_provider": setting.provider, "base_instructions": {"text": base}}
        self._write("session_meta", meta | provider)
        for item in self._fixed:
            self._item(item)
        self._head = self._context

    def turn(self, prompt: str, noun: str, steps: str) -> None:
        """Play a prompt about a noun, the named steps of `Project`, and the final answer."""
        self._project.noun = noun
        self._now += timedelta(seconds=self.dice.between(15, 200))
        self._write("event_msg", {"type": "task_started", "model_context_window": 258_400})
        self._compact_if_full()
        self._write("turn_context", {"cwd": self._setting.cwd, "model": self._setting.model})
        self._prompts.append(_message("user", prompt, "user.text"))
        self._item(self._prompts[-1])
        for step in steps.split():
            for move in self._project.step(step):
                self._act(list(move.calls))
                self._compact_if_full()
        self._count(
            self._request([_message("assistant", prose.answer(self.dice, noun), "unknown")])
        )

    def _act(self, calls: list[Call]) -> None:
        ids = ["call_" + self.dice.hex(24) for _ in calls]
        items: list[Json] = [
            {"type": "custom_tool_call", "call_id": own, "name": "exec", "input": _script(call)}
            for own, call in zip(ids, calls, strict=True)
        ]
        if self.dice.chance(0.4):
            hidden = self.dice.base64(self.dice.between(900, 2400))
            items.insert(0, {"type": "reasoning", "summary": [], "encrypted_content": hidden})
        usage = self._request(items)
        for own, call in zip(ids, calls, strict=True):
            text = "\n".join(block.get("text", "") for block in call.content)
            shown = {"type": "CommandExecution", "id": own, "aggregated_output": text}
            self._write("event_msg", {"type": "item_completed", "item": shown})
            output = [{"type": "input_text", "text": text}]
            self._item({"type": "custom_tool_call_output", "call_id": own, "output": output})
        self._count(usage)

    def _request(self, items: list[Json], unlogged_output: int = 0) -> Json:
        prompt = self._context
        is_warm = self._now - self._last_request < _CACHE_LIFETIME
        read, self._cached = self._cached * is_warm, prompt - prompt % _CACHE_BLOCK
        self._last_request = self._now = self._now + timedelta(seconds=self.dice.between(2, 12))
        for item in items:
            self._item(item)
        usage = {
            "input_tokens": prompt,
            "cached_input_tokens": read,
            "cache_write_input_tokens": self._cached - read,
            "output_tokens": self._context - prompt + unlogged_output,
        }
        self._totals = {name: count + self._totals.get(name, 0) for name, count in usage.items()}
        record = {"response_id": "resp_" + self.dice.hex(24), "model": self._setting.model}
        sums = {"turn_token_usage": self._totals, "thread_token_usage": self._totals}
        self._write("token_usage_record", {"thread_id": self.id, **record, "usage": usage, **sums})
        return usage

    def _count(self, usage: Json) -> None:
        info = {"total_token_usage": self._totals, "last_token_usage": usage}
        info_of_window = {"last_usage_includes_reasoning": True, "model_context_window": 258_400}
        self._write("event_msg", {"type": "token_count", "info": info | info_of_window})

    def _compact_if_full(self) -> None:
        if self._context < self._limit:
            return
        tokens = self.dice.between(1500, 2500)
        self._request([], unlogged_output=tokens)
        summary = {"type": "compaction", "encrypted_content": self.dice.base64(5 * tokens)}
        history = [*self._fixed, *self._prompts, summary]
        self._write("compacted", {"message": "", "replacement_history": history})
        self._context = self._head + sum(map(_tokens, self._prompts)) + tokens
        self._cached = self._head - self._head % _CACHE_BLOCK

    def _thought(self, sentences: int) -> str:
        return prose.paragraph(self.dice, prose.THOUGHTS, sentences, "task")

    def _item(self, item: Json) -> None:
        self._context += _tokens(item)
        self._write("response_item", item)

    def _time(self) -> str:
        return self._now.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def _write(self, kind: str, payload: Json) -> None:
        line = {"timestamp": self._time(), "ordinal": self._ordinal, "type": kind}
        self.bytes_written += self._file.write(orjson.dumps(line | {"payload": payload}) + b"\n")
        self._ordinal += 1


def _message(role: str, text: str, mark: str) -> Json:
    block = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
    marks = {"content_item_kinds": [mark]}
    return {"type": "message", "role": role, "content": [block], _MARKS: marks}


def _tokens(item: Json) -> int:
    blocks = item.get("content") or item.get("output") or []
    text = "".join(block["text"] for block in blocks) or item.get("input", "")
    hidden = len(item.get("encrypted_content", "")) // 16
    return 4 + hidden + len(text or str(item.get("tools", ""))) // 4


def _script(call: Call) -> str:
    """Write the JavaScript with which Codex does what one of Pi's calls does."""
    arguments, path = call.arguments, call.arguments.get("path")
    if call.tool == "edit":
        (edit,) = arguments["edits"]
        hunk = _marked("-", edit["oldText"]) + _marked("+", edit["newText"])
        return _patch(f"*** Update File: {path}\n@@\n{hunk}")
    if call.tool == "write":
        return _patch(f"*** Add File: {path}\n{_marked('+', arguments['content'])}")
    command = orjson.dumps({"cmd": arguments.get("command") or f"cat {path}"}).decode()
    return f"text((await tools.exec_command({command})).output);"


def _patch(body: str) -> str:
    literal = orjson.dumps(f"*** Begin Patch\n{body}*** End Patch").decode()
    return f"text(await tools.apply_patch({literal}));"


def _marked(mark: str, text: str) -> str:
    return "".join(f"{mark}{line}\n" for line in text.split("\n"))
