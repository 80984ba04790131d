"""An impossible or misspelt setting is refused by name, with status 2."""

from pathlib import Path

import pytest

from siftkit.scenario.choices import all_settings
from siftkit.settings import values
from siftkit.settings.budgets import BUDGETS
from tests.build import PRICE
from tests.cli import run
from tests.input.examples import short

NOT_NUMBERS = (values.switch, values.text, values.names)


def refusal(*arguments):
    result = run(*arguments, short().write())
    assert (result.status, result.out) == (2, "")
    return result.err.removeprefix("error: ").removesuffix("\n")


@pytest.mark.parametrize("bad", ["nan", "inf", "-9999", "1e13", "", "five"])
def test_every_numeric_option(bad):
    for command, settings in (("savings", all_settings()), ("check", BUDGETS)):
        for setting in settings:
            if setting.parser not in NOT_NUMBERS and (bad or setting.metavar != "NAME=TOKENS"):
                assert refusal(command, f"{setting.option}={bad}").startswith(setting.option)


@pytest.mark.parametrize("bad", ["nan", "[[1]]", "{ a = [] }", "2026-01-01"])
def test_every_key_of_the_file(bad):
    for heading, settings in (("", all_settings()), ("[check]", BUDGETS)):
        for setting in settings:
            Path("siftkit.toml").write_text(f"{heading}\n{setting.name} = {bad}\n")
            assert f" {setting.name} " in refusal("stats")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--window 1.5", "--window must be a whole number of 1 or more, not '1.5'"),
        ("--window 1e13", "--window must be a whole number from 1 to 1e+12, not '1e13'"),
        ("--dp-r 2", "--dp-r must be a share from 0 to 1, not '2'"),
        (
            "--policy best",
            "--policy must be one of auto, claude-code, codex, dp, dp+pi, none, optimal, pi,"
            " recorded, not 'best'",
        ),
        ("--window 900 --reserve-tokens 901", "--reserve-tokens (901) must be below the window"),
        ("--window 9000 --policy pi", "--reserve-tokens (16,384) must be below the window"),
        ("--reserve-tokens 900000", "--reserve-tokens (900,000) must be below the window"),
        ("--price input=3", "--price lacks output, cache_read, cache_write, which test/test-model"),
        ("--price 3", "--price names no rate; write dollars per million tokens"),
        (f"--price {PRICE},tax=1", "--price has an unknown rate"),
        (f"--price {PRICE},input=4", "--price has two values for input"),
        (f"--price {PRICE.replace('15', 'NaN')}", "--price rate output must be a number"),
        ("--since soon", "--since must be a date such as 2026-01-31"),
        ("--since 2026-02-01 --until 2026-01-01", "--since must come before --until"),
        ("--agent-dir gone", "--agent-dir gone: no such folder"),
        ("--config gone.toml", "gone.toml: No such file or directory"),
    ],
)
def test_options(options, message):
    assert refusal("savings", *options.split()).startswith(message)


def test_a_variable(monkeypatch):
    monkeypatch.setenv("DP_BETA", "NaN")
    assert refusal("replay") == "DP_BETA must be a number of 0 or more, not 'NaN'"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"windw = 1", "unknown setting 'windw'; did you mean 'window'?"),
        (b"window = true", "window must be a whole number of 1 or more, not True"),
        (b"dp-r = 0.5\ndp_r = 0.6", "dp_r is set twice, in two spellings; remove one"),
        (b"max-cost = 1", "max-cost is a budget; put it under [check]"),
        (b"[chek]\nmax-cost = 1", "unknown setting 'chek'"),
        (b"check = 1", "check must be a table"),
        (b"[scenarios.a]\npolcy = 1", "[scenarios.a] unknown setting 'polcy'"),
        (b"[scenarios.a]\ntokenizer = 'x'", "[scenarios.a] tokenizer applies to all scenarios"),
        (b"window = ", "not valid TOML in UTF-8"),
        (b"window = " + b"9" * 5000, "not valid TOML in UTF-8"),
        ("window = 1".encode("utf-16"), "not valid TOML in UTF-8"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_the_file(text, message):
    Path("siftkit.toml").write_bytes(text)
    assert refusal("stats", "--config", "siftkit.toml").startswith(f"siftkit.toml: {message}")


def test_a_named_pyproject_without_the_table():
    Path("pyproject.toml").write_text("[project]\n")
    assert refusal("stats", "--config", "pyproject.toml") == (
        "pyproject.toml: it has no [tool.siftkit] table"
    )
