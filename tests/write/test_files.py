"""Writing changes only the advised keys, and undoing gives back the file as it was."""

import json
import os
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from siftkit.advice.writing import edits, files
from siftkit.advice.writing.record import read_record, record_file
from siftkit.agents.agent import SettingsEdit
from siftkit.agents.pi.folders import merged_settings
from siftkit.errors import InputError

KEYS = {
    "compaction": {"modelOverrides": {"a/b": {"reserveTokens": 7}, "c/d": {"reserveTokens": 8}}}
}
LIMIT = {"limit": 130_000}


def write(text, keys=KEYS, name="settings.json"):
    if text is not None:
        Path(name).write_bytes(text.encode())
    edits.write(SettingsEdit(name, keys))
    return Path(name).read_bytes().decode()


def undo():
    return edits.undo(lambda _: True)


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        '{"apiKey":"sk-1","size":1.50e3,"name":"caf\\u00e9"}',
        '\ufeff{\r\n\t"theme": "é",\r\n\t"compaction": {}\r\n}\r\n',
        '{\n    "compaction": {\n        "modelOverrides": {"a/b": {"reserveTokens": 1}}\n    }\n}',
        '{"compaction": null, "after": [1, {"compaction": 2}]}',
        '{"compaction": {"enabled": 1}, "compaction": {"enabled": true}}\n',
    ],
)
def test_json_is_merged_and_comes_back_to_the_byte(text):
    before = json.loads(text.removeprefix("\ufeff"))
    assert json.loads(write(text).removeprefix("\ufeff")) == merged_settings(before, KEYS)
    undo()
    assert Path("settings.json").read_bytes().decode() == text
    assert read_record() == []


def test_new_keys_are_laid_out_like_the_rest():
    written = write('{\r\n\t"a": 1\r\n}', {"b": {"c": 2}})
    assert written == '{\r\n\t"a": 1,\r\n\t"b": {\r\n\t\t"c": 2\r\n\t}\r\n}'


_NAMES = st.sampled_from(["a", "b", 'c"}', "é"])
_OBJECTS = st.recursive(
    st.dictionaries(_NAMES, st.nothing(), max_size=0),
    lambda inner: st.dictionaries(_NAMES, inner, max_size=3),
    max_leaves=6,
)


def _with_numbers(shape, number):
    return {name: _with_numbers(inner, number) for name, inner in shape.items()} | {"n": number}


