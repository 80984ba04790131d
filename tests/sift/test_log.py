import pytest

from siftkit.sift.content import Kind
from siftkit.sift.logs.commands import protected_lines
from siftkit.sift.logs.traces import find_traces
from siftkit.sift.reformat import reformat
from tests.sift.samples import STASH_FILE, lines, notice, numbered, output_of

QUIET = numbered("step {} went well", 60)


def test_a_short_log_is_declined_or_returned():
    assert output_of("log", lines(QUIET[:49]), stash_file=STASH_FILE) is None
    assert output_of("log", lines(QUIET[:49])) == lines(QUIET[:49])


def test_errors_keep_their_context_and_the_end_goes():
    text = lines(QUIET[:20], "Error: no cart", QUIET[20:])
    assert output_of("log", text, stash_file=STASH_FILE) == lines(
        QUIET[:4], notice(13, 5), QUIET[17:20], "Error: no cart", QUIET[20:23], notice(37, 25), ""
    )


def test_a_gap_smaller_than_its_notice_stays():
    text = lines(QUIET[:9], "3 passed", QUIET[9:])
    expected = lines(QUIET[:9], "3 passed", QUIET[9:12], notice(48, 14), "")
    assert output_of("log", text, stash_file=STASH_FILE) == expected


def test_without_a_path_a_tally_of_all_lines_ends_the_log():
    errors = numbered("ERROR {}", 30)
    assert output_of("log", lines(errors, QUIET, "info eRRor \x1b[31mERROR")) == lines(
        errors[:12], errors[26:], QUIET[:3], "[72 lines omitted: 30 ERROR, 1 INFO]"
    )


def test_warnings_that_differ_in_numbers_and_paths_count_once():
    first, twin = "warn: /a/b/c.py at 0xFF, 12", "warn: /d/c.py at 0x1, 7"
    assert output_of("log", lines(first, QUIET, twin)) == lines(
        first, QUIET[:3], "[58 lines omitted: 2 WARN]"
    )


def test_at_most_a_hundred_lines_stay_besides_the_protected():
    summaries = numbered("=== {}", 150)
    assert output_of("log", lines(summaries, "fatal")) == lines(
        summaries[:100], "fatal", "[50 lines omitted: 1 ERROR]"
    )


def test_a_long_trace_loses_its_library_frames():
    frames = numbered("\tat java.Lib.f{}(Lib.java)", 25)
    own = "\tat shop.Cart.add(Cart.java)"
    assert output_of("log", lines("boom", frames, own, QUIET)) == lines(
        "boom", frames[:3], "      [... 22 frames collapsed]", own, QUIET[:3]
    )


@pytest.mark.parametrize(
    "trace",
    [
        ["Traceback (most recent call last):", '  File "a.py", line 1', "", "ValueError"],
        ["Unhandled exception. x", "System.IO.IOException: y", " ---> z"],
        ["  at f (a.js:1:2)", "  at b.js"],
        ["at a.B.c(B.java)", "Caused by: x", "  ... 3 more"],
        [" --> a.rs:1:2"],
        ["thread 'main' panicked at a.rs", "any message", "stack backtrace:", "0: 0xff"],
        ["panic: x", "goroutine 1 [running]:", "main.f(0x1)", "\t/a.go:1 +0x1"],
    ],
)
def test_kinds_of_trace(trace):
    assert find_traces(["before", *trace, "after"]) == [range(1, len(trace) + 1)]


@pytest.mark.parametrize(
    "echo",
    ["$ ls", " ++ set -e", "\x1b[1;32m > npm test", "PS C:\\> dir", "C:\\a>dir", "me@host:~$ ls"],
)
def test_command_echoes_are_protected(echo):
    assert protected_lines(["", "first", "other", echo, "other"]) == {1, 3}


@pytest.mark.parametrize("line", ["$ ", "$ls", "$# ls", "PS > dir", "me @host$ ls"])
def test_lookalikes_are_not(line):
    assert protected_lines(["first", line]) == {0}


def test_continued_commands_are_protected():
    assert protected_lines(["a \\", "b && ", "", "$ c \\\\", "d"]) == {0, 1, 2, 3}


def test_runs_of_similar_lines_become_templates():
    text = lines("start", numbered("  INFO  saved cart {}", 18), ["the same line"] * 3, "")
    assert reformat(text, Kind.LOG) == lines(
        "start",
        "[Template T1: INFO saved cart <*>] (18 occurrences)",
        numbered("{}", 18),
        ["the same line"] * 3,
        "",
    )


def test_a_pattern_worn_down_to_one_word_is_no_template():
    assert reformat(lines(numbered("INFO saved {}", 20), "INFO lost it"), Kind.LOG) is None
