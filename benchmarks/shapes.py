"""Sessions with very many of one thing, where work could grow with the square of their number."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

_START_SECONDS = 1_780_000_000
_PROMPT_TOKENS, _SUMMARY_TOKENS, _RESULT_TOKENS, _OUTPUT_TOKENS = 3000, 800, 1500, 40
_RATES = {"input": 3.0, "output": 15.0, "cacheRead": 0.3, "cacheWrite": 3.75}
_TURNS_PER_COMPACTION = 6


class _Writer:
    """Entries whose usage follows from the context, with a cache that never expires."""

    def __init__(self) -> None:
        header = {"type": "session", "version": 3, "id": "shape", "cwd": "/home/dev/shape"}
        self.entries: list[dict[str, Any]] = [header | {"timestamp": self._time(0)}]
        self.leaf: str | None = None
        self.tokens, self.cached = _PROMPT_TOKENS, 0

    @staticmethod
    def _time(number: int) -> str:
        return datetime.fromtimestamp(_START_SECONDS + number, UTC).isoformat()

    def add(self, kind: str, **fields: object) -> str:
        number, parent = len(self.entries), self.leaf
        self.leaf = f"{number:08x}"
        place = {"type": kind, "id": self.leaf, "parentId": parent, "timestamp": self._time(number)}
        self.entries.append(place | fields)
        return self.leaf

    def message(self, role: str, tokens: int, **fields: object) -> str:
        self.tokens += tokens
        sent = 1000 * (_START_SECONDS + len(self.entries))
        return self.add("message", message={"role": role, "timestamp": sent, **fields})

    def reply(self, model: str, block: dict[str, Any], stop: str) -> None:
        counts = {"input": 0, "output": _OUTPUT_TOKENS, "cacheRead": self.cached}
        counts["cacheWrite"], self.cached = self.tokens - self.cached, self.tokens
        cost = {name: tokens * _RATES[name] / 1e6 for name, tokens in counts.items()}
        usage = counts | {"cost": cost | {"total": sum(cost.values())}}
        fields = {"provider": "anthropic", "model": model, "usage": usage, "stopReason": stop}
        self.message("assistant", _OUTPUT_TOKENS, content=[block], **fields)

    def turn(self, tool: str = "bash", model: str = "claude-sonnet-4-6", size: int = 30) -> str:
        """Returns the id of its first entry."""
        first = self.message("user", 10, content=f"Now look at item {len(self.entries)}.")
        call = {"type": "toolCall", "id": first, "name": tool, "arguments": {"item": first}}
        self.reply(model, call, "toolUse")
        content = [{"type": "text", "text": f"item {first} " + "fine " * size}]
        self.message("toolResult", size + 10, toolCallId=first, toolName=tool, content=content)
        self.reply(model, {"type": "text", "text": "That one is fine. " * 8}, "stop")
        return first


def _compactions(session: _Writer, count: int) -> None:
    for _ in range(count):
        for _ in range(_TURNS_PER_COMPACTION):
            before = session.tokens
            kept = session.turn(size=_RESULT_TOKENS)
        summary = "So far all is fine. " * (_SUMMARY_TOKENS // 6)
        session.add(
            "compaction", summary=summary, firstKeptEntryId=kept, tokensBefore=session.tokens
        )
        session.tokens += _PROMPT_TOKENS + _SUMMARY_TOKENS - before
        session.cached = _PROMPT_TOKENS
    session.turn()


def _branches(session: _Writer, count: int) -> None:
    for _ in range(count):
        fork = session.leaf, session.tokens, session.cached
        session.turn()
        session.leaf, session.tokens, session.cached = fork
        session.turn()


def _changed_branches(session: _Writer, count: int) -> None:
    """An extension halves the context on each side branch, and blanks a message on the main one."""
    for _ in range(count):
        fork = session.leaf, session.tokens, session.cached
        session.tokens, session.cached = (session.tokens + _PROMPT_TOKENS) // 2, 0
        session.turn()
        session.leaf, session.tokens, session.cached = fork
        session.turn()
        session.add("context_edit", targetId=session.leaf, replacement=None)
        session.tokens -= _OUTPUT_TOKENS


def _tools(session: _Writer, count: int) -> None:
    for number in range(count):
        session.turn(tool=f"tool_{number}")


def _models(session: _Writer, count: int) -> None:
    for number in range(count):
        session.cached = 0
        session.turn(model=f"model-{number}")


def _sections(session: _Writer, count: int) -> None:
    for number in range(count):
        name = f"section_{number}"
        session.message(
            "system", 20, content="", sections={name: f"<{name}>\nBe brief.\n</{name}>"}
        )
        session.cached = 0
        session.turn()


SHAPES: dict[str, Callable[[_Writer, int], None]] = {
    "compactions": _compactions,
    "branches": _branches,
    "changed-branches": _changed_branches,
    "tools": _tools,
    "models": _models,
    "sections": _sections,
}


def write_shape(shape: str, path: Path, count: int) -> None:
    SHAPES[shape](session := _Writer(), count)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(orjson.dumps(entry) + b"\n" for entry in session.entries))
