"""The page says what the other commands say."""

import re

import pytest

import siftkit
from siftkit.reports import words
from siftkit.reports.page.context import SPANS
from tests.build import Builder, prose
from tests.cli import document, pipe, rows, run
from tests.report.pages import chart_data, headline, html_of, part, session, table_rows, text_of
from tests.shared import SAMPLES, SHARED, needs_shared

COMMANDS = {
    "path": ["savings"],
    "tools": ["savings", "--by-tool"],
    "sections": ["sections"],
    "scenarios": ["compare"],
    "curve": ["tune"],
}


def markdown_rows(*arguments, stdin=None):
    result = run(*arguments, "--format", "markdown", stdin=stdin)
    assert result.status == 0, result.err
    tables = [block.splitlines() for block in result.out.split("\n\n") if block.startswith("|")]
    return [
        [cell.strip().replace("\\", "") for cell in line.split("|")[1:-1]]
        for table in tables
        for line in table[2:]
    ]


def assert_same_tables(html, *arguments, stdin=None, parts=COMMANDS):
    for name in parts:
        expected = markdown_rows(*COMMANDS[name], *arguments, stdin=stdin)
        assert expected, name
        if name == "scenarios":  # the page leaves out the best cost
            expected = [line[:3] + line[4:] for line in expected]
        assert table_rows(part(html, name)) == expected, name


@pytest.fixture(scope="module")
def sample_page():
    return siftkit.report(SAMPLES)


def test_the_tables_are_those_of_the_commands(sample_page):
    assert_same_tables(sample_page, SAMPLES)


@needs_shared
def test_so_they_are_for_real_sessions_and_forks():
    inputs = [SHARED / "sessions/real/opus-two-compactions.jsonl", SHARED / "sessions/recorded"]
    assert_same_tables(html_of(*inputs), *inputs)


def test_the_command_writes_what_the_api_returns(sample_page, tmp_path):
    for _ in ("cold", "cached"):
        result = run("report", SAMPLES, "-o", "report.html")
        assert (result.status, result.out) == (0, "")
        assert (tmp_path / "report.html").read_bytes() == sample_page.encode()


def test_the_verdict_has_the_bill_each_saving_and_the_risk(sample_page):
    savings = document("savings", SAMPLES)
    total = savings["total"]
    amounts = [total["bill"], *(row["saved_cost_after_retrievals"] for row in savings["rows"])]
    sentence = headline(sample_page)
    assert re.findall(r"\$[\d.]*\d", sentence) == [words.dollars(abs(each)) for each in amounts]
    assert f"needing {total['retrievals']} of {total['lossy']} cut results again" in sentence
    assert all(text_of(note).replace("`", "") in text_of(sample_page) for note in savings["notes"])


def test_the_path_leads_from_the_bill_to_the_cost_of_all_three(sample_page):
    costs = {row["scenario"]: row["cost"] for row in rows("compare", SAMPLES)}
    charts = chart_data(sample_page)
    bill, *steps, end = (bar["span"] for bar in charts["path"])
    assert [bill[1], end[1]] == pytest.approx([costs["recorded"], costs["all"]])
    assert [step[0] for step in steps] == [bill[1], *(step[1] for step in steps[:-1])]
    assert [bar["span"][1] for bar in charts["scenarios"]] == list(costs.values())


def test_the_dearest_sessions_come_first_with_their_own_context(sample_page):
    expected = sorted(rows("savings", "--by-session", SAMPLES), key=lambda row: -row["bill"])
    assert [line[1:3] for line in table_rows(part(sample_page, "dearest"))] == [
        [words.dollars(row["bill"]), words.dollars(row["saved_cost_after_retrievals"])]
        for row in expected
    ]
    for row, sizes in zip(expected, chart_data(sample_page)["context"], strict=True):
        compared = rows("compare", row["name"], "--scenario", "recorded", "--scenario", "all")
        for line, scenario in zip(("recorded", "simulated"), compared, strict=True):
            assert max(tokens for _, tokens in sizes[line]) == scenario["peak_context_tokens"]
            assert len(sizes[f"{line}_compactions"]["points"]) == scenario["compactions"]
        assert len(sizes["cache_misses"]["points"]) == rows("stats", row["name"])[0]["cache_misses"]


