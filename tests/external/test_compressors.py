"""`--python` and `--command`."""

import json
import shlex
import sys
from pathlib import Path

import pytest

import siftkit
from tests.build import Builder, prose
from tests.cli import document, rows, run, spawn
from tests.external.hosted import TOOLS, python, tried, working_session

HALVE = "def compress(result):\n    return result.text[: len(result.text) // 2]\n"
LOGGING = """
import json
def compress(result):
    with open("calls", "a") as log:
        print(json.dumps([result.text, result.tool, result.arguments, result.is_error]), file=log)
"""


def with_results(*texts):
    built = Builder()
    built.user()
    for text in texts:
        built.tool("bash", {"command": "make"}, text)
    built.reply()
    return built


def calls():
    return [json.loads(line) for line in Path("calls").read_text().splitlines()]


def test_the_saving_is_a_write_and_the_later_reads_of_what_was_cut():
    built = with_results(prose(1000), "ok", "fine")
    cut = python("def compress(result):\n    return '' if len(result.text) > 99 else None\n")
    row = tried(built.write(), "--python", cut)
    assert (row["verdict"], row["changed"], row["removed_chars"]) == ("priced", 1, 4000)
    assert row["cache_breaks"] == 0
    assert row["saved_cost"] == pytest.approx(1000 * (3.75 + 2 * 0.3) / 1e6, rel=0.02)
    assert row["saved_cost_after_retrievals"] == row["saved_cost"]


def test_what_was_cut_and_needed_is_read_again_and_shown():
    line = "threshold_for_retries = compute_backoff(attempt_count)"
    built = with_results(f"{prose(1000)}\n{line}\n")
    built.user()
    built.tool("edit", {"path": "a.py", "oldText": line, "newText": "pass"}, "ok")
    built.reply()
    path, halve = built.write(), python(HALVE)
    row = tried(path, "--python", halve)
    assert row["rereads"] == 1
    assert row["saved_cost_after_retrievals"] < 0 < row["saved_cost"]
    assert f"! {line}" in run("try", path, "--python", halve, "--riskiest", 1).out


def test_every_text_result_is_offered_with_its_call():
    built = Builder()
    built.user()
    built.tool("read", {"path": "a"}, "no such file", isError=True)
    built.tool("read", {"path": "b"}, "", content=[{"type": "image", "data": "AA=="}])
    built.tool("ls", {}, "é\ud800")
    built.reply()
    row = tried(built.write(), "--python", python(LOGGING))
    assert calls() == [["no such file", "read", {"path": "a"}, True], ["é\ud800", "ls", {}, False]]
    assert (row["verdict"], row["saved_cost"]) == ("unchanged", None)


def test_each_distinct_input_is_run_once_across_workers():
    for number in range(4):
        built = with_results("same", "same", f"own {number}")
        built.header["id"] = f"session-{number}"
        built.write(f"{number}.jsonl")
    command = 'tee -a seen; echo " $SIFTKIT_TOOL" >> seen'
    done = spawn("try", ".", "--python", python(LOGGING), "--command", command, "--jobs", 2)
    assert done.status == 0, done.err
    assert sorted(call[0] for call in calls()) == ["own 0", "own 1", "own 2", "own 3", "same"]
    seen = Path("seen").read_text()
    assert (seen.count("same"), seen.count("own"), seen.count(" bash\n")) == (1, 4, 5)


def test_python_failures_leave_the_result_alone_and_are_counted():
    code = """
import os, re
def compress(result):
    word = result.text.split()[0]
    if word == "raise": raise ValueError(result.text)
    if word == "exit": os._exit(3)
    if word == "hang": re.match("(a*)*b", "a" * 99)
    return b"bytes" if word == "bytes" else result.text * 2 if word == "grow" else "short"
"""
    built = with_results("raise SECRET", "exit", "hang", "bytes", "grow", prose(500))
    row = tried(built.write(), "--python", python(code), "--time-limit", 2)
    assert (row["verdict"], row["changed"], row["enlarged"]) == ("partly", 2, 1)
    assert (row["failed_exception"], row["failed_timeout"], row["failed_not_text"]) == (2, 1, 1)
    assert "raised an exception on 2 results (ValueError at mine.py:5)" in row["reasons"]
    assert "SECRET" not in str(row)


