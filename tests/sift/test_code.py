import pytest

from siftkit.sift.compressors import run_compressor
from siftkit.sift.compressors.code_syntax import has_syntax_error
from siftkit.sift.content import Hints, Kind
from siftkit.sift.languages import language_of_path, language_of_text
from tests.sift.samples import STASH_FILE, lines, numbered

CALLS = numbered("    record_the_step_in_the_ledger({});", 12)


def folded(text, path, **hints):
    abridgement = run_compressor(Kind.CODE, text, Hints(source_path=path, **hints))
    if abridgement is None or (abridgement.final_check and not abridgement.final_check()):
        return None
    return abridgement.text


@pytest.mark.parametrize(
    ("path", "opening", "closing"),
    [
        ("a.js", "function f() {", "}"),
        ("a.ts", "export class A {\n  f(): void {", "  }\n}"),
        ("a.go", "package a\nfunc f() {", "}"),
        ("a.rs", "impl A {\n  fn f() {", "  }\n}"),
        ("a.java", "class A {\n  A() {", "  }\n}"),
        ("a.c", "#include <a.h>\n\nvoid f() {", "}"),
        ("a.cpp", "namespace a {\nvoid f() {", "}\n}"),
    ],
)
def test_a_long_function_keeps_five_rows_of_statements(path, opening, closing):
    assert folded(lines(opening, CALLS, closing), path) == lines(
        opening, CALLS[:5], "    // ... 7 lines omitted", closing, ""
    )


def test_a_python_docstring_keeps_its_first_line():
    text = lines("def f():", '    """', "    Sum up.", "", '    More."""', CALLS, "")
    where = f'from file "{STASH_FILE}", starting at line'
    assert folded(text, "a.py", stash_file=STASH_FILE) == lines(
        ["def f():", '    """Sum up."""', f"    # ... 4 lines omitted {where} 2", *CALLS[:5]],
        [f"    # ... 7 lines omitted {where} 11", ""],
    )


def test_the_first_statement_stays_however_tall():
    tall = ["    if (a) {", *CALLS[:6], "    }"]
    assert folded(lines("function f() {", tall, CALLS, "}"), "a.js") == lines(
        "function f() {", tall, "    // ... 12 lines omitted", "}", ""
    )


@pytest.mark.parametrize(
    ("path", "opening", "closing"),
    [
        pytest.param("a.js", "const f = () => {", "}", id="arrow function"),
        pytest.param("a.py", "class A:\n  @cached\n  def f():", "", id="decorated method"),
        pytest.param("a.rs", "trait A {\n  fn f() {", "}}", id="trait method"),
        pytest.param("a.c", "#include <a.h>\nvoid f() {", "}", id="right after an include"),
        pytest.param("a.js", "g(function h() {}, {a() {}}); function f() {", "}", id="row taken"),
        pytest.param("a.js", "function f() {", "}\n[40 more lines]", id="syntax error"),
        pytest.param("a.tsx", "function f() {", "}\nconst a = <b>c</b>;", id="JSX"),
        pytest.param("a.txt", "void f() {", "}", id="no language"),
    ],
)
def test_declined(path, opening, closing):
    assert folded(lines(opening, CALLS, closing), path) is None


def test_sound_code_that_loses_whole_statements_is_not_parsed_again():
    text = lines("function f() {", CALLS, "}")
    assert run_compressor(Kind.CODE, text, Hints(source_path="a.js")).final_check is None


@pytest.mark.parametrize(
    ("path", "text"),
    [
        pytest.param("a.js", ["function f() {", CALLS[:4], "a(); b(", CALLS[0][:-1], ");",
                              CALLS, "}"], id="statement across the cut"),
        pytest.param("a.js", ["function f() {", CALLS[:4], "a(); /*", "*/", CALLS, "}"],
                     id="comment across the cut"),
        pytest.param("a.js", ["function f() {", CALLS, "a(", "); }"], id="before the brace"),
        pytest.param("a.c", ["void f() {", CALLS[:4], "struct a { int b; }", ";", CALLS, "}"],
                     id="semicolon on its own row"),
        pytest.param("a.py", ["def f():", '    """Say "hi"', '    """', CALLS],
                     id="summary ends in a quote"),
        pytest.param("a.py", ["def f():", '    """Sum \\', '    up."""', CALLS],
                     id="summary ends in a backslash"),
    ],
)  # fmt: skip
def test_a_cut_that_breaks_sound_code_is_declined(path, text):
    assert not has_syntax_error(lines(*text), language_of_path(path))
    assert folded(lines(*text), path) is None


def test_a_path_that_ends_the_comment_early_is_declined():
    assert folded(lines("function f() {", CALLS, "}"), "a.js", stash_file="/a\u2028b c") is None


def test_too_great_a_cut_is_declined():
    assert folded(lines("function f() {", CALLS * 20, "}"), "a.js") is None


@pytest.mark.parametrize(
    ("path", "name"), [("a.b.TSX", "typescript"), ("go", "go"), ("a.h", None), ("a.py/b", None)]
)
def test_language_from_the_path(path, name):
    assert getattr(language_of_path(path), "name", None) == name


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("package a\nfunc fn ()", "go"),
        ("def fn ()", "rust"),
        ("def f()", "python"),
        ("def f(function)", None),
        ("public class A", "java"),
        ("#include <a>", "c"),
        ("#include <a> std::", "cpp"),
        ("const a: string", "typescript"),
        ("a => b", "javascript"),
        pytest.param(" " * 4000 + "=>", None, id="too late"),
    ],
)
def test_language_from_the_text(text, name):
    assert getattr(language_of_text(text), "name", None) == name
