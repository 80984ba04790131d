"""Today's limit is read with Codex's precedence, and the real Codex obeys the advised one."""

import os
import runpy
from pathlib import Path

import pytest

from siftkit.agents.codex.agent import Codex
from siftkit.errors import InputError
from tests.agents.codex.rollouts import RECORDED, SAMPLE, total
from tests.cli import document, run
from tests.shared import ROOT, SHARED, needs_shared

LIMIT = "model_auto_compact_token_limit"
REAL_CODEX = ROOT / "tests/agents/real/node_modules/.bin/codex"
CODEX = Codex()


def write(path, text):
    path = Path(path).expanduser().absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return str(path)


def limit():
    return CODEX.policy(CODEX.setup(os.environ))["compact_at"]


def edit(size):
    return CODEX.settings_for(size, CODEX.setup(os.environ))


@pytest.mark.parametrize(
    ("text", "found"),
    [("", None), (f"{LIMIT} = 90_000", 90_000), (f"[tui]\n{LIMIT} = 9", None), (f"{LIMIT} = 0", 1)],
)
def test_the_limit_counts_only_above_every_table(text, found):
    write("~/.codex/config.toml", text)
    assert limit() == found


@pytest.mark.parametrize(("trust", "found"), [("trusted", 70_000), ("untrusted", 90_000)])
def test_a_projects_file_decides_if_the_project_is_trusted(trust, found, monkeypatch):
    table = f"[projects.'{Path.cwd()}']\ntrust_level = '{trust}'"
    user = write("~/.codex/config.toml", f"{LIMIT} = 90000\n{table}")
    project = write(".codex/config.toml", f"{LIMIT} = 70000")
    Path(".git").mkdir()
    Path("src").mkdir()
    monkeypatch.chdir("src")
    assert limit() == found
    assert edit(50_000).file == (project if trust == "trusted" else user)


def test_another_trusted_project_that_sets_the_limit_is_found():
    shop, yard = (Path(name).absolute() for name in ("shop", "yard"))
    write("~/.codex/config.toml", f"[projects.'{shop}']\ntrust_level = 'trusted'")
    own, _ = (write(each / ".codex/config.toml", f"{LIMIT} = 200000") for each in (shop, yard))
    setup = CODEX.setup(os.environ)
    assert [setup.overriding_file(edit(90_000), each) for each in (shop, yard)] == [own, ""]


def test_profiles_that_would_override_the_limit_are_listed():
    profile = write("~/.codex/deep.config.toml", f"{LIMIT} = 200000")
    write("~/.codex/plain.config.toml", "model = 'gpt-5.5'")
    assert edit(90_000).overridden_by == profile
    assert limit() is None


def test_the_edit_never_makes_codex_compact_later():
    assert edit(120_000).keys == {LIMIT: 120_000}
    write("~/.codex/config.toml", f"{LIMIT} = 90000")
    assert (edit(120_000).keys, edit(80_000).keys) == ({}, {LIMIT: 80_000})


def test_the_edit_makes_the_limit_count_the_whole_context():
    write("~/.codex/config.toml", f"{LIMIT}_scope = 'body_after_prefix'")
    assert edit(80_000).keys == {LIMIT: 80_000, f"{LIMIT}_scope": "total"}


@pytest.mark.parametrize(
    ("text", "said"), [(f"{LIMIT} = 'sk-1'", "whole number"), ("a = 1\nkey = sk-1", "at line 2")]
)
def test_broken_settings_are_named_without_being_quoted(text, said):
    write("~/.codex/config.toml", text)
    with pytest.raises(InputError, match=said) as error:
        limit()
    assert "sk-1" not in str(error.value)


def test_a_replay_follows_todays_limit_however_low():
    write("~/.codex/config.toml", f"{LIMIT} = 0")
    requests = total("stats", SAMPLE)["requests"] - 1  # one is the recorded summary's
    assert total("replay", SAMPLE, "--policy", "auto")["compactions"] == requests - 1


@pytest.mark.parametrize("name", ["config.toml", "auth.json", "deep.config.toml", "sessions/a.md"])
def test_no_output_replaces_a_file_of_codexs(name):
    path = write(f"~/.codex/{name}", "")
    assert run("stats", SAMPLE, "-o", path).status == 2
    assert Path(path).read_text() == ""


def test_a_worktree_in_its_folder_is_the_users_own():
    assert not CODEX.owns(write("~/.codex/worktrees/shop/report.md", ""), os.environ)


@needs_shared
@pytest.mark.one_python
@pytest.mark.skipif(
    not REAL_CODEX.exists() and not os.environ.get("CI"),
    reason="needs `npm install` in tests/agents/real",
)
@pytest.mark.parametrize("before", [{}, {f"{LIMIT}_scope": "body_after_prefix"}])
def test_the_real_codex_compacts_near_the_advised_size_and_finishes(before):
    def as_toml(keys):
        return "".join(f"{key} = {value!r}\n" for key, value in keys.items()) + "[tui]\n"

    write("~/.codex/config.toml", as_toml(before))
    Path("~/.codex/sessions").expanduser().symlink_to(RECORDED / "public")
    size = document("tune", "--agent", "codex", "--write")["compact_at"]
    config = Path("~/.codex/config.toml").expanduser().read_text()
    one_long_run = runpy.run_path(SHARED / "tools/real_codex.py")["one_long_run"]
    per_call = 8300
    compacted_at, finished = one_long_run(REAL_CODEX, config, size // per_call)
    assert finished
    assert compacted_at == [pytest.approx(size + per_call / 2, abs=per_call * 0.75)]


@needs_shared
def test_a_limit_that_summarises_all_the_time_is_not_endorsed():
    write("~/.codex/config.toml", f"{LIMIT} = 20000")
    Path("~/.codex/sessions").expanduser().symlink_to(RECORDED / "public")
    verdict = document("tune", "--agent", "codex")["verdict"]
    assert "A larger size would make fewer" in verdict and "keep your" not in verdict
