"""The sizes of the messages that a made-up model has in its context."""

from dataclasses import dataclass
from typing import Any

import orjson

from tools.madeup.provider import count_tokens

KEEP_RECENT_TOKENS = 20_000
_FRAMING_TOKENS = {"system": 12, "user": 4, "assistant": 4, "toolResult": 18}
_IMAGE_TOKENS, _IMAGE_CHARACTERS = 1550, 4800
_RESULT_CHARACTERS_IN_SUMMARY_REQUEST = 2000


@dataclass(frozen=True)
class Size:
    """One message: as billed, as Pi estimates it, and as billed when it is summarised."""

    role: str
    tokens: int
    estimate: int
    summarised_tokens: int


def _block_text(block: dict[str, Any]) -> str:
    if block["type"] == "toolCall":
        return f"{block['name']}{orjson.dumps(block['arguments']).decode()}"
    return str(block.get("text") or block.get("thinking", ""))


def measure(message: dict[str, Any]) -> Size:
    role, blocks = message["role"], message["content"]
    if role == "system":
        texts = [*message["sections"].values(), orjson.dumps(message["toolsAdded"]).decode()]
    else:
        texts = [_block_text(block) for block in blocks]
    counts = [count_tokens(text) for text in texts]
    characters = sum(map(len, texts))
    images = sum(block["type"] == "image" for block in blocks)
    summarised = sum(
        count for block, count in zip(blocks, counts, strict=False) if block["type"] != "thinking"
    )
    if role == "toolResult" and characters > _RESULT_CHARACTERS_IN_SUMMARY_REQUEST:
        summarised = summarised * _RESULT_CHARACTERS_IN_SUMMARY_REQUEST // characters
    return Size(
        role,
        tokens=_FRAMING_TOKENS[role] + sum(counts) + images * _IMAGE_TOKENS,
        estimate=(characters + images * _IMAGE_CHARACTERS + 3) // 4,
        summarised_tokens=summarised,
    )


class Context:
    """Messages by entry id, the system message first, with running totals."""

    def __init__(self, messages: dict[str, Size]) -> None:
        self.messages: dict[str, Size] = {}
        self.tokens = 0
        # Pi knows the bill up to the last reply and estimates what came after it.
        self.tokens_known_to_pi = 0
        for entry_id, size in messages.items():
            self.add(entry_id, size)

    def add(self, entry_id: str, size: Size) -> None:
        self.messages[entry_id] = size
        self.tokens += size.tokens
        if size.role == "assistant":
            self.tokens_known_to_pi = self.tokens
        else:
            self.tokens_known_to_pi += size.estimate

    def first_kept(self) -> str:
        """Where Pi cuts: at the oldest user message or reply of the recent tail."""
        cut, recent = None, 0
        for entry_id, size in reversed(self.messages.items()):
            recent += size.estimate
            if size.role in ("user", "assistant"):
                cut = entry_id
            if cut and recent >= KEEP_RECENT_TOKENS:
                return cut
        raise ValueError("the context is too small to compact")
