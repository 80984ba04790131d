"""Claude Code's settings, and the sizes at which it compacts under them."""

import json
import os
from pathlib import Path

import pytest

from siftkit.agents.claude_code.agent import ClaudeCode
from siftkit.agents.claude_code.policy import ClaudeCodeWindow
from siftkit.errors import InputError
from tests.agents.claude_code.claude_lines import MODEL, Lines
from tests.cli import document

AGENT = ClaudeCode()
WINDOW, VARIABLE = "autoCompactWindow", "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
USER, PROJECT = "~/.claude/settings.json", ".claude/settings.json"
LOCAL = ".claude/settings.local.json"


def save(name, settings):
    path = Path(name).expanduser().absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings))
    return str(path)


def for_model(value):
    return {"modelSettings": {MODEL: {WINDOW: value}}}


def first_compaction(model=MODEL, peak=420):
    """Give the size in thousands at which a context that grows by a thousand first compacts."""
    lines = Lines()
    for thousands in range(2, peak):
        lines.user("word " * 10).reply(1000 * thousands, output=980, model=model)
    rows = document("replay", stdin=lines.data)["rows"]
    sizes = (row["context_tokens"] for row in rows if row["decision"] == "compact")
    return next(sizes, 0) // 1000


@pytest.mark.parametrize(
    ("files", "size"),
    [
        ({}, 367),
        ({USER: {WINDOW: 150_000}}, 117),
        ({USER: {WINDOW: "150000"}, PROJECT: {WINDOW: 99_999}, LOCAL: {WINDOW: 150_000.5}}, 367),
        ({USER: {WINDOW: 150_000} | for_model("auto")}, 367),
        ({USER: for_model(150_000), PROJECT: {WINDOW: 200_000}}, 167),
        ({PROJECT: {WINDOW: 200_000}, LOCAL: for_model(250_000)}, 217),
        ({USER: {"env": {VARIABLE: "150k"}}, LOCAL: {WINDOW: 300_000}}, 117),
        ({USER: {"env": {VARIABLE: "5"}}}, 67),
        ({USER: {WINDOW: 150_000, "env": {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "8000"}}}, 129),
        ({USER: {WINDOW: 220_000, "env": {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "50"}}}, 100),
        ({USER: {"autoCompactEnabled": False}}, 0),
    ],
)
def test_todays_size_follows_the_precedence(files, size):
    for name, settings in files.items():
        save(name, settings)
    assert first_compaction() == size


def test_older_models_have_smaller_windows():
    assert first_compaction("claude-opus-4-6", peak=190) == 167
    assert first_compaction("claude-opus-4-6") == 0  # it ran with the large window
    save(USER, {WINDOW: 500_000})
    assert first_compaction("claude-haiku-4-5", peak=190) == 167


def edit_for(size, **variables):
    return AGENT.settings_for(size, AGENT.setup(os.environ | variables))


def test_the_edit_goes_to_the_file_that_decides():
    assert edit_for(120_000).keys == {WINDOW: 153_000}
    file = save(PROJECT, for_model(300_000))
    edit = edit_for(120_000)
    assert (edit.file, edit.keys) == (file, {WINDOW: 153_000} | for_model(153_000))
    file = save(USER, {"env": {VARIABLE: "300000"}})
    edit = edit_for(120_000)
    assert (edit.file, edit.keys) == (file, {"env": {VARIABLE: "153000"}})


def test_the_edit_never_compacts_later_than_now():
    assert edit_for(600_000).keys == {WINDOW: 400_000}
    save(USER, for_model(110_000))
    assert edit_for(200_000).keys == {WINDOW: 233_000} | for_model(110_000)
    save(USER, {WINDOW: 150_000})
    assert edit_for(200_000).keys == {}


def test_what_would_override_the_edit_is_named(tmp_path):
    assert edit_for(120_000, **{VARIABLE: "300000"}).overridden_by == VARIABLE
    setup, file = AGENT.setup(os.environ), save(f"other/{LOCAL}", {WINDOW: 300_000})
    assert setup.overriding_file(edit_for(120_000), tmp_path / "other") == file
    assert setup.overriding_file(edit_for(120_000), tmp_path) == ""


def test_broken_settings_are_named_but_not_quoted():
    Path(save(USER, {})).write_text('{"apiKey": "secret",}')
    with pytest.raises(InputError, match=r"settings\.json: not valid JSON at line 1$"):
        AGENT.setup(os.environ)


def test_three_quick_refills_in_a_row_abort_a_run():
    assert ClaudeCodeWindow.aborts_run([9, 3, 1, 2])
    assert not ClaudeCodeWindow.aborts_run([3, 3, 4, 3, 3])


def test_its_own_files_are_known_through_links(tmp_path):
    target = save("dotfiles/claude.json", {})
    link = Path(USER).expanduser()
    link.parent.mkdir()
    link.symlink_to(target)
    for path in (target, link, LOCAL, link.parent / "projects/p/new.jsonl"):
        assert AGENT.owns(str(path), os.environ)
    assert not AGENT.owns(str(tmp_path / "report.html"), os.environ)
