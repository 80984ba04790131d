import pytest

from tests.sift.samples import output_of

COMMENT = "# a comment that is longer than the note"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            f"a:\r\n  {COMMENT}\r\n\r\n  b: 1 # kept\r\n  c: 2\r\n",
            "a:\n  b: 1 # kept\n  c: 2\n[2 comment/blank lines elided]",
        ),
        (f"{COMMENT}\n[a]\nb = 1\nc = 2", "[a]\nb = 1\nc = 2[1 comment/blank lines elided]"),
        (
            f";{COMMENT}\n[a]\n\n # kept\nb = 1\nc = 2\n",
            "[a]\n\n # kept\nb = 1\nc = 2\n[1 comment/blank lines elided]",
        ),
    ],
    ids=["yaml", "toml without a final line feed", "ini"],
)
def test_comments_go(text, expected):
    assert output_of("config", text) == expected


@pytest.mark.parametrize(
    "text",
    [
        f"{COMMENT}\na:\n  b: |\n  c: 2",
        f"{COMMENT}: > 1\na:\n  b: 1\n  c: 2",
        f"{COMMENT}\n[a]\nb = '''x'''\nc = 2",
        "[a]\nb = 1\nc = 2",
        "# short\n[a]\nb = 1\nc = 2",
        COMMENT,
    ],
)
def test_declined(text):
    assert output_of("config", text) is None
