"""The examples in the docs run, and their links lead somewhere."""

import re
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.shared import ROOT, SAMPLES, needs_shared
from tools import examples

BLOCKS = [block for page in examples.pages() for block in examples.blocks(page)]
PAGES = sorted({*examples.pages(), *ROOT.glob("*.md"), SAMPLES / "README.md"})


@pytest.mark.parametrize(
    "block",
    [
        pytest.param(block, id=block.place, marks=[needs_shared] * block.needs_shared)
        for block in BLOCKS
        if block.language not in examples.ONLY_SHOWN
    ],
)
def test_example(block, tmp_path):
    assert block.language in examples.RUN, f"name one of {examples.RUN + examples.ONLY_SHOWN}"
    examples.check(block, tmp_path)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    return {
        re.sub(r"[^\w -]", "", text.content.lower()).replace(" ", "-")
        for opening, text in pairwise(tokens(page))
        if opening.type == "heading_open"
    }


def resolves(link, page):
    parts = urlsplit(unquote(link))
    if parts.scheme:
        return True
    target = page.parent / parts.path if parts.path else page
    if parts.fragment and target.suffix == ".md" and target.exists():
        return parts.fragment in anchors(target)
    return target.exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_relative_links_resolve(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    links = filter(None, (each.attrGet("href") or each.attrGet("src") for each in inline))
    assert [link for link in links if not resolves(link, page)] == []
