"""Pi's own estimate of a message: its characters divided by 4. Good for decisions, not money."""

from siftkit.session.entries import blocks, listed, mapping, string
from siftkit.session.jsontext import Json, js_json, js_length

IMAGE_CHARS = 4800


class MessageContent:
    """What a message holds, with each call's arguments written out once."""

    __slots__ = ("calls", "images", "texts", "thinking")

    def __init__(self, message: Json) -> None:
        self.texts: list[str] = []
        self.thinking: list[str] = []
        self.calls: list[str] = []
        self.images = 0
        role = message.get("role")
        if role == "bashExecution":
            if not message.get("excludeFromContext"):
                self.texts = [string(message.get("command")), string(message.get("output"))]
        elif role in ("branchSummary", "compactionSummary"):
            self.texts = [string(message.get("summary"))]
        else:
            self._take_blocks(message)
        if role == "system":
            self.texts += map(string, mapping(message.get("sections")).values())
            if tools := listed(message.get("toolsAdded")):
                self.texts.append(js_json(tools))

    def _take_blocks(self, message: Json) -> None:
        for block in blocks(message.get("content")):
            kind = block.get("type")
            if kind == "text":
                self.texts.append(string(block.get("text")))
            elif kind == "toolCall":
                self.calls.append(string(block.get("name")) + js_json(block.get("arguments", {})))
            elif kind == "thinking":
                self.thinking.append(string(block.get("thinking")))
            elif kind == "image":
                self.images += 1

    @property
    def chars(self) -> int:
        written = sum(map(js_length, self.texts + self.thinking + self.calls))
        return written + IMAGE_CHARS * self.images


def estimate(chars: int) -> int:
    return (chars + 3) // 4