def test_command_failures_leave_the_result_alone_and_are_counted():
    cases = "fail) echo x; exit 3;; hang) sleep 99;; bin) printf '\\377';; *) echo"
    script = f"case $(cat) in {cases};; esac"
    built = with_results("fail", "hang", "bin", prose(500))
    row = tried(built.write(), "--command", script, "--time-limit", 2)
    assert (row["verdict"], row["changed"]) == ("partly", 1)
    assert (row["failed_status"], row["failed_timeout"], row["failed_not_text"]) == (1, 1, 1)


@pytest.mark.parametrize("command", ["try", "apply"])
@pytest.mark.parametrize(
    ("option", "tool", "message"),
    [
        ("--command", "exit 7", "failed on 9 results (status 7)"),
        ("--command", "yes", "gave too much text for 9 results"),
        ("--python", "def compress(r):\n raise OSError('boom')", "OSError at mine.py:2: boom"),
        ("--python", "def compress(:", "SyntaxError"),
        ("--python", "compress = 3", "not a function"),
        ("--python", "other = len", "has no attribute 'compress'"),
        ("--python", "class compress: pass", "neither a function nor a Stage"),
    ],
)
def test_a_broken_tool_is_an_error(command, option, tool, message):
    given = python(tool) if option == "--python" else tool
    done = run(command, working_session().write(), option, given)
    assert done.status == 2
    assert message in done.err
    assert run("savings", stdin=done.data).status == 2


def test_a_tool_that_only_hangs_is_given_up():
    done = run("try", working_session().write(), "--command", "sleep 99", "--time-limit", 0.1)
    assert done.status == 2
    assert "each of its first 5 results" in done.err


def test_prints_and_reads_of_a_compressor_do_not_touch_the_pipe():
    noisy = "import os, sys\nprint('loading')\n" + HALVE.replace(
        "    return", "    os.write(1, b'noise'); assert not sys.stdin.read()\n    return"
    )
    done = spawn("apply", "--python", python(noisy), stdin=working_session().data())
    assert "loading" in done.err
    assert document("savings", stdin=done.data)["total"]["compressed"] == 9


def test_python_a_module_a_command_and_a_function_give_the_same_dollars(monkeypatch):
    path, file = working_session().write(), TOOLS / "truncate.py"
    Path("package").mkdir()
    Path("package/cut.py").write_text(file.read_text())
    command = shlex.join([sys.executable, str(file)])
    found = rows(
        "try", path, "--python", file, "--python", "package.cut:compress", "--command", command
    )
    found += siftkit.try_tools(
        path, python=lambda r: f"{r.text[:4000]}\n[...]\n{r.text[-4000:]}"
    ).rows
    savings = [row["saved_cost"] for row in found if row["name"] != "sift"]
    assert len(savings) == 4
    assert len(set(savings)) == 1
    assert savings[0] > 0


def test_rows_are_ranked_by_the_cautious_end_with_sift_as_savings_gives_it():
    path = working_session().write()
    found = rows(
        "try", path, "--command", "cat", "--command", "head -c 99", "--python", python(HALVE)
    )
    assert [row["name"] for row in found] == ["sift", "head -c 99", "mine.py:compress", "cat"]
    cautious = [row["saved_cost_cautious"] for row in found[:3]]
    assert cautious == sorted(cautious, reverse=True)
    assert found[1]["saved_cost_after_retrievals"] > found[0]["saved_cost_after_retrievals"]
    (sift,) = rows("savings", path, "--no-slim", "--policy", "recorded")
    for field in ("saved_cost_after_retrievals", "saved_cost_cautious"):
        assert found[0][field] == sift[field]


def test_tools_add_up_to_the_whole():
    built = working_session()
    built.user()
    built.tool("read", {"path": "a"}, prose(700))
    built.reply()
    report = document("try", built.write(), "--python", python(HALVE), "--by-tool")
    assert [(row["name"], row["changed"]) for row in report["rows"]] == [("bash", 9), ("read", 1)]
    whole = report["total"]["saved_cost"]
    assert sum(row["saved_cost"] for row in report["rows"]) == pytest.approx(whole)


