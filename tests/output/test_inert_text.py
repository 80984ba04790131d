"""Names and text from transcripts stay text in every format, and on standard error."""

import csv
import io
import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from siftkit.render import escape
from tests.build import Builder, source_code
from tests.cli import run
from tests.input.examples import STAGES, saved

HOSTILE = {
    "terminal": "\x1b]0;title\x07\x1b[2J\x9b31m\x7f\r\x08\u202e\u2028",
    "formula": "=HYPERLINK(A1)",
    "markdown": "| ![a](x) <img src=x> **b** `c` [d](e) _f_ ~~g~~\n```\n# h",
    "xml": ']]></failure><!--"&\x01\uffff',
    "workflow": "::error::x\n::add-mask::y ##[error]z ##vso[task.complete] ##teamcity[x]",
    "surrogate": "\udc80",
}
COMMANDS = [
    ("stats",),
    ("stats", "--by-model"),
    ("stats", "--context"),
    ("savings", "--by-tool"),
    ("savings", "--by-session"),
    ("replay",),
    ("sections",),
    ("diff",),
    ("check", "--max-cost", "0", "--no-overflow"),
]
ACTIVE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e]|^\s*::|##[a-z]*\[", flags=re.MULTILINE
)


@pytest.fixture(params=HOSTILE)
def hostile(request):
    """A damaged session with the text in its name, its model, a tool, a section and a result."""
    text = HOSTILE[request.param]
    session = Builder(model=text)
    session.provider = text
    session.system({text: "A section."}, tools=[text])
    session.user(text)
    commented = "".join(f"  # {line}" for line in text.splitlines())
    session.tool("read", {"path": "a.py"}, source_code().replace("\n ", f"{commented}\n "))
    session.tool(text, {}, "\n".join([text] * 5 + [f"INFO step {n} done" for n in range(200)]))
    session.reply()
    return saved(session.data() + b"junk\n", text.replace("/", ""))


def each_output(path, form):
    for command in COMMANDS:
        result = run(*command, "--format", form, "--", path)
        assert result.status == (command[0] == "check"), result.err
        assert not ACTIVE.search(result.out + result.err), command
        yield result.out


def test_table(hostile):
    assert all(each_output(hostile, "table"))


def test_json_keeps_the_text_exactly(hostile):
    documents = [json.loads(out) for out in each_output(hostile, "json")]
    lines = [list(map(json.loads, out.splitlines())) for out in each_output(hostile, "jsonl")]
    assert [document["rows"] for document in documents] == lines
    assert lines[0][0]["file"] == hostile.replace("\udc80", "\ufffd")


def test_csv(hostile):
    for out in each_output(hostile, "csv"):
        table = list(csv.reader(io.StringIO(out)))
        assert len({len(row) for row in table}) == 1
        starts = [cell for row in table for cell in row if cell.startswith(("=", "+", "-", "@"))]
        assert all(re.fullmatch(r"-[\d.e-]+", cell) for cell in starts)


def test_markdown(hostile):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    own = {"table", "thead", "tbody", "tr", "th", "td", "p", "strong", "pre", "code"}
    for out in each_output(hostile, "markdown"):
        page = parser.render(out)
        assert set(re.findall(r"<(\w+|!)", page)) <= own
        assert not re.search("<strong>b<|<code>c<", page)


def test_github_gets_only_its_own_commands(hostile):
    out = run("check", "--max-cost", 0, "--format", "github", "--", hostile).out
    assert re.fullmatch(r"::error file=[^:,\n]+,line=\d+,title=[^:,\n]+::[^\n]+\n", out)
    assert not ACTIVE.search(out[2:])


def test_junit_is_well_formed(hostile):
    out = run("check", "--max-cost", 0, "--format", "junit", "--", hostile).out
    tags = [element.tag for element in ElementTree.fromstring(out).iter()]
    assert tags == ["testsuites", "testsuite", "testcase", "failure"]
    assert not ACTIVE.search(out)


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage[0])
def test_stages_keep_the_text_exactly(hostile, stage):
    result = run(*stage, "--", hostile)
    assert not ACTIVE.search(result.out + result.err)
    prompt = json.loads(result.data.splitlines()[2])["message"]
    assert prompt["content"][0]["text"] in HOSTILE.values()


@pytest.mark.parametrize("name", ["terminal", "workflow"])
def test_errors(name):
    text = HOSTILE[name]
    for arguments in (["stats", text], ["stats", f"--{text}"], ["stats", "--window", text], [text]):
        result = run(*arguments)
        assert result.status == 2
        assert not ACTIVE.search(result.err)


def test_ordinary_text_is_left_alone():
    text = "naïve 日本語 a::b C# -1"
    assert escape.no_commands(escape.visible(text)) == escape.csv_cell(text) == text
    assert escape.csv_cell(-1.5) == -1.5
