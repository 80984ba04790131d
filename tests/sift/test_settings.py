import pytest

from siftkit.sift.settings import parse_enabled, parse_excluded, parse_min_length


@pytest.mark.parametrize("value", ["0", "false", " OFF\n", "No", "\ufeffno"])
def test_values_that_turn_sift_off(value):
    assert parse_enabled(value) is False


@pytest.mark.parametrize("value", ["", "1", "n", "disabled", "00", "\x1c0"])
def test_any_other_value_leaves_it_on(value):
    assert parse_enabled(value) is True


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (" 600 ", 600),
        ("1.5", 1.5),
        (".5", 0.5),
        ("5.", 5),
        ("+1E3", 1000),
        ("0x200", 512),
        ("0b11", 3),
        ("0O17", 15),
        ("010", 10),
    ],
)
def test_min_length_is_read_like_a_javascript_number(value, expected):
    assert parse_min_length(value) == expected


@pytest.mark.parametrize(
    "value",
    [
        "",
        "0",
        "-5",
        "ten",
        "1_000",
        "12px",
        "Infinity",
        "inf",
        "nan",
        "1e999",
        "+0x10",
        "٣",
        pytest.param("0x" + "f" * 300, id="huge-hex"),
    ],
)
def test_an_unusable_min_length_gives_the_default(value):
    assert parse_min_length(value) == 200


def test_excluded_tools_are_trimmed_and_keep_their_case():
    assert parse_excluded(" read, ,Bash,,my tool ") == {"read", "Bash", "my tool"}
