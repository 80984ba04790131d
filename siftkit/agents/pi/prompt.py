"""Splits Pi's system messages into parts: their sections, their docs and their tools."""

import re

from siftkit.agents.pi.records import text_of
from siftkit.session.json_fields import listed, mapping, string
from siftkit.session.jsontext import Json, js_json
from siftkit.session.names import part_name
from siftkit.session.prompt import DOCS, TOOL_PREFIX, UNSECTIONED

_DOCS_OPENING = "Pi documentation (read only when the user asks about "
_DOCS_BLOCK = (
    r"(?m)(?:\n\n)?^(<docs>\n)?" + re.escape(_DOCS_OPENING) + r".*\n"
    r"- Main documentation: .*\n- Additional docs: .*\n- Examples: .*\n(?:- .*\n){0,5}?"
    r"- (?:Always read pi \.md files|Before implementing harness changes).*(?(1)\n</docs>)"
)


def split_docs(text: str) -> tuple[str, str]:
    """Split a prompt without sections into the rest and Pi's docs block, unless that is quoted."""
    if _DOCS_OPENING in text:
        for block in re.finditer(_DOCS_BLOCK, text):
            before = text[: block.start()]
            tags = re.findall(r"(?m)^<(/?)[\w-]+[^>\n]*>$", before)
            if before.count("```") % 2 == 0 and tags.count("") == tags.count("/"):
                return before + text[block.end() :], block[0].removeprefix("\n\n")
    return text, ""


def prompt_patch(message: Json) -> dict[str, str | None]:
    """Return what a system message sets, by the name of the part. None removes a part."""
    patch: dict[str, str | None] = {}
    rest, docs = split_docs(text_of(message.get("content")))
    if rest:
        patch[UNSECTIONED] = rest
    if docs:
        patch[DOCS] = docs
    for name, value in sorted(mapping(message.get("sections")).items()):
        patch[part_name(name)] = None if value is None else string(value)
    for tool in listed(message.get("toolsRemoved")):
        patch[tool_part(tool)] = None
    for tool in listed(message.get("toolsAdded")):
        patch[tool_part(tool)] = js_json(tool)
    return patch


def tool_part(tool: object) -> str:
    return TOOL_PREFIX + part_name(tool.get("name") if isinstance(tool, dict) else tool)


def replayed(messages: list[Json]) -> Json:
    """Fold system messages into one, as Pi stores them in a compaction."""
    contents = [text_of(message.get("content")) for message in messages]
    sections: Json = {}
    tools: Json = {}
    for message in messages:
        sections |= mapping(message.get("sections"))
        sections = {name: value for name, value in sections.items() if value is not None}
        for tool in listed(message.get("toolsRemoved")):
            tools.pop(tool_part(tool), None)
        tools |= {tool_part(tool): tool for tool in listed(message.get("toolsAdded"))}
    folded = {"role": "system", "content": "\n\n".join(filter(None, contents))}
    extras = {"sections": sections, "toolsAdded": list(tools.values())}
    return folded | {key: value for key, value in extras.items() if value}
