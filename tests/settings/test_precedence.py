"""An option beats a variable, which beats the file, which beats the default."""

import os
from pathlib import Path

import pytest

from siftkit.scenario.choices import all_settings
from siftkit.scenario.config import load_config
from siftkit.settings.table import DP, with_variables
from tests.cli import pipe, rows, run
from tests.input.examples import varied


@pytest.fixture
def session():
    return os.path.abspath(varied().write())


def sifts(session, *options):
    return b"siftCompressed" in pipe(session, ["sift", *options])


@pytest.mark.parametrize(
    ("file", "heading"), [("siftkit.toml", ""), ("pyproject.toml", "[tool.siftkit]\n")]
)
def test_each_layer_beats_the_one_below(session, monkeypatch, file, heading):
    wanted = {size: rows("replay", session, "--dp-v", size) for size in (5000, 1, 2, 3)}
    assert len(set(map(str, wanted.values()))) == 4
    assert rows("replay", session) == wanted[5000]
    Path(file).write_text(f"{heading}dp-v = 1\n")
    monkeypatch.setenv("DP_V", "")
    assert rows("replay", session) == wanted[1]
    monkeypatch.setenv("DP_V", "2")
    assert rows("replay", session) == wanted[2]
    assert rows("replay", session, "--dp-v", 3) == wanted[3]


def test_every_dp_setting_has_its_variable():
    variables = {each.name.upper(): "0.25" for each in DP}
    assert with_variables({}, variables) == {each.name: 0.25 for each in DP}


@pytest.mark.parametrize(
    ("variable", "value", "option"),
    [
        ("SIFT_ENABLED", "off", ["--sift"]),
        ("SIFT_MIN_LENGTH", "1e30", ["--sift-min-length", 200]),
        ("SIFT_EXCLUDED_TOOLS", "bash, read", ["--sift-exclude", ""]),
    ],
)
def test_sifts_variables(session, monkeypatch, variable, value, option):
    monkeypatch.setenv(variable, value)
    assert not sifts(session)
    assert run("savings", stdin=pipe(session, ["sift"])).status == 0
    assert sifts(session, *option)


@pytest.mark.parametrize("length", ["0.5", "nonsense", "-1"])
def test_sift_refuses_no_length(session, monkeypatch, length):
    monkeypatch.setenv("SIFT_MIN_LENGTH", length)
    assert sifts(session)
    assert run("savings", stdin=pipe(session, ["sift"])).status == 0


def test_enabling_sift_beats_the_file_but_does_not_add_it_to_replay(session, monkeypatch):
    plain = rows("replay", session)
    Path("siftkit.toml").write_text("sift = false\n")
    assert not sifts(session)
    monkeypatch.setenv("SIFT_ENABLED", "1")
    assert sifts(session)
    assert rows("replay", session) == plain


def test_the_nearest_file_within_the_repository_counts(monkeypatch):
    os.makedirs("repository/sub")
    Path("siftkit.toml").write_text("window = 1\n")
    monkeypatch.chdir("repository/sub")
    Path("pyproject.toml").write_text('[project]\ndependencies = ["siftkit"]\n')
    assert load_config().settings == {"window": 1}
    os.mkdir("../.git")
    assert load_config().settings == {}
    Path("../pyproject.toml").write_text("[tool]\nsiftkit = { window = 2 }\n")
    assert load_config().settings == {"window": 2}
    Path("../siftkit.toml").write_bytes(b"\xef\xbb\xbfWINDOW = 3\r\n")
    assert load_config().settings == {"window": 3}


def test_a_named_file_replaces_the_nearest(session):
    Path("siftkit.toml").write_text("nonsense")
    Path("other.toml").write_text(
        "price = { input = 0, output = 1e6, cache_read = 0, cache-write = 0 }\n"
    )
    (row,) = rows("stats", session, "--config", "other.toml")
    assert row["cost"] == row["output_tokens"]


def test_the_manual_has_no_unknown_setting():
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    Path("siftkit.toml").write_text(page.split("```toml\n")[1].split("```")[0])
    assert set() < load_config().settings.keys() <= {each.name for each in all_settings()}
