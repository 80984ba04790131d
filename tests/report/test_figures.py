"""The rest of the page says what the other commands say."""

import re

import pytest

import siftkit
from siftkit.history import cached_work
from siftkit.reports import words
from siftkit.reports.page.context import SPANS
from siftkit.reports.page.report import DEAREST
from tests.build import Builder, prose, source_code
from tests.cli import document, pipe, rows, run
from tests.report.pages import (
    chart_data,
    dollars,
    headline,
    html_of,
    part,
    session,
    table_rows,
    text_of,
)
from tests.shared import SAMPLES, SHARED, needs_shared

SAVED = "saved_cost_after_retrievals"
RANGE = ["saved_cost_cautious", SAVED]
# For each part: its command, and which of its columns hold which of the command's dollars.
PARTS = {
    "sources": (["savings"], {2: RANGE}),
    "tools": (["savings", "--by-tool"], {4: ["saved_cost"], 5: RANGE}),
    "sections": (["sections"], {4: ["cost"], 6: [SAVED]}),
    "scenarios": (["compare"], {1: ["cost", "cost_cautious"]}),
}


def assert_same_figures(html, *arguments, stdin=None, parts=PARTS):
    for name in parts:
        command, fields = PARTS[name]
        report = document(*command, *arguments, stdin=stdin)
        expected = {row.get("name") or row["scenario"]: row for row in report["rows"]}
        lines = table_rows(part(html, name))
        assert lines, name
        for line in lines:
            if line[0] == "total":
                rest = [report["total"]]
            elif re.fullmatch(r"\d+ more", line[0]):
                rest, expected = expected.values(), {}
            else:
                rest = [expected.pop(line[0].rstrip(" ?!"))]
            for column, ends in fields.items():
                figures = [words.dollars(sum(row[end] for row in rest)) for end in ends]
                assert re.split(" to | or ", line[column]) == list(dict.fromkeys(figures)), (
                    name,
                    line,
                )
        assert not expected, name


@pytest.fixture(scope="module")
def sample_page():
    return siftkit.report(SAMPLES)


def test_the_figures_are_those_of_the_commands(sample_page):
    assert_same_figures(sample_page, SAMPLES)


@needs_shared
def test_so_they_are_for_real_sessions_and_forks():
    inputs = [SHARED / "sessions/real/opus-two-compactions.jsonl", SHARED / "sessions/recorded"]
    html = html_of(*inputs)
    assert_same_figures(html, *inputs)
    assert f"cost {words.dollars(document('stats', *inputs)['total']['cost'])}," in headline(html)
    assert "for 2 summaries recorded without usage" in part(html, "sources")


def test_the_command_writes_what_the_api_returns(tmp_path):
    path = SAMPLES / "compacted-migration.jsonl"
    for _ in ("cold", "cached"):
        result = run("report", path, "-o", "report.html")
        assert (result.status, result.out) == (0, "")
        assert (tmp_path / "report.html").read_bytes() == siftkit.report(path).encode()


def test_what_ifs_are_marked_and_say_what_they_stack(sample_page):
    for name in PARTS:
        said = text_of(part(sample_page, name))
        assert said.startswith("What if: ")
        assert re.search("on top of|[Aa]lone", said)
    said = text_of(sample_page[sample_page.index("<body>") : sample_page.index("<footer>")])
    assert not re.search("retrievals|break.even|costs least|best case", said)
    assert "\\n" not in said


def test_the_dearest_sessions_link_to_their_own_charts(sample_page):
    expected = sorted(rows("stats", SAMPLES), key=lambda row: -row["cost"])[:DEAREST]
    html = part(sample_page, "dearest")
    links = re.findall(r'<a href="#([\w-]+)">([^<]*)', html)
    assert links == re.findall(r'<figure id="([\w-]+)">\s*<figcaption><b>([^<]*)', html)
    assert [name[-8:] for _, name in links] == [row["id"][-8:] for row in expected]
    assert [line[1] for line in table_rows(html)] == [words.dollars(r["cost"]) for r in expected]
    for row, chart in zip(expected, chart_data(sample_page), strict=True):
        (recorded,) = rows("compare", row["file"], "--scenario", "recorded")
        assert max(tokens for _, tokens in chart["recorded"]) == recorded["peak_context_tokens"]
        misses = rows("stats", "--misses", row["file"])
        assert sorted(
            mark["detail"] for mark in chart["marks"] if mark["tone"] == "miss"
        ) == sorted(
            f"cache miss, {words.dollars(each['cost'])}\n{each['cause'].replace('-', ' ')}"
            for each in misses
            if each["cause"] != "compaction"
        )
    assert "2 cache misses, $1.29: expired" in html


