"""By default a report fits a screen, and standard error says only what changes the answer."""

import re

import pytest

from siftkit.cli.main import COMMANDS, siftkit
from siftkit.notes import Note, Rank, digest
from tests.build import START, Builder, prose, source_code
from tests.cli import document, rows, run
from tests.daily.histories import DAY, in_pi_folder, worked
from tests.input.examples import saved
from tests.shared import SAMPLES

TOOLS = [f"mcp__company_server_{number}__look_up_the_records" for number in range(50)]


def busy(number):
    session = Builder(
        f"019a4c7e-52d1-7b36-9f08-{number:012x}",
        start=START + number * 9 * DAY,
        cwd=f"/home/someone/work/clients/a-project-with-a-long-name-{number % 40}",
        model=f"a-model-with-a-long-name-{number % 30}-20261001",
    )
    tools = [TOOLS[(number + step) % 50] for step in range(3)]
    session.system({"docs": prose(300), f"section_{number % 30}": prose(100)}, tools)
    for tool in tools:
        session.user()
        session.tool(tool, {"path": "a.py"}, source_code(3 + number % 5, number))
        session.now += 600
        session.reply(read=0)
    kept = session.turn(tokens=30_000 if number % 10 == 0 else 100)
    session.compaction(kept)
    session.add("session_info", name=f"Find out why the nightly import number {number} is slow")
    session.reply(calls=[("bash", {})])  # with no result
    return session.data() + b"junk\n" * (number % 3)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    for number in range(100):
        saved(busy(number), folder / f"2026-09-21T14-13-20-000Z_019a4c7e-52d1-{number:012x}.jsonl")
    saved(b"notes", folder / "notes.txt")
    return folder


def views():
    """Of every command that prints a table, so that a new view is tested too."""
    needs = {"check": ["--max-cost", "0.001"], "try": ["--command", "head -n 5"]}
    for name in COMMANDS:
        options = siftkit.get_command(None, name).params
        if name != "diff" and any(each.name == "form" for each in options):
            yield [name, *needs.get(name, [])]
            yield from ([name, each.opts[0]] for each in options if each.name.startswith("view_"))


@pytest.mark.parametrize("command", list(views()), ids=" ".join)
def test_a_report_on_100_sessions_and_50_tools_fits_80_by_50(history, command):
    result = run(*command, history)
    lines = (result.out + result.err).splitlines()
    assert result.out
    assert len(result.err.splitlines()) <= 5, result.err
    assert len(lines) <= 50, result.out
    assert [line for line in lines if len(line) > 80] == []
    assert set(re.findall(r"mcp__\w+", result.out)) <= set(TOOLS)


def test_the_top_rows_and_the_rest_add_up(history):
    def bills(*options):
        lines = run("savings", "--by-project", history, *options).out.splitlines()
        rows = lines[3 : lines.index("") - 2]
        return rows, [float(re.search(r"\$([\d.]+)", each)[1]) for each in rows]

    shown, amounts = bills("--top", "3")
    assert (len(shown), shown[-1].split()[:2]) == (4, ["37", "more"])
    assert sum(amounts) == pytest.approx(document("stats", history)["total"]["cost"], abs=0.02)
    assert len(bills("--all")[0]) == len(rows("savings", "--by-project", history, "--top", 3)) == 40


def test_days_keep_the_latest(history):
    days = [row["name"] for row in rows("savings", "--by-day", history)]
    lines = run("savings", "--by-day", history, "--top", "2").out.splitlines()[3:6]
    assert [line.split()[0] for line in lines] == [str(len(days) - 2), *days[-2:]]


def test_warnings_are_counted_by_kind_and_json_keeps_them(history):
    usual, verbose = run("savings", history), run("savings", history, "-v")
    assert "warning: 99 damaged lines" in usual.err
    assert "has no result" not in usual.err
    assert verbose.err.count("a tool call has no result") == 100
    assert len(document("savings", history, "-q")["notes"]) == len(verbose.err.splitlines())
    assert usual.out == verbose.out


def test_quiet_leaves_only_errors(history):
    assert run("savings", history, "-q", "--format", "csv").err == ""
    assert run("savings", history, "-q", "--strict").err.startswith("error: ")


def test_the_weightiest_notes_get_the_lines():
    notes = [("note", f"remark {number}") for number in range(6)]
    notes += [("warning", Note("lost", "{n} file{s} lost", Rank.MISSING, 2))] * 2
    assert digest(notes, 80, 3) == [
        "warning: 4 files lost",
        "note: remark 0",
        "note: 5 more; -v shows everything",
    ]


def test_replay_is_by_turn_for_one_session_and_by_session_for_several():
    in_pi_folder(worked("first-11111111", turns=60))
    assert run("replay").out.count("skip") == 60
    in_pi_folder(worked("second-22222222", day=1))
    table = run("replay").out
    assert (table.count("skip"), table.count("11111111"), table.count("22222222")) == (0, 1, 1)
    assert len(rows("replay")) == 61


def test_diff_shows_the_needed_lines_with_context():
    session, code = Builder(), source_code(30)
    needed = code.split("\n")[300]
    session.user()
    session.tool("read", {"path": "a.py"}, code)
    session.tool("edit", {"path": "a.py", "oldText": needed, "newText": "pass"}, "Done.")
    session.reply()
    lines = run("diff", session.write()).out.splitlines()
    at = lines.index(f"! {needed}")
    assert lines[at - 3] == "@ line 299"
    assert len(lines) < 15
    whole = rows("diff", "session.jsonl")[0]["diff"]
    assert len(whole.splitlines()) > 300
    assert whole in run("diff", "session.jsonl", "--all").out


def test_a_loss_is_said_in_words():
    session = Builder()
    session.turn(3, 100)
    verdict = document("savings", "--no-slim", session.write())["verdict"]
    assert "added $" in verdict
    assert "-$" not in verdict


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("savings --sift-exclude Read", "no tool Read; did you mean read?"),
        ("mask --mask-exempt raed", "no tool raed; did you mean read?"),
        ("savings --section doc", "no section doc; did you mean docs?"),
        ("savings --sift-exclude zzz", "no tool zzz\n"),
    ],
)
def test_a_name_that_matches_nothing(command, said):
    path = worked("a").write()
    for _ in range(2):  # the second time from the cache
        assert said in run(*command.split(), path).err


def test_no_warning_for_a_name_that_one_session_has_or_a_standing_setting(monkeypatch):
    plain = Builder("plain", start=START + DAY)
    plain.turn()
    paths = worked("a").write("a"), plain.write("b")
    assert "warning" not in run("savings", *paths, "--sift-exclude", "read,bash").err
    monkeypatch.setenv("SIFT_EXCLUDED_TOOLS", "web_search")
    assert "warning" not in run("savings", *paths).err


@pytest.mark.parametrize("command", ["tune", "savings", "replay", "compare", "sections"])
def test_what_is_always_assumed_waits_for_verbose(command):
    path = SAMPLES / "debugging.jsonl"
    assert "Assumed" not in run(command, path).err
    assert "Assumed: the model behaves as it did" in run(command, path, "-v").err