@settings(max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(_OBJECTS, _OBJECTS, st.sampled_from([None, 1, 4]))
def test_any_keys_are_merged_into_any_object_and_taken_out_again(old, new, indent):
    keys, text = _with_numbers(new, 2), json.dumps(old | {"n": 1}, indent=indent)
    assert json.loads(write(text, keys)) == merged_settings(json.loads(text), keys)
    undo()
    assert Path("settings.json").read_text() == text


@pytest.mark.parametrize(
    "text",
    [
        '# Mine\nmodel = "x"  # why\n\n[tui]\nlimit = 5\n',
        "[features]\r\nplugins = false\r\n",
        "limit = 200000  # too late\n[tui]\n",
        "",
        "[[skill]]\na = 1\n[tui]\n[[skill]]\na = 2\n",
        'grid = [\n  [1],\n]\nnote = """\n[x]\n"""\nlimit = 5\n[[a]]\n[b]\n[[a]]\n',
    ],
)
def test_toml_keeps_its_comments_and_gets_the_key_above_every_table(text):
    written = write(text, LIMIT, "config.toml")
    assert tomllib.loads(written) == tomllib.loads(text) | LIMIT
    assert written.count("#") == text.count("#")
    undo()
    assert Path("config.toml").read_bytes().decode() == text


def test_an_editors_directive_stays_above_the_new_key():
    top, rest = "# Mine\n#:schema ./schema.json\n", "# The model\nmodel = 'x'\n"
    assert write(top + rest, LIMIT, "config.toml") == f"{top}limit = 130000\n{rest}"


def test_several_files_are_all_changed_or_none():
    Path("good.json").write_text('{"a": 1}')
    Path("broken.json").write_text("{")
    with pytest.raises(InputError, match=r"broken\.json"):
        edits.write_all(SettingsEdit(name, KEYS) for name in ("good.json", "broken.json"))
    assert (Path("good.json").read_text(), read_record()) == ('{"a": 1}', [])


def test_a_file_that_was_made_is_removed_again():
    assert json.loads(write(None)) == KEYS
    undo()
    assert not Path("settings.json").exists()


def test_links_and_permissions_stay():
    Path("dotfiles").mkdir()
    (real := Path("dotfiles/pi.json")).write_text("{}")
    real.chmod(0o664)
    Path("middle.json").symlink_to(real)
    Path("settings.json").symlink_to("middle.json")
    write(None)
    assert Path("settings.json").is_symlink() and Path("middle.json").is_symlink()
    assert (json.loads(real.read_text()), real.stat().st_mode & 0o777) == (KEYS, 0o664)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("settings.json", b'{"key": "sk-1",}'),
        ("settings.json", b'["sk-1"]'),
        ("settings.json", b'{"key": "sk-1\xff"}'),
        ("settings.json", b'{"compaction": "sk-1"}'),
        ("config.toml", b"key = sk-1"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_left_alone(name, data):
    Path(name).write_bytes(data)
    with pytest.raises(InputError, match="left alone") as refusal:
        write(None, name=name)
    assert "sk-1" not in str(refusal.value)
    assert (Path(name).read_bytes(), read_record()) == (data, [])


def test_a_read_only_file_is_left_alone():
    Path("settings.json").write_text("{}")
    Path("settings.json").chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        write(None)


def test_pis_lock_is_respected_until_it_is_stale(monkeypatch):
    monkeypatch.setattr(files, "_WAIT_SECONDS", 0.05)
    Path("settings.json.lock").mkdir()
    with pytest.raises(InputError, match="locked"):
        write("{}")
    assert Path("settings.json").read_text() == "{}"
    os.utime("settings.json.lock", (0, time.time() - 11))
    assert json.loads(write("{}")) == KEYS
    assert not Path("settings.json.lock").exists()


def test_the_record_holds_only_the_changed_keys():
    write('{"apiKey": "sk-1", "limit": 5}', LIMIT)
    (stored,) = json.loads(Path(record_file()).read_text())["writes"]
    assert stored.keys() == {"time", "file", "keys"}
    assert stored["keys"] == [{"key": ["limit"], "new": 130_000, "old": 5}]
    assert Path(record_file()).is_relative_to(Path.home() / ".local/state")


def test_a_second_write_keeps_the_first_ones_record():
    write('{"limit": 5}', LIMIT)
    write(None, {"limit": 100_000, "other": 1})
    undo()
    assert Path("settings.json").read_text() == '{"limit": 5}'


def test_a_key_that_the_user_has_changed_is_left_alone():
    Path("settings.json").write_text(write("{}").replace("7", "9"))
    (undone,) = undo()
    assert [each.key[2] for each in undone.left_alone] == ["a/b"]
    overrides = json.loads(Path("settings.json").read_text())["compaction"]["modelOverrides"]
    assert overrides == {"a/b": {"reserveTokens": 9}}


def test_version_1_of_the_record_opens():
    stored = Path(__file__).with_name("record-version-1.json").read_text()
    Path(record_file()).parent.mkdir(parents=True)
    Path(record_file()).write_text(stored.replace("FOLDER", os.getcwd()))
    overrides = {"anthropic/claude-opus-4-5": {"reserveTokens": 70_000}}
    now = {"compaction": {"enabled": True, "modelOverrides": overrides}}
    Path("settings.json").write_text(json.dumps(now))
    undo()
    assert Path("settings.json").read_text() == '{"compaction": {"enabled": false}}'


@pytest.mark.parametrize(
    ("text", "said"), [('{"siftkit_changes": 2}', "newer siftkit"), ("{", "damaged")]
)
def test_nothing_is_written_over_a_record_that_cannot_be_read(text, said):
    Path(record_file()).parent.mkdir(parents=True)
    Path(record_file()).write_text(text)
    with pytest.raises(InputError, match=said):
        write("{}")
    assert (Path(record_file()).read_text(), Path("settings.json").read_text()) == (text, "{}")


_KILLED = """
import os, signal, sys
from siftkit.advice.writing import edits
from siftkit.agents.agent import SettingsEdit
left, rename = int(sys.argv[1]), os.replace
def pass_a_moment():
    global left
    if (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)
os.replace = lambda *paths: (pass_a_moment(), rename(*paths), pass_a_moment())
edits.write(SettingsEdit("settings.json", {"limit": 2}))
"""


@pytest.mark.parametrize("moment", range(4))
def test_a_kill_before_or_after_either_file_is_replaced_loses_nothing(moment, monkeypatch):
    Path("settings.json").write_text(before := '{"apiKey": "sk-1", "limit": 1}')
    assert (
        subprocess.run([sys.executable, "-c", _KILLED, str(moment)]).returncode == -signal.SIGKILL
    )
    assert Path("settings.json").read_text() == before.replace("1}", "2}" if moment == 3 else "1}")
    monkeypatch.setattr(files, "_STALE_LOCK_SECONDS", 0)
    undo()
    assert Path("settings.json").read_text() == before