@pytest.mark.parametrize("options", [[], ["--sift-exclude", "tool_0"]], ids=["usual", "excluded"])
def test_the_tool_table_keeps_the_largest_stakes_and_adds_up(options):
    built = Builder()
    built.user()
    for number in range(30):
        built.tool(f"idle_{number}", {}, "ok")
    for number in range(12):
        built.tool(f"tool_{number}", {"path": "a.py"}, source_code(10 + 4 * number, number))
    needed = source_code(60, 99)
    built.tool("zealous", {"path": "b.py"}, needed)
    built.tool("edit", {"path": "b.py", "oldText": needed.split("\n")[500], "newText": ""}, "ok")
    built.reply()
    html = html_of(path := built.write(), *options)
    assert_same_figures(html, path, *options, parts=["tools"])
    *lines, rest, total = table_rows(part(html, "tools"))
    assert (len(lines), rest[0]) == (8, "37 more")
    assert dollars(next(line for line in lines if line[0] == "zealous")[5]) < 0
    assert all(dollars(line[5]) <= dollars(line[4]) for line in lines)
    assert sum(int(line[1]) for line in (*lines, rest)) == int(total[1])


@needs_shared
def test_a_range_that_includes_a_loss_is_called_not_certain():
    html = html_of(SHARED / "sessions/real")
    read = table_rows(part(html, "tools"))[0]
    low, high = map(dollars, read[5].split(" to "))
    assert low < 0 < high
    assert read[6] == "not certain: may lose money"
    assert "The saving is not certain." in part(html, "tools")


@needs_shared
def test_wherever_dp_is_credited_the_page_says_what_it_destroyed():
    path = SHARED / "sessions/real"
    total = document("replay", path, "--policy", "dp")["total"]
    dropped = f"DP would have dropped {words.tokens(total['dropped_tokens'])} tokens"
    html = html_of(path, "--no-sift", "--no-slim", "--policy", "dp")
    for name in ("dearest", "sources", "scenarios"):
        assert dropped in text_of(part(html, name)), name


def test_no_table_has_more_than_three_columns_of_money(sample_page):
    tables = re.findall(r"(?s)<table.*?</table>", sample_page)
    assert len(tables) == 5
    for table in tables:
        assert max(sum("$" in cell for cell in line) for line in table_rows(table)) <= 3


def test_options_reach_every_part_and_are_named():
    path = session(turns=30).write()
    options = ["--window", "50000", "--price", "input=1,output=2,cache_read=0.1,cache_write=1"]
    html = html_of(path, *options, "--policy", "dp")
    assert_same_figures(html, path, *options)
    limits = "window 50.0k; DP must compact at 45.0k; DP may compact from 30.0k"
    assert limits in text_of(part(html, "dearest"))
    assert "--window 50000" in part(html, "assumptions")
    assert "--price input=1,output=2," in part(html, "assumptions")
    assert "at the prices given" in headline(html)


def test_standard_input_with_several_sessions():
    data = session(0).data() + session(0, turns=4, model="other").data().replace(b"-0", b"-1", 1)
    html = html_of(stdin=data)
    assert_same_figures(html, stdin=data)
    assert len({line[0] for line in table_rows(part(html, "dearest"))}) == 2


@pytest.mark.parametrize(
    ("stages", "simulated"),
    [([["sift"], ["compact"]], "sift and DP compaction"), ([["slim"]], "docs-slim")],
    ids=str,
)
def test_a_staged_stream_reports_the_stages_that_ran(stages, simulated):
    data = pipe(session().write(), *stages)
    html = html_of(stdin=data)
    assert_same_figures(html, stdin=data, parts=["sources", "sections", "scenarios"])
    assert f"Simulated here: {simulated}." in part(html, "dearest")


def test_each_session_is_read_once(monkeypatch):
    read, real = [], cached_work.sessions_in
    monkeypatch.setattr(
        cached_work, "sessions_in", lambda at, **more: read.append(at) or real(at, **more)
    )
    html_of(session(0).write("a.jsonl"), session(1).write("b.jsonl"), "--no-cache")
    assert len(read) == len(set(read)) == 2


def test_unpriced_usage_is_told_in_tokens_and_never_as_free():
    html = html_of(session(priced=False).write())
    assert "all unpriced" in headline(html)
    assert "$" not in html[html.index("<body>") : html.index("<h2>Assumptions")]
    assert "--price" in part(html, "advice")
    assert table_rows(part(html, "dearest"))[0][1] == "unpriced"
    assert "<rect" not in html


def test_a_session_of_one_request_gets_no_chart_and_no_link():
    built = Builder()
    built.user()
    built.reply()
    html = html_of(built.write())
    assert len(table_rows(part(html, "dearest"))) == 1
    assert not re.search("<canvas|<a href|<rect", part(html, "dearest"))


def test_a_long_session_is_thinned_but_keeps_its_peak():
    built, prompts = Builder(), []
    for number in range(5 * SPANS):
        own = built.user(prose(90_000 if number == 603 else 10))
        prompts.append(built.prompt)
        built.reply()
        if number == 603:
            built.edit(own)
    recorded = chart_data(html_of(built.write()))[0]["recorded"]
    assert len(recorded) <= 2 * SPANS + 2
    assert all(tokens == prompts[number - 1] for number, tokens in recorded)
    assert {1, 604, len(prompts)} <= {number for number, _ in recorded}
