"""HTML: turn the main part of a page into rough Markdown.

This is upstream's plain scanner. An HTML parser would give other bytes.
"""

import re
from collections.abc import Iterator

from siftkit.sift.content import Abridgement, Hints
from siftkit.sift.strings import SPACE, WHITESPACE, ascii_lower, size, split_words, trim
from siftkit.sift.tags import TAG_REST

# Applied in this order, so `&amp;lt;` is decoded twice.
_ENTITIES = {
    "&nbsp;": " ",
    "&amp;": "&",
    "&lt;": "<",
    "&gt;": ">",
    "&quot;": '"',
    "&#39;": "'",
    "&apos;": "'",
}
_HIDDEN = {
    *("script", "style", "nav", "header", "footer", "aside"),
    *("form", "noscript", "svg", "canvas", "template"),
}

# What a tag writes. A number is a break: at least that many line feeds.
_Steps = tuple[int | str, ...]
_MARKUP: dict[str, tuple[_Steps, _Steps]] = {
    **{f"h{level}": ((2, "#" * level + " "), (2,)) for level in range(1, 7)},
    **dict.fromkeys(("p", "blockquote", "section", "div"), ((2,), (2,))),
    **dict.fromkeys(("ul", "ol", "table"), ((), (2,))),
    **dict.fromkeys(("strong", "b"), (("**",), ("**",))),
    **dict.fromkeys(("em", "i"), (("*",), ("*",))),
    **dict.fromkeys(("td", "th"), ((" ",), (" |",))),
    "li": ((1, "- "), (1,)),
    "br": ((1,), ()),
    "tr": ((1, "|"), (1,)),
    "pre": ((2, "```\n"), ("\n```\n", 2)),
    "code": (("`",), ("`",)),
}

_TAG_NAME = re.compile(rf"/*{SPACE}*([A-Za-z0-9-]*)")
_ASCII_SPACE = r" \t\n\f\r"
_HREF = re.compile(
    rf"[{_ASCII_SPACE}][hH][rR][eE][fF][{_ASCII_SPACE}]*=[{_ASCII_SPACE}]*"
    rf"""(?:"([^"]*)"|'([^']*)'|["']|([^{_ASCII_SPACE}>]*))"""
)


def compress(text: str, hints: Hints) -> Abridgement | None:
    writer = _MarkdownWriter()
    hidden: list[str] = []
    for run, tag in _scan(_main_part(text)):
        if run and not hidden:
            writer.write_text(_decode(run))
        name = found[1].lower() if (found := _TAG_NAME.match(tag)) else ""
        is_closing = tag.startswith("/")
        if name not in _HIDDEN:
            if not hidden:
                writer.write_tag(name, tag, is_closing)
        elif not is_closing:
            if not tag.endswith("/"):
                hidden.append(name)
        elif hidden[-1:] == [name]:
            hidden.pop()
    output = writer.result()
    return Abridgement(output) if output and size(output) < size(text) else None


def _main_part(page: str) -> str:
    lowered = ascii_lower(page)
    for name in ("article", "main", "body"):
        opener = re.search(rf"<{name}(?=[>/ \t\n\r])", lowered)
        rest = opener and TAG_REST.match(page, opener.end())
        if rest and (end := lowered.find(f"</{name}", rest.end())) >= 0:
            return page[rest.end() : end]
    return page


def _scan(html: str) -> Iterator[tuple[str, str]]:
    """Each run of text, with the trimmed inside of the tag after it (empty for a comment)."""
    position = 0
    while (start := html.find("<", position)) >= 0:
        run = html[position:start]
        if html.startswith("<!--", start):
            end = html.find("-->", start + 4)
            position = len(html) if end < 0 else end + 3
            yield run, ""
        elif rest := TAG_REST.match(html, start):
            position = rest.end()
            yield run, trim(html[start + 1 : position - 1])
        else:  # Quirk: everything after a `<` that is never closed is lost.
            yield run, ""
            return
    yield html[position:], ""


def _decode(text: str) -> str:
    if "&" in text:
        for entity, character in _ENTITIES.items():
            text = text.replace(entity, character)
    return text


def _link_target(tag: str) -> str | None:
    found = _HREF.search(tag)
    return _decode(found[found.lastindex]) if found and found.lastindex else None


class _MarkdownWriter:
    def __init__(self) -> None:
        self._output = bytearray()
        self._link_targets: list[str | None] = []
        self._in_pre = False

    def result(self) -> str:
        return trim(self._output.decode())

    def write_text(self, text: str) -> None:
        output = self._output
        if self._in_pre:
            output += trim(text).encode()
            return
        if words := " ".join(split_words(text)):
            if output and output[-1] not in b" \n[*`":
                output += b" "
            # Quirk: no space follows what looks like opening markup, even inside the text.
            output += words.replace("[ ", "[").replace("* ", "*").replace("` ", "`").encode()
        if text[-1] in WHITESPACE and output and output[-1] not in b" \n":
            output += b" "

    def write_tag(self, name: str, tag: str, is_closing: bool) -> None:
        if name == "a":
            self._write_link(tag, is_closing)
        elif name in _MARKUP and not (name == "code" and self._in_pre):
            for step in _MARKUP[name][is_closing]:
                if isinstance(step, str):
                    self._output += step.encode()
                else:
                    self._break(step)
            if name == "pre":
                self._in_pre = not is_closing

    def _write_link(self, tag: str, is_closing: bool) -> None:
        if not is_closing:
            self._link_targets.append(_link_target(tag))
            if self._link_targets[-1] is not None:
                self._output += b"["
        elif self._link_targets and (target := self._link_targets.pop()) is not None:
            self._output += f"]({target})".encode()

    def _break(self, line_feeds: int) -> None:
        while self._output.endswith(b" "):
            self._output.pop()
        while not self._output.endswith(b"\n" * line_feeds):
            self._output += b"\n"