def test_unpriced_usage_is_not_a_saving_of_nothing():
    built = Builder(model="unheard-of")
    built.rates = dict.fromkeys(built.rates, 0)
    built.turn(3)
    row = tried(built.write(), "--python", python(HALVE))
    assert row["saved_cost"] is None
    assert row["saved_tokens"] > 0


def test_a_compressor_is_never_answered_from_the_cache(monkeypatch):
    path = working_session().write()
    code = "import os\ndef compress(r):\n    return r.text[: int(os.environ['KEEP'])]\n"
    tool, removed = python(code), []
    for keep in ("1000", "2000"):
        monkeypatch.setenv("KEEP", keep)
        removed.append(tried(path, "--python", tool)["removed_chars"])
    assert removed == [9 * 11_000, 9 * 10_000]


def test_a_time_out_is_not_cached():
    path = with_results("hang", "ok").write()
    code = "def compress(r):\n    print('ran')\n    while r.text == 'hang': pass\n"
    for _ in range(2):
        assert "ran" in spawn("try", path, "--python", python(code), "--time-limit", 1).err


def test_an_edited_helper_is_never_answered_from_the_cache():
    path = working_session().write()
    tool = python("from helper import KEEP\ndef compress(r):\n    return r.text[:KEEP]\n")
    removed = []
    for keep in (1000, 2000):
        Path("helper.py").write_text(f"KEEP = {keep}")
        removed.append(tried(path, "--python", tool)["removed_chars"])
    assert removed == [9 * 11_000, 9 * 10_000]


def test_endless_output_is_stopped_and_counted():
    script = "case $(cat) in flood) yes;; *) echo short;; esac"
    row = tried(with_results("flood", prose(500)).write(), "--command", script)
    assert (row["verdict"], row["changed"], row["failed_too_long"]) == ("partly", 1, 1)


def test_a_function_may_not_return_a_flood_either():
    path = with_results("flood", prose(500)).write()
    code = "def compress(r):\n    return 'y' * 10**6 if r.text == 'flood' else 'short'\n"
    in_process = siftkit.try_tools(path, python=lambda r: "y" * 10**6 * (r.text == "flood"))
    own_row = next(row for row in in_process.rows if row["name"] != "sift")
    for row in (tried(path, "--python", python(code)), own_row):
        assert (row["changed"], row["failed_too_long"]) == (1, 1)


@pytest.mark.parametrize("command", ["cat", "head -c 9"])
def test_a_command_is_given_more_than_a_pipe_holds(command):
    row = tried(with_results(prose(100_000), "").write(), "--command", command)
    assert row["removed_chars"] == (0 if command == "cat" else 400_000 - 9)


def test_a_long_temporary_folder_does_not_stop_a_command(tmp_path, monkeypatch):
    (folder := tmp_path / ("long" * 40)).mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    done = spawn("try", working_session().write(), "--command", "head -c 99")
    assert done.status == 0, done.err


STAGE = """
from siftkit.stages.stage import Notes, Stage

class First(Stage, frozen=True, kw_only=True):
    name = "first-words"

    def inspect(self, session):
        print("looking")
        return Notes(session.shorten({each.position: each.text[:99] for each in session.results()}))
"""


def test_a_stage_class_is_a_tool():
    path = working_session().write()
    python(STAGE, "own_stage.py")
    row = tried(path, "--python", "own_stage.py:First")
    assert row["name"] == "first-words"
    assert row["saved_cost"] == tried(path, "--command", "head -c 99")["saved_cost"]
    staged = spawn("apply", path, "--python", "own_stage.py:First").data
    assert rows("savings", stdin=staged)[0]["saved_cost"] == row["saved_cost"]
    in_workers = ("--command", "cat", "--jobs", 2, "--format", "jsonl")
    other = with_results("ok").write("other.jsonl")
    done = spawn("try", path, other, "--python", "own_stage.py:First", *in_workers)
    assert "first-words" in [row["name"] for row in done.rows]
    assert "looking" in done.err


def test_a_stage_that_raises_is_named():
    python(STAGE.replace('print("looking")', "1 / 0"), "bad_stage.py")
    done = run("try", working_session().write(), "--python", "bad_stage.py:First")
    assert done.status == 2
    assert "First raised ZeroDivisionError('division by zero') at bad_stage.py:8" in done.err
