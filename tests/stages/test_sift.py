"""sift in a session: its fixed cost, what it loses, and what the real extension achieved."""

import os
import stat
import time
from pathlib import Path

import pytest

from siftkit.session.jsontext import js_json
from siftkit.sift.retrieve_tool import DECLARATION, PROMPT_LINES
from siftkit.sift.stash import stash_key
from tests.build import Builder, prose, source_code
from tests.cli import document, pipe, rows, run
from tests.simulate import entries, prompt, replies

CODE = source_code(20)
DEEP_LINE = "order.total += rate(0, 7, 11) * order.amount"


def reading(text=CODE, **options):
    session = Builder(**options)
    session.user()
    session.tool("read", {"path": "orders.py"}, text)
    return session


def editing(session, old=DEEP_LINE):
    session.tool(
        "edit", {"path": "orders.py", "edits": [{"oldText": old, "newText": "pass"}]}, "Edited."
    )
    return session


def by_tool(session, *options):
    session.reply()
    return {row["name"]: row for row in rows("savings", session.write(), "--by-tool", *options)}


def test_the_stand_in_has_the_real_sizes():
    assert [len(text) for text in (js_json(DECLARATION), *PROMPT_LINES.values())] == [630, 75, 282]


def test_the_fixed_cost_is_paid_for_nothing_too():
    found = by_tool(reading("short"))
    assert found["read"]["skipped_too_short"] == 1
    assert found["(fixed cost)"]["saved_tokens"] == pytest.approx(-2 * 240, rel=0.15)


def test_a_custom_prompt_gets_only_the_declaration():
    added = []
    for sections in (
        {"preamble": "Be brief."},
        {"tools": "<tools>\n- read\n</tools>", "rules": "<rules>\n- x\n</rules>"},
    ):
        session = Builder()
        session.system(sections)
        session.turn()
        staged = pipe(session.write(), ["sift"])
        added.append(prompt(replies(staged)[0]) - prompt(replies(session.data())[0]))
        assert entries(staged)[1]["message"]["toolsAdded"][-1]["name"] == "sift_retrieve"
    assert added[0] / added[1] == pytest.approx(630 / 987, abs=0.06)


def test_an_edit_of_cut_text_costs_one_round_trip():
    session = editing(editing(reading()), "order.total += rate(0, 9, 12) * order.amount")
    read = by_tool(session)["read"]
    assert (read["retrievals"], read["risky_edits"], read["reruns"]) == (1, 2, 0)
    # One more request that reads the context, and the original written and then read twice more.
    original, context = len(CODE) / 4, 2240 + len(CODE) / 4 - read["removed_tokens"]
    expected = context * 0.3e-6 + original * (3.75e-6 + 2 * 0.3e-6) + 60 * (15e-6 + 3.75e-6)
    assert read["saved_cost"] - read["saved_cost_after_retrievals"] == pytest.approx(
        expected, rel=0.03
    )


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("edit", {"oldText": DEEP_LINE, "newText": ""}),
        ("edit", {"edits": {"oldText": "rate(0, 7, 11) * order", "newText": ""}}),
        ("edit", {"edits": '[{"oldText": "' + DEEP_LINE + '", "newText": ""}]'}),
        ("write", {"path": "copy.py", "content": f"def f():\n    {DEEP_LINE}\n"}),
        ("bash", {"command": "grep -rn lookup_regional_tax src"}),
        ("read", {"path": "/project/data/regional-rates.csv"}),
    ],
)
def test_kinds_of_evidence(tool, arguments):
    deep = '    lookup_regional_tax("regional-rates.csv")\n    return order'
    session = reading(CODE.replace("    return order", deep, 1))
    session.tool(tool, arguments, "Done.")
    assert by_tool(session)["read"]["retrievals"] == 1


def test_text_that_is_kept_or_stands_elsewhere_is_not_needed():
    assert by_tool(editing(reading(), "def handler_0_7(order):"))["read"]["retrievals"] == 0
    session = reading()
    session.tool("bash", {"command": "grep -n 11 orders.py"}, f"orders.py:120:    {DEEP_LINE}")
    assert by_tool(editing(session))["read"]["retrievals"] == 0


def test_text_on_another_branch_is_no_evidence():
    session = Builder()
    start = session.user()
    session.tool("read", {"path": "orders.py"}, CODE)
    session.reply()
    session.go_to(start)
    assert by_tool(editing(session))["read"]["retrievals"] == 0


def test_after_half_an_hour_the_tool_is_run_again():
    session = reading()
    session.now += 1900
    assert by_tool(editing(session))["read"]["reruns"] == 1


