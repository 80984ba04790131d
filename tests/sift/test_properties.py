"""What must hold for any text at all."""

import json
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from siftkit.sift.content import Kind
from siftkit.sift.detection import detect
from siftkit.sift.detection.sections import split_sections
from siftkit.sift.extension import offer
from siftkit.sift.jsondata.scanner import ValueScanner
from siftkit.sift.settings import SiftSettings
from siftkit.sift.stash import MARKER, fetch, store
from siftkit.sift.strings import estimate_tokens, trim, well_formed
from siftkit.sift.tags import shield_tags
from tests.sift.samples import PROSE, STASH_FILE, output_of

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

LINES = (
    *("", " \r", "Plain words here.", "汉字。" * 9, "\x1c", "a.py:1:x", "b-2-y", "ERROR x", "info"),
    *("$ make \\", "  at a.B(c.js:1:2)", "diff --git a/a b/a", "@@ -1,2 +1,2 @@", "+a", "-a"),
    *("<!doctype html>", "<html><p>", "</p><a href='", "<x>", "</x>", "a,b", '"c",d', "| a | b |"),
    *("|--|--|", "[s]", "k = 1", "k: v", "  k: v", "- i", "---", "# c", "[1]", "x [1, 2,", "3, 4]"),
    *('"[1, 2, 3]"', 'a {"b": 1}', "{", "}", "def f():", '    """', "    x = 1", "import a"),
)
blocks = st.tuples(st.sampled_from(LINES) | st.text(max_size=12), st.sampled_from([1, 1, 1, 3, 30]))
documents = st.lists(blocks, max_size=25).map(
    lambda blocks: "\n".join(line for line, times in blocks for _ in range(times))
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e308, 1e308) | st.text(max_size=5),
    lambda inner: (
        st.dictionaries(st.sampled_from(["a", "score", "é,"]), inner)
        | st.lists(inner, max_size=4).map(lambda elements: elements * 4)
    ),
    max_leaves=12,
)
texts = st.text() | documents | json_values.map(json.dumps)


@pytest.mark.parametrize("kind", [kind for kind in Kind if kind is not Kind.MIXED])
@seeded
@given(
    text=texts,
    query=st.text(max_size=20),
    stash_file=st.sampled_from([None, STASH_FILE]),
    source_path=st.sampled_from([None, "a.py", "a.ts"]),
)
def test_every_compressor_takes_any_text(kind, text, query, stash_file, source_path):
    output = output_of(kind, text, query=query, stash_file=stash_file, source_path=source_path)
    assert output is None or output == well_formed(output)


def test_every_lossy_original_can_be_retrieved():
    retrieved = []

    @seeded
    @given(texts, st.sampled_from(["", PROSE, PROSE + "\ud800"]))
    def check(head, tail):
        text = f"{head}\n{tail}"
        message = {"content": [{"type": "text", "text": text}]}
        outcome = offer(message, {}, SiftSettings(), "/s")
        if outcome.label != "lossy":
            assert not outcome.stashed
            return
        original = well_formed(text)
        assert outcome.tokens_saved == estimate_tokens(original) - estimate_tokens(outcome.text) > 0
        with tempfile.TemporaryDirectory() as root:
            store(Path(root, "session"), outcome.stashed)
            assert fetch(Path(root), MARKER.findall(outcome.text)[-1], time.time()) == original
        retrieved.append(text)

    check()
    assert len(retrieved) >= 20


@seeded
@given(texts)
def test_shielding_can_be_undone(text):
    shielded = shield_tags(text)
    assert shielded.restore(shielded.text) == text


@settings(seeded, max_examples=300)
@given(json_values.map(lambda value: json.dumps([value], ensure_ascii=False)), st.data())
def test_the_scanner_agrees_with_the_json_module_on_damaged_json(text, data):
    cut = data.draw(st.integers(1, len(text)))
    text = text[:cut] + data.draw(st.sampled_from(["", *'[]{},:"0 -.e'])) + text[cut + 1 :]
    try:
        end = json.JSONDecoder().raw_decode(text)[1]
    except ValueError:
        end = None
    assert ValueScanner(text).end_of_value(0) == end


@seeded
@given(documents)
def test_sections_are_what_detecting_after_each_piece_gives(text):
    pieces = text.split("\n")
    for kind, section, first in split_sections(text):
        if kind is Kind.JSON and section.startswith(("[", "{")):
            continue
        stop = first + 1
        while stop < len(pieces):
            line = trim(pieces[stop])
            if line and (line[0] in "[{" or detect("\n".join(pieces[first : stop + 1])) != kind):
                break
            stop += 1
        assert (kind, section) == (detect(pieces[first]), "\n".join(pieces[first:stop]))
