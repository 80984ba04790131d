import pytest

from siftkit.sift.compressors.text_segments import count_salient, fold_lines, split_segments
from tests.sift.samples import lines, output_of

EIGHT = [f"{name} went home early." for name in ("Al", "Bo", "Cy", "Di", "Ed", "Fi", "Gu", "Hy")]


def test_later_sentences_win_and_each_gets_a_line():
    assert output_of("text", "  " + " ".join(EIGHT) + "\n\n") == lines(EIGHT[4:])


def test_fewer_than_six_segments_are_declined():
    assert output_of("text", lines(EIGHT[:5])) is None


def test_the_query_pulls_a_sentence_in():
    assert output_of("text", lines(EIGHT), query="where is BO?") == lines(EIGHT[1], EIGHT[5:])


def test_salient_words_pull_a_sentence_in():
    first = "TODO 1 2 3 4 fail 5."
    assert output_of("text", lines(first, EIGHT[1:])) == lines(first, EIGHT[5:])


def test_a_secret_stays_whatever_the_budget():
    secret = "k" * 100 + " sk-4fQ9zLm2Xv7Rb1Tn8Wd3"
    assert output_of("text", lines(secret, EIGHT[:5])) == secret


def test_repeats_are_passed_over():
    assert output_of("text", lines(EIGHT[1], [EIGHT[0]] * 8)) == lines(EIGHT[1], EIGHT[0])


@pytest.mark.parametrize(
    ("text", "segments"),
    [
        ("e.g. v1.2 ok!\u00a0Yes?no", ["e.g.", "v1.2 ok!", "Yes?no"]),
        ("a.\x1cb\x1c", ["a.\x1cb\x1c"]),
        ("好。对！", ["好。", "对！"]),
        ("字" * 60, ["字" * 60]),
        ("字" * 61, ["字" * 40, "字" * 21]),
        ("字，" + "字" * 20 + "，" + "字" * 41, ["字，" + "字" * 20 + "，", "字" * 40, "字"]),
    ],
    ids=ascii,
)
def test_segments(text, segments):
    assert split_segments(text) == segments


def test_words():
    (folded,) = fold_lines("Ｆoo_bar—ΟΔΟΣ,汉字 कि")
    assert folded.decode().split() == ["foo_bar", "οδοσ", "汉", "字", "कि"]


@pytest.mark.parametrize(
    ("text", "count"), [("v2 v2 Error", 3), ("__todo_ errors", 1), ("HTTP ℝ", 0), ("ℝℤ", 1)]
)
def test_salient_words(text, count):
    assert count_salient(fold_lines(f"{text}\nplain\n{text}")) == [count, 0, count]
