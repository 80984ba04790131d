"""--last, --session, and how a session is named."""

import gzip
import os
import subprocess
from pathlib import Path

import pytest

from siftkit.sift.stash import stash_key
from tests.build import source_code
from tests.cli import COMMAND, document, pipe, rows, run, spawn
from tests.daily.histories import DAY, in_pi_folder, worked
from tests.input.examples import as_html, as_lines, objects, saved
from tests.shared import SHARED, needs_shared

IDS = ["019a0000-aaaa-11111111", "019a0000-bbbb-22222222", "019b0000-cccc-33333333"]
BY_SESSION = ("savings", "--by-session")


@pytest.fixture
def history():
    return [
        in_pi_folder(worked(IDS[0], cwd="/work/Shop", name="hush the login form")),
        in_pi_folder(worked(IDS[1], day=2, cwd="/work/blog", turns=2)),
        in_pi_folder(worked(IDS[2], day=1, cwd="/work/Shop")),
    ]


def ids(*options):
    return [row["id"] for row in rows(*BY_SESSION, *options)]


def test_last_goes_by_the_last_entry_and_not_by_the_file(history):
    assert ids("--last") == [IDS[1]]
    assert ids("--last", "--project", "shop") == [IDS[2]]
    resumed = worked(IDS[0])
    resumed.now += 9 * DAY
    resumed.turn()
    os.utime(in_pi_folder(resumed), (1, 1))
    assert ids("--last") == [IDS[0]]


@pytest.mark.parametrize("given", ["22222222", "019A0000-B", IDS[1]])
def test_an_id_by_its_start_or_end(history, given):
    assert ids("--session", given) == [IDS[1]]


def test_an_id_that_fits_several_or_none(history):
    several, none = (run("stats", "--session", given) for given in ("019a", "ffff"))
    assert (several.status, none.status) == (2, 2)
    assert f"fits 2 sessions; give more of the id: {IDS[0]}, {IDS[1]}" in several.err
    assert "within --session ffff" in none.err
    in_pi_folder(worked("019a"))
    assert ids("--session", "019a") == ["019a"]


@pytest.mark.parametrize(
    "command",
    ["stats", "savings", "replay", "sections", "compare", "diff", "check --max-cost 0.0001"],
)
def test_every_report_gives_what_it_gives_for_the_file(history, command):
    named = run(*command.split(), history[1], "--format", "jsonl")
    assert named.out
    for option in (["--last"], ["--session", "22222222"]):
        assert run(*command.split(), *option, "--format", "jsonl").out == named.out


def test_so_do_stages_and_retrieve(history):
    assert run("sift", "--last").out == run("sift", history[1]).out
    original = source_code(6, 1)
    assert run("retrieve", stash_key(original), "--last").out == original
    assert run("retrieve", stash_key(original), "--session", "1111").status == 2


def test_standard_input_is_left_alone(history):
    result = spawn(*BY_SESSION, "--last", "--format", "jsonl", stdin=worked("piped").data())
    assert [row["id"] for row in result.rows] == [IDS[1]]


def test_an_empty_pipe_says_how_to_read_pis_folder():
    result = spawn("stats", stdin=b"")
    assert result.status == 2
    assert "standard input is empty; for your own sessions, give --last" in result.err


def test_so_does_a_silent_one():
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "stats"], **streams) as process:
        assert b"waiting on standard input; for your own sessions" in process.stderr.readline()
        assert b"1 session cost" in process.communicate(worked("late").data())[0]


def test_a_fork_alone_is_billed_as_in_the_whole():
    parent = worked("parent")
    in_pi_folder(parent)
    parent.header |= {"id": "fork", "parentSession": "x", "timestamp": "2026-12-01T00:00:00.000Z"}
    parent.turn()
    in_pi_folder(parent)
    whole = {row["id"]: row["bill"] for row in rows(*BY_SESSION)}
    assert rows(*BY_SESSION, "--session", "fork")[0]["bill"] == whole["fork"]


@needs_shared
def test_the_last_session_is_no_subagent_and_keeps_its_subagents_spend():
    report = document("stats", "--last", SHARED / "cases/subagent-twice")
    assert len(report["rows"]) == 1
    assert report["total"]["cost"] == pytest.approx(0.034057, abs=1e-6)


def test_a_table_names_a_session_by_what_session_accepts(history):
    lines = run(*BY_SESSION, "--timezone", "UTC").out.splitlines()
    (line,) = (each for each in lines if "11111111" in each)
    assert line.split()[:3] == ["2026-09-21", "Shop:", "hush"]
    assert ids("--session", "11111111") == [IDS[0]]


CARRIERS = {
    "lines": lambda session: session.data(),
    "gzip": lambda session: gzip.compress(session.data()),
    "indented": lambda session: as_lines(objects(session), indent=1),
    "export": lambda session: as_html(objects(session)),
    "second": lambda session: worked("other", day=-1, name="Other").data() + session.data(),
    "staged": lambda session: pipe(session.write("plain"), ["slim"]),
}


@pytest.mark.parametrize("carrier", CARRIERS)
def test_names_survive_the_cache_without_being_in_it(carrier):
    session = worked("hush-12345678", cwd="/hush", name="hush before")
    session.add("session_info", name="hush\nafter")
    data = CARRIERS[carrier](session)
    expected = {
        "id": "hush-12345678",
        "short_id": "12345678",
        "project": "/hush",
        "session_name": "hush after",
        "started": "2026-09-21T14:13:20Z",
    }
    path = saved(data)
    for found in (rows(*BY_SESSION, path), rows(*BY_SESSION, path), rows(*BY_SESSION, stdin=data)):
        assert found[-1].items() >= expected.items()
    records = list(Path(os.environ["SIFTKIT_CACHE_DIR"]).iterdir())
    assert records
    assert not [each for each in records if b"hush" in each.read_bytes()]


@pytest.mark.parametrize("given", ["shop/", "SHOP", "/work/shop/", "/WORK/Shop"])
def test_a_project_in_any_case_and_with_a_slash(history, given):
    assert ids("--project", given) == [IDS[0], IDS[2]]


def test_a_model_in_any_case():
    in_pi_folder(worked("a", model="Qwen3-Coder"))
    in_pi_folder(worked("b", day=1))
    assert ids("--model", "qWEN3") == ["a"]
