"""What an entry puts before the model: text, thinking, images and tool calls."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from siftkit.session.jsontext import Json, js_json, js_length

IMAGE_CHARS = 4800  # what an image counts as, where characters are counted
_DEEPEST_ARGUMENT = 4


class Text(Struct, gc=False):
    text: str


class Thinking(Struct, gc=False):
    text: str


class Image(Struct, gc=False):
    data: str = ""  # in base 64
    media_type: str = "image/png"


class UnknownBlock(Struct, gc=False):
    """This block is of a kind that siftkit does not know, so it has no size of its own."""

    text: str = ""


class Replacement(NamedTuple):
    """An edit replaces the old text, which must match the file exactly, with the new."""

    old: str
    new: str


class ToolCall(Struct, gc=False):
    """A call has the tool's own arguments, and says in neutral terms what they are.

    The rule of loss reads only the neutral fields. Each of their lines must also stand in a
    string of the arguments, because a trace stores only where in those a quoted text lies.
    """

    id: str
    name: str
    arguments: Any  # as the model wrote them, which is nearly always an object
    edits: Sequence[Replacement] = ()
    written: Sequence[str] = ()  # the content of new files
    commands: Sequence[str] = ()  # and paths, patterns and all other plain arguments
    unpacked: Json | None = None  # the arguments, if some of them were JSON inside a string

    @property
    def strings(self) -> list[str]:
        """List the arguments' strings, in an order that reformatting the file does not change."""
        arguments = self.unpacked or self.arguments
        return strings_in(arguments, depth=-1) if isinstance(arguments, dict) else []


Block = Text | Thinking | Image | ToolCall | UnknownBlock


class Content(Struct, gc=False):
    """The content of an entry is its blocks, and the few other things that only its text tells."""

    blocks: Sequence[Block] = ()
    # The parts of the system prompt that the entry sets, by name. None removes a part.
    prompt: Mapping[str, str | None] = {}
    error: str = ""  # why the request failed
    unnumbered: str = ""  # a result's text again, without what the tool put before each line
    json_chars: int | None = None  # of the whole content, where that may be any JSON
    stated_tokens: float = 0.0  # the size of text that the entry reports but does not hold
    put_back_share: float = 0.0  # of a compaction's text: messages that it keeps beside its summary
    put_back_tokens: float = 0.0  # the likely size of what it puts back without recording it

    @property
    def texts(self) -> list[str]:
        return [block.text for block in self.blocks if type(block) is Text]

    @property
    def text(self) -> str:
        return "\n".join(self.texts)

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if type(block) is ToolCall]

    @property
    def images(self) -> list[Image]:
        return [block for block in self.blocks if type(block) is Image]


class CountableText:
    """This sorts a message's text for counting, and writes out each call's arguments once."""

    __slots__ = ("calls", "images", "texts", "thinking")

    def __init__(self, content: Content) -> None:
        self.texts: list[str] = []
        self.thinking: list[str] = []
        self.calls: list[str] = []
        self.images = 0
        for block in content.blocks:
            if type(block) is Text:
                self.texts.append(block.text)
            elif type(block) is ToolCall:
                self.calls.append(block.name + js_json(block.arguments))
            elif type(block) is Thinking:
                self.thinking.append(block.text)
            elif type(block) is Image:
                self.images += 1

    @property
    def chars(self) -> int:
        written = sum(map(js_length, self.texts + self.thinking + self.calls))
        return written + IMAGE_CHARS * self.images


def strings_in(value: object, depth: int = 0) -> list[str]:
    """List the strings in a JSON value, taking the keys of objects in sorted order."""
    if isinstance(value, str):
        return [value]
    if not isinstance(value, dict | list) or depth >= _DEEPEST_ARGUMENT:
        return []
    texts = []
    for item in map(value.get, sorted(value)) if isinstance(value, dict) else value:
        if isinstance(item, str):
            texts.append(item)
        else:
            texts += strings_in(item, depth + 1)
    return texts
