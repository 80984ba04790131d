import pytest

from siftkit.sift.detection import detect
from siftkit.sift.detection.config import Flavour, config_flavour
from siftkit.sift.detection.sections import split_sections
from siftkit.sift.detection.table import table_format

CASES = {
    "blank": ("text", " \n\t"),
    "object": ("json", ' {"a": 1}\n'),
    "run of objects": ("json", '{"a":1}\n{"a":2} {"a":3}{}'),
    "run of arrays": ("text", "[1] [2] [3]"),
    "wrapped": ("json", "ok: [1, 2]"),
    "wrapped in too much": ("text", "result: [1, 2]"),
    "only the first bracket": ("text", "[x] [1, 2, 3, 4, 5, 6]"),
    "inside a string": ("text", '"[1, 2, 3, 4]"'),
    "NaN": ("text", "[NaN]"),
    "unpaired surrogate": ("text", r'["\ud800"]'),
    "paired surrogates": ("json", r'["\ud83d\ude00"]'),
    "127 deep": ("json", "[" * 127 + "]" * 127),
    "128 deep": ("text", "[" * 128 + "]" * 128),
    "hunk header": ("diff", "a\n@@ -1,2 +1,2 @@"),
    "merge header": ("diff", "@@@ -1 -1 +1,2 @@@"),
    "short hunk header": ("text", "@@ -1 +1 @@"),
    "late diff header": ("text", "\n" * 500 + "diff --git a b"),
    "page": ("html", "\n<!DOCTYPE html><html>"),
    "tag before a line break": ("text", "<!doctype html><html\n>"),
    "late page": ("text", "<!doctype html>" + "é" * 1490 + "<html>"),
    "clock time": ("search", "12:30:45"),
    "no file name": ("text", "12:text"),
    "name with byte A0": ("text", "voilà.py:1:x"),
    "other accent": ("search", "café.py:1:x"),
    "keyword": ("log", "it did FAIL."),
    "keyword inside a word": ("text", "my_error terror"),
    "keyword before a vowel sign": ("text", "error\u093f"),
    "date": ("log", "  2026-05-03 ok"),
    "separator before a date": ("text", "\x1c2026-05-03 ok"),
    "traceback": ("log", "x Traceback (most recent call last)"),
    "csv": ("table", "a,b\n1,2\n3,4"),
    "yaml": ("config", "a:\n  b: 1\n  c: 2"),
    "python": ("code", "import a\nimport b\n  def c():"),
    "three languages": ("text", "def a\nfn b\nfunc c"),
}


@pytest.mark.parametrize(("kind", "text"), CASES.values(), ids=CASES)
def test_kind(kind, text):
    assert detect(text) == kind


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Intro.\n\na | b\n\n:-- | --:", "markdown"),
        ("| a |\n| -- | -- |\n| b |", None),
        ('a;b\n"1;2";3\n4;5', ";"),
        ("a,b;c;d\n" * 3, ";"),
        ("a,b;c\n" * 3, ","),
        ("a\tb\n" * 3 + "c", "\t"),
        ("a,b\n" * 3 + "c", None),
        ("a,b.\n" * 3, None),
        ("one two three four,five six seven\n" * 3, None),
        ("let a,b\nuse a,b\nc,d", None),
    ],
)
def test_table_format(text, expected):
    assert table_format(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[[a.b]]\nx = 1\ny=2", Flavour.TOML),
        ("[a]\nx = 1\ny: 2", Flavour.INI),
        (";c\n[a]\nx = 1\ny = 2", Flavour.INI),
        ("[a/b]\nx = 1\ny = 2", None),
        ("a: 1\nb: 2\nc: 3", None),
        ("---\na: 1\nb: 2\nc: 3", Flavour.YAML),
        ("a:\n- x\n- y\n- z\n- b: 1\n'c d': 2", Flavour.YAML),
        ("---\na: 1\nb: 2\nc: 3\n---\nprose", None),
        ("a: Yes.\n b: No.\nc: Maybe", None),
        ("<x>\na:\n b: 1\n c: 2", None),
    ],
)
def test_config_flavour(text, expected):
    assert config_flavour(text) == expected


def test_a_section_ends_at_a_bracket_or_where_its_kind_would_change():
    text = "one\n\nERROR a\nb\n[not json\n {\n}, lost\na.py:1:x\nb\nc\nd\nok: [1, 2]\n"
    assert split_sections(text) == [
        ("text", "one\n", 0),
        ("log", "ERROR a\nb", 2),
        ("text", "[not json", 4),
        ("json", "{\n}", 5),
        ("search", "a.py:1:x\nb\nc", 7),
        ("text", "d\nok: [1, 2]\n", 10),
    ]
