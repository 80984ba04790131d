"""Where the page goes, and what stays off it."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from siftkit.reports.page.privacy import without_folders
from tests.build import PRICE, Builder
from tests.cli import document, pipe, run
from tests.report.pages import headline, html_of, part, session, steps, table_rows
from tests.shared import SHARED, needs_shared
from tests.tune.histories import configure, history


@pytest.fixture
def private_folder():
    """Everything private holds "secret". It earns warnings, and notes that name its file."""
    folder = Path("--home-secret-client--")
    folder.mkdir()
    built = session(cwd="/home/secret/client", model="/home/secret/models/local.gguf", turns=30)
    built.system({"project_context": "secret instructions"})
    first = built.user("a secret prompt")
    built.tool("bash", {"command": "cat /home/secret/key"}, "secret output")
    built.reply("a secret reply")
    built.compaction(first, details={"readFiles": ["/home/secret/key"]})
    built.entries[-1]["summary"] = "a secret summary"
    built.add("session_info", name="a secret title")
    built.turn()
    built.head += 9000  # unexplained, so that a note names the file
    built.turn()
    (folder / "secret-plan.jsonl").write_bytes(built.data() + b'{"secret damage\n')
    return folder.resolve()


def test_nothing_private_is_on_the_page(private_folder):
    options = ["--window", "30000", "--policy", "none", "--project", "/home/secret", "-v"]
    options += ["--price", f"/home/secret/models/local.gguf:{PRICE}", "--timezone", "UTC"]
    result = run("report", private_folder, *options)
    assert "secret" in result.err
    assumptions = part(result.out, "assumptions")
    assert "2026-09-21 session has uncertain sizes" in assumptions
    assert "overflowed the window: 2026-09-21 session:" in part(result.out, "sources")
    assert "local.gguf" in result.out
    assert "secret" not in result.out
    assert private_folder.parent.name not in result.out


def test_nor_from_a_staged_stream(private_folder):
    data = pipe(private_folder, ["sift"])
    assert b"secret-client" in data
    assert "secret" not in html_of(stdin=data)


def test_nor_the_command_of_another_tool_in_the_pipe():
    command = shlex.join([sys.executable, "-c", "print('short') # a secret"])
    html = html_of(stdin=pipe(session().write(), ["apply", "--command", command]))
    assert "What if: other tool 1" in part(html, "sources")
    assert "secret" not in html


def test_full_paths_are_shown_when_asked_for_but_still_no_text(private_folder):
    html = html_of(private_folder, "--full-paths")
    assert table_rows(part(html, "dearest"))[0][0] == str(private_folder / "secret-plan.jsonl")
    assert not re.search(r"secret \w|secret/key", html)


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("llama//home/o'lee, ann/models/q.gguf", "llama/…/q.gguf"),
        ("local/C:\\Users\\ann\\q.gguf", "local/…/q.gguf"),
        ("local/~/models/q.gguf", "local/…/q.gguf"),
        ("openrouter/anthropic/claude", "openrouter/anthropic/claude"),
    ],
)
def test_folders_inside_names(name, shown):
    assert without_folders(name) == shown


@pytest.mark.parametrize(
    ("own_id", "name"),
    [("019b0c1d-2e3f-7a4b-8c5d-0123e725f2f5", "e725f2f5"), ("buyout-deadbeef", "session")],
)
def test_a_session_is_named_by_its_date_and_only_by_an_id_that_pi_made(own_id, name):
    built = Builder(own_id)
    built.turn()
    html = html_of(built.write("buyout.jsonl"), "--timezone", "Pacific/Kiritimati")
    assert table_rows(part(html, "dearest"))[0][0] == f"2026-09-22 {name}"
    assert "buyout" not in html


def test_the_settings_lose_the_account_in_a_models_id_and_say_so():
    exact = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/sonnet"
    path = history(count=4, models=[exact])
    folder = Path(os.environ["PI_CODING_AGENT_DIR"])
    folder.mkdir(exist_ok=True)
    listed = {"anthropic": {"models": [{"id": exact, "contextWindow": 1_000_000}]}}
    (folder / "models.json").write_text(json.dumps({"providers": listed}))
    assert exact in json.dumps(document("tune", path)["pi_settings"])
    html = html_of(path)
    assert '"anthropic/sonnet"' in steps(html)[0][1][-1]
    assert "123456789012" not in html
    assert "is shortened here" in part(html, "advice")


def test_the_file_to_change_is_named_without_its_private_folders(tmp_path, monkeypatch):
    home = tmp_path / "secret-user"
    (project := home / "secret-client").mkdir(parents=True)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.delenv("PI_CODING_AGENT_DIR")
    monkeypatch.chdir(project)
    path = history(count=4)
    assert "Merge this into ~/.pi/agent/settings.json:" in steps(html_of(path))[0][1]

    own = {"modelOverrides": {"anthropic/claude-sonnet-4-6": {"reserveTokens": 20_000}}}
    configure({"compaction": own}, project / ".pi")
    assert "secret-client" in document("tune", path)["settings_file"]
    html = html_of(path)
    assert "Merge this into the project's .pi/settings.json:" in steps(html)[0][1]
    assert "secret" not in html


@needs_shared
@pytest.mark.parametrize("folder", ["../secret client", "git:example.com/secret"])
def test_an_extension_to_remove_is_named_without_its_folder(folder):
    configure({"packages": [f"{folder}/pi-better-compact"]})
    html = html_of(SHARED / "sessions/real")
    title, lines = steps(html)[0]
    assert title == "First, remove DP compaction"
    assert "of your prompts without summarising" in lines[0]
    assert "pi remove …/pi-better-compact" in lines
    assert "is shortened here" in part(html, "advice")
    assert "secret" not in html


def test_a_terminal_is_told_to_give_a_file(monkeypatch):
    monkeypatch.setattr("siftkit.cli.report.is_terminal", lambda stream: True)
    path = session().write()
    result = run("report", path)
    assert (result.status, result.out) == (2, "")
    assert "give -o report.html" in result.err
    assert run("report", path, "-o", "report.html").status == 0


def test_an_unreadable_input_is_counted_on_the_page_and_fails_the_command():
    Path("secret.jsonl").write_text("not a session\n")
    result = run("report", session().write(), "secret.jsonl")
    assert result.status == 2
    assert "Left out: 1 file" in result.out
    assert "secret" not in result.out


def test_a_session_without_requests_still_gives_a_page():
    built = Builder()
    built.user()
    assert headline(html_of(built.write())) == "1 session cost $0.00."


def test_with_every_extension_off():
    html = html_of(session().write(), "--no-sift", "--no-slim", "--policy", "recorded")
    assert "No extension is switched on, so nothing changes." in part(html, "sources")
    assert "Simulated here: no change." in part(html, "dearest")
