import pytest

from siftkit.sift.stash import stash_key
from tests.sift.samples import STASH_FILE, lines, notice, numbered, output_of

HITS = numbered("src/cart.py:{}:total += price of the line", range(1, 13))


@pytest.mark.parametrize(
    ("line", "hit"),
    [
        ("  a.py:007:x  ", "a.py:7:x"),
        ("v-1-a.py:2:x", "v-1-a.py:2:x"),
        ("v-1-a.py-2-b/c", "v-1-a.py:2:b/c"),
        ("v-1-a/b-2- c", "v-1-a/b:2: c"),
        ("v-1-a/b-2-c/d", "v:1:a/b-2-c/d"),
        ("my file:3-x", "my file:3:x"),
        ("2026-05-03 ok", "2026:5:03 ok"),
    ],
)
def test_how_a_hit_is_read(line, hit):
    assert output_of("search", lines("no hit", line)) == hit


@pytest.mark.parametrize(
    "line", [":1:x", "a::1:x", f"a:{2**64}:x", "a:" + "9" * 5000 + ":"], ids=len
)
def test_a_text_without_hits_is_declined_or_returned(line):
    assert output_of("search", line, stash_file=STASH_FILE) is None
    assert output_of("search", line) == line


def test_with_a_path_other_lines_stay():
    assert output_of("search", lines(HITS, "--", ""), stash_file=STASH_FILE, line_offset=10) == (
        lines(HITS[:4], notice(7, 15), HITS[-1], "--", "")
    )


def test_the_query_and_keywords_choose_among_hits():
    hits = [
        *HITS[:6],
        "src/cart.py:7:ERRORS",
        "src/cart.py:8:refund",
        "src/cart.py:9:退款",
        *HITS[9:],
    ]
    text = lines(hits)
    assert output_of("search", text, query="Refund 已退款") == lines(
        hits[0],
        hits[6:9],
        hits[-1],
        "[... and 7 more matches in src/cart.py]",
        f"[12 matches compressed to 5. Retrieve more: hash={stash_key(text)}]",
    )


def test_only_the_best_fifteen_files_are_served():
    hits = numbered("f{:02}:1:x", 16)
    assert output_of("search", lines(hits, "z:1:warn")) == lines(hits[:14], "z:1:warn")


def test_only_thirty_hits_are_picked():
    hits = [f"{name}:{n}:x" for name in "abcdefg" for n in range(5)]
    assert output_of("search", lines(hits)) == lines(hits[:30])