def test_options_reach_every_part():
    path = session(turns=30).write()
    options = ["--window", "50000", "--price", "input=1,output=2,cache_read=0.1,cache_write=1"]
    html = html_of(path, *options)
    assert_same_tables(html, path, *options)
    limits = chart_data(html)["context"][0]["limits"]
    assert {name: points[0][1] for name, points in limits.items()} == {
        "window": 50_000,
        "DP force threshold": 45_000,
        "DP check threshold": 30_000,
    }
    assert "--window 50000" in part(html, "assumptions")


def test_the_switches_choose_what_to_simulate_and_leave_the_curve_alone():
    path, switches = session().write(), ["--no-sift", "--policy", "optimal"]
    html = html_of(path, *switches)
    assert_same_tables(html, path, *switches, parts=["path"])
    assert_same_tables(html, path, parts=["scenarios", "curve"])
    assert "sift is off" in part(html, "tools")


def test_masking_is_named_among_the_risks_and_the_settings():
    html = html_of(session().write(), "--mask", "--mask-keep", "1", "--mask-when-cold")
    assert "losing the masked results" in headline(html)
    assert "--mask --mask-keep 1 --mask-when-cold" in part(html, "assumptions")


def test_standard_input_with_several_sessions():
    data = session(0).data() + session(1, turns=4).data()
    html = html_of(stdin=data)
    assert_same_tables(html, stdin=data)
    assert [line[0] for line in table_rows(part(html, "dearest"))] == ["<stdin> (2)", "<stdin>"]


@pytest.mark.parametrize("stages", [[["sift"], ["compact"]], [["slim"]]], ids=str)
def test_a_staged_stream_reports_the_stages_that_ran(stages):
    data = pipe(session().write(), *stages)
    html = html_of(stdin=data)
    assert_same_tables(html, stdin=data, parts=["path", "sections", "scenarios", "curve"])
    assert len(chart_data(html)["path"]) == len(stages) + 2


def test_each_session_is_read_and_sifted_once(monkeypatch):
    from siftkit.history import task
    from siftkit.stages import compress

    calls = []

    def count(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, **k: calls.append(name) or real(*a, **k))

    count(task, "read_sessions")
    count(compress, "Compression")
    html_of(session(0).write("a.jsonl"), session(1).write("b.jsonl"), "--no-cache")
    assert calls == ["read_sessions", "Compression"] * 2


def test_unpriced_usage_is_told_in_tokens_and_never_as_free():
    html = html_of(session(priced=False).write())
    assert "all unpriced" in headline(html)
    assert "$" not in headline(html)
    assert [name for name, drawn in chart_data(html).items() if drawn] == ["context"]
    assert "give --price" in part(html, "curve")
    assert table_rows(part(html, "dearest"))[0][1] == "unpriced"


def test_a_loss_and_an_overflow_are_in_the_verdict():
    built = Builder()
    built.turn(results=40)
    path = built.write()
    sentence = headline(html_of(path, "--no-slim", "--policy", "none", "--window", "30000"))
    assert "sift would have added $" in sentence
    assert re.search(r"overflowing the window in \d+ requests", sentence)


@pytest.mark.parametrize("as_stream", [False, True])
def test_a_long_history_is_tuned_on_its_newest_sessions(monkeypatch, as_stream):
    monkeypatch.setattr(page_tune, "MOST_REQUESTS", 13)  # each has 6
    built = [session(number) for number in range(3)] + [session(3, turns=9)]
    paths = [each.write(f"{number}.jsonl") for number, each in enumerate(built)]
    html = html_of(stdin=b"".join(each.data() for each in built)) if as_stream else html_of(*paths)
    assert_same_tables(html, *paths[1:3], parts=["curve"])
    assert "the newest 2 sessions that fit, of 4" in part(html, "curve")


def test_a_long_session_is_thinned_but_keeps_its_peak(monkeypatch):
    monkeypatch.setattr(page_tune, "MOST_REQUESTS", 100)
    built, prompts = Builder(), []
    for number in range(5 * SPANS):
        own = built.user(prose(90_000 if number == 603 else 10))
        prompts.append(built.prompt)
        built.reply()
        if number == 603:
            built.edit(own)
    html = html_of(built.write())
    recorded = chart_data(html)["context"][0]["recorded"]
    assert len(recorded) <= 2 * SPANS + 2
    assert all(tokens == prompts[number - 1] for number, tokens in recorded)
    assert {1, 604, len(prompts)} <= {number for number, _ in recorded}
    assert "no session is that short" in part(html, "curve")
