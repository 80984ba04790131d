"""The limits on parsing. Without them, each broken text here takes minutes or hours."""

import argparse
import inspect
import tracemalloc

import pytest

import siftkit
from siftkit.cli.main import run
from siftkit.sift.compressors import code_parser
from siftkit.sift.compressors.code_parser import parse
from siftkit.sift.languages import PYTHON, language_of_path
from siftkit.sift.pipeline import compress
from tests.shared import SHARED, needs_shared
from tests.sift.samples import lines, numbered

CALLS = numbered("    record_step({});", 12)


@pytest.mark.parametrize(
    ("path", "unit"),
    [
        ("a.c", "/* é\n"),
        ("a.rs", 'r#" a\n'),
        ("a.ts", "${ a\n"),
        ("a.js", '"'),
        ("a.go", "$`"),
        ("a.go", "case &"),
        ("a.cpp", "]a"),
        ("a.java", "=> a\n"),
        ("a.py", "\\ a\n"),
        pytest.param("a.c", "]" + "a" * 100, id="long names"),
    ],
)
def test_text_that_takes_square_time_is_given_up(path, unit):
    assert parse(unit * (1_000_000 // len(unit)), language_of_path(path)) is None


def peak_megabytes(work):
    """Tree-sitter takes its memory from Python, so this sees all of it."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("length", [1200, 5000, 12_000])
@pytest.mark.parametrize(
    ("path", "start", "unit"),
    [
        ("a.java", "", "a=>"),
        ("a.java", "", "|a("),
        ("a.c", "", "a =>\n"),
        ("a.rs", "", "(>-new "),
        ("a.ts", "", "[,>int "),
        pytest.param("a.go", "", '+-"\n', id="long chains of reductions"),
        pytest.param("a.cpp", "", "*a<", id="no error before the end"),
        pytest.param("a.java", "int a;\n" * 3000, "a=>", id="after a sound start"),
        pytest.param("a.java", "int a = " + "(" * 2000, "a=>", id="deeply nested"),
    ],
)
def test_text_that_takes_square_memory_is_given_up_in_time(path, start, unit, length):
    text = start + unit * (length // len(unit))
    assert peak_megabytes(lambda: parse(text, language_of_path(path))) < 80


@needs_shared
def test_a_session_with_broken_java_needs_little_memory():
    assert peak_megabytes(lambda: siftkit.savings(SHARED / "cases/broken-java")) < 100


def test_a_sound_start_does_not_hide_a_broken_end():
    assert parse("int a = 1;\n" * 20_000 + "]a" * 200_000, language_of_path("a.c")) is None


def test_large_real_code_is_parsed_whole():
    text = inspect.getsource(argparse) * 10 + "# A line that was commented out.\n" * 1000
    root = parse(text, PYTHON)
    assert not root.has_error
    assert root.end_byte == len(text.encode())


def test_a_partial_read_is_parsed_whole():
    text = "".join(inspect.getsourcelines(argparse)[0][300:2000]) + "\n[600 more lines in file.]"
    root = parse(text, PYTHON)
    assert root.has_error
    assert root.end_byte == len(text.encode())


def test_errors_in_the_folded_lines_of_a_long_file_do_not_stop_it():
    function = lines("void f() {", CALLS, "    int a b;", CALLS, "}", "")
    assert compress(function * 300, source_path="a.c").lossy


@pytest.mark.parametrize("shift", range(4))
def test_characters_survive_the_ends_of_chunks(shift):
    assert not parse(" " * shift + "a𠀀é名" * 2000, PYTHON).has_error


def test_parsing_keeps_no_text():
    text = inspect.getsource(argparse)
    parse(text, PYTHON)
    tracemalloc.start()
    parse(text, PYTHON)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < len(text) / 10


def test_an_interrupt_during_a_parse_stays_an_interrupt(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(code_parser._MeteredParse, "_on_log_line", interrupt)
    with pytest.raises(KeyboardInterrupt):
        parse("a = 1\n" * 5000, PYTHON)


@needs_shared
def test_slow_source_within_the_limits_always_fails_the_gate(capsys):
    folder = str(SHARED / "cases/slow-parse")
    assert run(["check", folder, "--max-risky-edits", "0"]) == 1
    assert "sift would remove: 1" in capsys.readouterr().out
