import os
import shutil
from pathlib import Path

import pytest

from tests.build import RATES
from tests.check.sessions import billed, failures, refusal, with_a_miss
from tests.cli import run
from tests.input.examples import varied

FILE, BASELINE = "session.jsonl", Path("baseline.json")
# Never regenerate this file: users have ones like it, which must always open.
FORMAT_1 = Path(__file__).with_name("baseline-format-1.json")


def record(*arguments):
    result = run("check", *arguments, "--write-baseline", BASELINE)
    assert result.status == 0, result.err
    return BASELINE.read_bytes()


def test_what_is_written():
    assert record(with_a_miss()) == FORMAT_1.read_bytes()


def test_format_1_opens():
    assert failures(with_a_miss(), "--baseline", FORMAT_1, "--tolerance", 0) == []


def test_a_regression_names_the_value_the_limit_and_the_baseline():
    billed((0, 10_000), (10_000, 10_000), (0, 33_000))
    assert failures(FILE, "--baseline", FORMAT_1) == [
        (FILE, 7, 33_000, 31_500),
        (FILE, 7, 0.54, 0.5355),
    ]
    assert failures(FILE, "--baseline", FORMAT_1, "--tolerance", 10) == []
    assert "largest prompt: 33,000 tokens, above the limit of 31,500 tokens (baseline 30,000" in (
        run("check", FILE, "--baseline", FORMAT_1, "--format", "csv").out
    )


def test_a_lower_hit_rate_is_worse_and_a_lower_cost_is_not():
    assert failures(billed((0, 1000)), "--baseline", FORMAT_1) == [(FILE, 1, 0, 15.833334)]


def test_it_is_the_same_wherever_the_sessions_lie_and_holds_no_text():
    os.makedirs("one/sub")
    varied().write("one/sub/a.jsonl")
    with_a_miss("one/b.jsonl")
    first = record("one")
    shutil.move("one", "two")
    assert record(os.path.abspath("two") + "/") == record("./two") == first
    assert not [word for word in (b"orders", b"project", b"bash") if word in first]
    assert failures("two", "--baseline", BASELINE, "--tolerance", 0) == []


def test_a_file_named_directly_is_found_under_its_folder():
    os.makedirs("runs/sub")
    with_a_miss("runs/sub/a.jsonl")
    record("runs")
    result = run("check", "runs/sub/a.jsonl", "--baseline", BASELINE)
    assert (result.status, result.err) == (0, "")


def test_new_and_missing_sessions_are_named():
    record(with_a_miss("a"), with_a_miss("b"))
    result = run("check", "a", with_a_miss("c"), "--baseline", BASELINE)
    assert (result.status, result.err) == (
        0,
        "note: New session, not in the baseline: c\n"
        "note: Missing session, only in the baseline: b\n",
    )
    assert refusal("c", "--baseline", BASELINE).startswith("no session is in the baseline")


def test_an_unpriced_session():
    billed((500, 500), rates=dict.fromkeys(RATES, 0.0))
    assert "--baseline cannot be judged" in refusal(FILE, "--baseline", FORMAT_1)
    result = run("check", FILE, "-v", "--write-baseline", BASELINE)
    assert f"The baseline has no cost for {FILE}: 1,000 tokens of test/test-model" in result.err
    assert failures(FILE, "--baseline", BASELINE) == []


def test_a_configured_baseline_lies_beside_the_configuration_and_can_be_renewed(monkeypatch):
    Path("siftkit.toml").write_text('[check]\nbaseline = "baseline.json"\ntolerance = 0\n')
    record(with_a_miss())
    record(billed((0, 1000)))
    os.mkdir("sub")
    monkeypatch.chdir("sub")
    assert failures(f"../{FILE}") == []


def test_a_baseline_that_git_on_windows_checked_out():
    BASELINE.write_bytes(b"\xef\xbb\xbf" + FORMAT_1.read_bytes().replace(b"\n", b"\r\n"))
    assert failures(with_a_miss(), "--baseline", BASELINE) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such baseline"),
        (b"", "not a siftkit baseline"),
        (b"\xff", "not a siftkit baseline"),
        (b"<<<<<<< HEAD\n", "not a siftkit baseline"),
        (b'{"siftkit_baseline": 0, "sessions": {}}', "not a siftkit baseline"),
        (b'{"siftkit_baseline": 1, "sessions": {"a": {"cost": "x"}}}', "not a siftkit baseline"),
        (b'{"siftkit_baseline": 2, "sessions": []}', "a newer siftkit wrote this baseline"),
    ],
)
def test_a_bad_baseline(content, message):
    if content is not None:
        BASELINE.write_bytes(content)
    assert refusal(with_a_miss(), "--baseline", BASELINE).startswith(f"{BASELINE}: {message}")


@pytest.mark.parametrize(
    "options",
    [
        ("--baseline", BASELINE, "--output", BASELINE),
        ("--baseline", BASELINE, "--write-baseline", BASELINE),
        ("--write-baseline", BASELINE, "--output", BASELINE),
        ("--write-baseline", FILE),
        ("--write-baseline", "-"),
        ("--write-baseline", BASELINE, "missing.jsonl"),
    ],
)
def test_nothing_is_overwritten_by_mistake(options):
    before = record(with_a_miss()), Path(FILE).read_bytes()
    assert run("check", FILE, *options).status == 2
    assert (BASELINE.read_bytes(), Path(FILE).read_bytes()) == before