def test_a_tool_that_loses_money_is_named_for_exclusion():
    session = editing(reading())
    assert by_tool(session)["read"]["break_even_rate"] < 1
    assert document("savings", "session.jsonl", "--by-tool")["sift_excluded_tools"] == "read"
    read = by_tool(session, "--sift-exclude", "read")["read"]
    assert (read["skipped_excluded"], read["saved_cost"], read["retrievals"]) == (1, 0, 0)


def test_the_variables(monkeypatch):
    session = reading()
    monkeypatch.setenv("SIFT_MIN_LENGTH", "1e6")
    assert by_tool(session)["read"]["skipped_too_short"] == 1
    monkeypatch.setenv("SIFT_ENABLED", "off")
    assert [row["name"] for row in rows("savings", "session.jsonl")] == ["docs", "compaction"]
    assert replies(pipe("session.jsonl", ["sift"])) == replies(session.data())


def as_recorded(staged):
    """A stage's output as if the extension had written it."""
    session = Builder()
    session.header, *session.entries = entries(staged)
    for entry in (session.header, *session.entries):
        del entry["siftkit"]
    return session.write("real.jsonl")


def test_a_session_recorded_with_sift_saves_nothing_more():
    session = reading()
    for _ in range(5):
        session.turn()
    predicted = rows("savings", session.write())[0]
    again = rows("savings", as_recorded(pipe("session.jsonl", ["sift"])))[0]
    assert (again["saved_tokens"], again["saved_cost"], again["skipped_already_compressed"]) == (
        0,
        0,
        1,
    )
    assert again["achieved_cost"] == pytest.approx(predicted["saved_cost"], rel=0.2)


def test_what_sift_achieved_is_net_of_real_retrievals():
    def achieved(retrieves):
        session = Builder()
        session.user()
        session.tool(
            "read", {}, prose(1000), details={"siftCompressed": True, "siftTokensSaved": 3600}
        )
        if retrieves:
            session.tool("sift_retrieve", {"stashKey": "0" * 24}, prose(4000))
        session.reply()
        session.turn()
        return rows("savings", session.write())[0]["achieved_cost"]

    extra_request = 3000 * 0.3e-6 + 14 * (15e-6 + 3.75e-6)
    assert achieved(False) > 0 > achieved(True)
    assert achieved(False) - achieved(True) == pytest.approx(
        4000 * (3.75e-6 + 2 * 0.3e-6) + extra_request, rel=0.02
    )


def test_diff_marks_the_lines_that_were_needed():
    session = editing(reading())
    session.reply()
    path = session.write()
    (row,) = rows("diff", path, "--riskiest", 5)
    assert [line for line in row["diff"].split("\n") if line[0] == "!"] == [f"!     {DEEP_LINE}"]
    assert (row["line"], row["first_needed_at_line"], row["risky_edits"]) == (4, 5, 1)
    assert rows("diff", path, "--line", 4) == rows("diff", path, "--largest", 1) == [row]
    assert "\x1b[1;33m!" in run("diff", path, "--color").out
    assert "\x1b" not in run("diff", path).out
    assert "too-short" in run("diff", path, "--line", 6).out
    assert run("diff", path, "--line", 2).status == 2


def test_the_stash_is_written_only_when_asked():
    path = reading().write()
    assert "/home/user/.pi/agent/sift/session-1/" in pipe(path, ["sift"]).decode()
    assert os.listdir() == [path]
    staged, file = (
        pipe(path, ["sift", "--stash", "stash"]),
        Path("stash/session-1", stash_key(CODE)),
    )
    assert file.read_text() == CODE
    assert str(file.resolve()) in staged.decode()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (file.parent, file)] == [0o700, 0o600]


def test_a_session_id_cannot_lead_out_of_the_stash():
    for number, session_id in enumerate(["..", "../out", "/tmp/out", "."]):
        pipe(reading(session_id=session_id).write(), ["sift", "--stash", f"deep/{number}"])
        assert len(list(Path(f"deep/{number}").glob(f"*/{stash_key(CODE)}"))) == 1


def test_retrieve():
    key, path = stash_key(CODE), reading().write()
    root = Path(os.environ["PI_CODING_AGENT_DIR"], "sift")
    pipe(path, ["sift", "--stash", root])
    assert run("retrieve", key).out == CODE
    assert run("retrieve", f"<<stash:{key}>>", "--lines", "2-3").out == "".join(
        CODE.splitlines(True)[1:3]
    )
    file = root / "session-1" / key
    os.utime(file, (time.time() - 1900,) * 2)
    failures = {
        key: "has expired",
        "0" * 24: "nothing is stashed",
        "../../etc/passwd": "is not a stash key",
    }
    for given, message in failures.items():
        result = run("retrieve", given)
        assert (result.status, result.out, message in result.err) == (2, "", True)
    assert file.exists()
    assert run("retrieve", key, path).out == CODE
