"""Writes a conversation as Pi would: entries with ids, parents, times and usage."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, BinaryIO

import orjson

from tools.madeup.context import Context, Size, measure
from tools.madeup.dice import Dice
from tools.madeup.prompt import system_message
from tools.madeup.provider import Provider

RESERVE_TOKENS = 16_384
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MS_PER_OUTPUT_TOKEN = 16
_SUMMARY_INSTRUCTION_TOKENS = 290
_SUMMARY_WRAPPER_TOKENS = 24

Json = dict[str, Any]


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


@dataclass(frozen=True)
class Bookmark:
    """A place in the conversation to branch from."""

    leaf: str | None
    messages: dict[str, Size]


class Recorder:
    def __init__(
        self, file: BinaryIO, dice: Dice, provider: Provider, cwd: str, name: str, start: datetime
    ) -> None:
        self._file = file
        self._dice = dice
        self._leaf: str | None = None
        self._ids: set[str] = set()
        self._now = (start - _EPOCH) // timedelta(milliseconds=1)
        self._system = system_message(cwd, provider.name, provider.model)
        self._context = Context({})
        self.provider = provider
        self.cwd = cwd
        self.requests = 0
        self.bytes_written = 0

        clock = f"{self._now:012x}"
        uuid7 = f"{clock[:8]}-{clock[8:]}-7{dice.hex(3)}-a{dice.hex(3)}-{dice.hex(12)}"
        self._write(type="session", version=3, id=uuid7, timestamp=self._time(), cwd=cwd)
        self._entry("model_change", provider=provider.name, modelId=provider.model)
        self._entry("thinking_level_change", thinkingLevel="medium")
        self._entry("session_info", name=name)
        self._message(self._system)

    @property
    def over_threshold(self) -> bool:
        return self._context.tokens_known_to_pi > self.provider.window - RESERVE_TOKENS

    def wait(self, milliseconds: int) -> None:
        self._now += milliseconds

    def user(self, text: str) -> None:
        self._message({"role": "user", "content": [text_block(text)]})

    def reply(self, content: list[Json]) -> None:
        message: Json = {"role": "assistant", "content": content}
        size, started = measure(message), self._now
        usage = self.provider.request(self._context.tokens, size.tokens, started)
        self._generate(size.tokens)
        message |= {
            "api": self.provider.api,
            "provider": self.provider.name,
            "model": self.provider.model,
            "usage": usage,
            "stopReason": "toolUse" if content[-1]["type"] == "toolCall" else "stop",
            "timestamp": started,
        }
        self._context.add(self._entry("message", message=message), size)
        self.requests += 1

    def result(self, call: Json, content: list[Json], details: Json | None, failed: bool) -> None:
        self._message(
            {
                "role": "toolResult",
                "toolCallId": call["id"],
                "toolName": call["name"],
                "content": content,
                **({"details": details} if details else {}),
                "isError": failed,
            }
        )

    def compact(self, summary: str, details: Json) -> None:
        first_kept = self._context.first_kept()
        system, *conversation = self._context.messages.items()
        cut = [entry_id for entry_id, _ in conversation].index(first_kept)
        dropped, kept = conversation[:cut], dict(conversation[cut:])
        prompt = _SUMMARY_INSTRUCTION_TOKENS + sum(size.summarised_tokens for _, size in dropped)
        if kept[first_kept].role != "user":
            summary += "\n\n**Turn Context (split turn):**\n\nThe latest request is under way."
            prompt += _SUMMARY_INSTRUCTION_TOKENS
        size = measure({"role": "user", "content": [text_block(summary)]})
        self._generate(size.tokens)
        entry_id = self._entry(
            "compaction",
            summary=summary,
            firstKeptEntryId=first_kept,
            tokensBefore=self._context.tokens_known_to_pi,
            details=details,
            usage=self.provider.usage(prompt, size.tokens),
            fromHook=False,
            systemMessage={**self._system, "timestamp": self._now},
        )
        size = replace(size, role="summary", tokens=size.tokens + _SUMMARY_WRAPPER_TOKENS)
        self._context = Context(dict([system, (entry_id, size)]) | kept)
        self.provider.keep_cached(system[1].tokens)

    def switch_model(self, provider: Provider) -> None:
        self.provider = provider
        self._entry("model_change", provider=provider.name, modelId=provider.model)

    def set_thinking(self, level: str) -> None:
        self._entry("thinking_level_change", thinkingLevel=level)
        self.provider.keep_cached(next(iter(self._context.messages.values())).tokens)

    def bookmark(self) -> Bookmark:
        return Bookmark(self._leaf, dict(self._context.messages))

    def branch_from(self, bookmark: Bookmark) -> None:
        """Abandon all since the bookmark, which must be newer than the last compaction."""
        self._leaf = bookmark.leaf
        self._context = Context(bookmark.messages)
        self.provider.keep_cached(self._context.tokens)

    def _generate(self, tokens: int) -> None:
        self.wait(self._dice.between(900, 3500) + tokens * _MS_PER_OUTPUT_TOKEN)

    def _message(self, message: Json) -> None:
        entry_id = self._entry("message", message={**message, "timestamp": self._now})
        self._context.add(entry_id, measure(message))

    def _entry(self, kind: str, **fields: Any) -> str:
        # Eight hex digits do collide in a session of 100,000 entries.
        while (entry_id := self._dice.hex(8)) in self._ids:
            pass
        self._ids.add(entry_id)
        self._write(type=kind, id=entry_id, parentId=self._leaf, timestamp=self._time(), **fields)
        self._leaf = entry_id
        return entry_id

    def _time(self) -> str:
        moment = _EPOCH + timedelta(milliseconds=self._now)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def _write(self, **entry: Any) -> None:
        self.bytes_written += self._file.write(orjson.dumps(entry) + b"\n")
