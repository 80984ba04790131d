import json

import pytest

from siftkit.sift.pipeline import Result, compress
from siftkit.sift.stash import marker, stash_key
from tests.sift.samples import KEPT_PROSE, PROSE, SENTENCES, lines, notice, numbered

CONFIG = lines("[server]", "port = 80", "host = 'a'", "# {}", "# padding " * 60, "")
HITS = numbered("a.py:{}:the cart was left in the depot", range(1, 31))


def lossy_text(text, **hints):
    result = compress(text, stash_folder="/s", **hints)
    assert result.stashed[result.stash_key] == text
    return result.text.removesuffix(marker(stash_key(text)))


def test_texts_under_512_bytes_are_left_alone():
    assert compress("[" + " " * 509 + "]") == Result("[" + " " * 509 + "]")
    assert compress("[" + " " * 510 + "]") == Result("[]", "json", 153)


def test_a_marked_text_is_left_alone():
    assert not compress(PROSE + marker("0" * 24)).changed


def test_notices_name_the_stash_file():
    text = lines(HITS)
    path = f"/s/{stash_key(text)}"
    assert lossy_text(text) == lines(HITS[:4], notice(25, 5, path), HITS[-1])


def test_a_stash_folder_with_a_line_break_is_not_named():
    assert "[... and 25 more matches in a.py]" in compress(lines(HITS), stash_folder="/a\nb").text


def test_a_secret_that_would_be_lost_stops_compression():
    assert compress(CONFIG.format("x" * 30)).lossy
    assert not compress(CONFIG.format("sk-4fQ9zLm2Xv7Rb1Tn8Wd3")).changed
    assert not compress(CONFIG.format("createDefaultShoppingList")).changed


def test_source_code_may_lose_long_names_of_letters_only():
    code = lines("def f():", ["    total = total + compute(1, 2, 3)"] * 30, "    {}()", "")
    assert compress(code.format("createDefaultShoppingList"), source_path="a.py").lossy
    assert not compress(code.format("create_default_shopping_list"), source_path="a.py").changed


def test_a_source_path_forces_the_code_compressor():
    assert compress(PROSE, source_path="notes.txt").lossy
    assert not compress(PROSE, source_path="notes.PY").changed


def test_a_small_lossless_gain_is_the_fallback():
    text = lines(numbered("INFO " + "x" * 30 + "{}", 20), "").replace("\n", "\r\n")
    assert compress(text) == Result(text.replace("\r", ""), "log", 6)


def test_a_masked_text_gets_its_tags_back_and_no_stash_path():
    text = lines("a.py:0:<b-c>\nx</b-c>", HITS)
    masked_key = stash_key(lines("a.py:0:{{CMPR_TAG_0}}", HITS))
    assert lossy_text(text) == lines(
        "a.py:0:<b-c>\nx</b-c>",
        HITS[:3],
        HITS[-1],
        "[... and 26 more matches in a.py]",
        f"[31 matches compressed to 5. Retrieve more: hash={masked_key}]",
    )


def test_long_cells_are_stashed_too_unless_the_text_is_masked():
    cells = [f"{n} " * 200 for n in range(5)]
    text = json.dumps([{"body": cell} for cell in cells])
    assert compress(text).stashed == {stash_key(part): part for part in [text, *cells]}
    assert not compress(text.replace("0 ", "<x/>", 1)).changed


@pytest.mark.parametrize(
    ("head", "kept"),
    [("  [1] Smith, 2020", "[1]"), ("[ ] buy milk", "[]"), ("Title\n\n[2]", "Title\n[2]")],
)
def test_mixed_content_loses_what_lies_around_a_json_value(head, kept):
    assert lossy_text(lines(head, PROSE)) == lines(kept, KEPT_PROSE)


def test_notices_in_a_section_count_lines_from_the_top():
    text = lines(SENTENCES[:3] * 40, "[1]", HITS)
    path = f"/s/{stash_key(text)}"
    assert lossy_text(text).endswith(lines("[1]", HITS[:4], notice(25, 126, path), HITS[-1]))


def test_json_embedded_in_one_section_is_compressed_in_place():
    filler = "word " * 150
    assert lossy_text(f"{filler}[{' ' * 600}1] {filler}[ 2 ]") == f"{filler}[1] {filler}[ 2 ]"


@pytest.mark.parametrize(
    "part", ["[", '{"a":', "<a ", "<x>", "<a '", '"[', "-1-", "/", "(", "\n", "9"], ids=ascii
)
def test_long_runs_and_deep_nesting_are_left_alone(part):
    assert compress(part * 20_000) == Result(part * 20_000)
