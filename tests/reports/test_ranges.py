"""Savings as ranges, from the cautious end to the one that pays only for quotes."""

import re
from pathlib import Path

import pytest

from siftkit.render.cells import cell
from siftkit.reports import ranges, words
from siftkit.reports.savings.report import GROUPINGS
from tests.build import Builder
from tests.cli import document, run

STAGED_BY_0_2_0 = Path(__file__).parents[1] / "pipe/format2/all-four.jsonl.gz"
ONLY_SIFT = ("--no-slim", "--policy", "recorded")


def _module(seed):
    return "".join(
        f"def handler_{number}(order):\n"
        + "".join(f"    order.total += rate_{seed}_{number}_{line} * 2\n" for line in range(30))
        + "    return order\n\n\n"
        for number in range(6)
    )


def heavily_cut(name="session.jsonl"):
    """sift hides most of every file that is read, and the model quotes none of it."""
    session = Builder(name, start=1_790_000_000 + 9000 * ord(name[0]))
    for number in range(40):
        session.user()
        session.tool("read", {"path": f"module{number}.py"}, _module(number))
        session.tool("bash", {"command": "true"}, "Done.")
        session.reply()
    return session.write(name)


@pytest.mark.parametrize(
    ("low", "high", "said"),
    [
        (1, 2, "saved between $1.00 and $2.00 of $10.00 (10.0% to 20.0%)"),
        (-2, -1, "added between $1.00 and $2.00 to $10.00 (10.0% to 20.0%)"),
        (-2, 1, "saved up to $1.00 or added up to $2.00 on a bill of $10.00"),
        (1.999, 2, "saved $2.00 of $10.00 (20.0%)"),
        (None, 2, "saved $2.00 of $10.00 (20.0%)"),
    ],
)
def test_wording(low, high, said):
    assert ranges.saves(low, high, 10) == said
    assert ("not certain" in ranges.explained(low, high)) == (low == -2 and high == 1)


@pytest.mark.parametrize("by", [each for each in GROUPINGS if each != "section"])
def test_the_cautious_rows_add_up_to_one_total(by):
    path, grouping = heavily_cut(), [] if by == "source" else [f"--by-{by}"]
    report = document("savings", path, *ONLY_SIFT, *grouping)
    cautious = document("replay", path, "--sift", "--policy", "recorded")["total"]
    assert cautious["saved_cost_cautious"] < cautious["saved_cost_after_retrievals"]
    for found in (report["rows"], [report["total"]]):
        assert sum(row["saved_cost_cautious"] for row in found) == pytest.approx(
            cautious["saved_cost_cautious"]
        )


def test_only_the_tool_that_is_cut_has_a_range():
    found = {row["name"]: row for row in document("savings", heavily_cut(), "--by-tool")["rows"]}
    ends = {
        name: row["saved_cost_after_retrievals"] - row["saved_cost_cautious"]
        for name, row in found.items()
    }
    assert [name for name, width in ends.items() if width] == ["read"]


def test_without_a_cut_there_is_one_figure():
    report = document("savings", heavily_cut(), "--no-sift", "--window", "100k")
    total = report["total"]
    assert total["saved_cost_cautious"] == total["saved_cost_after_retrievals"] != 0
    assert "cautious" not in report["verdict"]


@pytest.mark.parametrize("command", [["savings", *ONLY_SIFT], ["compare", "--scenario", "sift"]])
def test_tables_show_both_ends(command):
    path = heavily_cut()
    (row,) = document(*command, path)["rows"]
    keys = ("cost", "cost_cautious")
    if command[0] == "savings":
        keys = ("saved_cost_cautious", "saved_cost_after_retrievals")
    assert " to ".join(words.dollars(row[key]) for key in keys) in run(*command, path).out


def test_ends_that_are_the_other_way_round_do_not_read_as_a_range():
    row = {"saved_cost_cautious": 3.0, "saved_cost_after_retrievals": 2.0}
    assert cell(row, ranges.column()) == "$3.00 or $2.00"


def test_the_summed_row_has_both_ends():
    paths = [heavily_cut(f"{name}.jsonl") for name in "abc"]
    shown = run("savings", *paths, *ONLY_SIFT, "--by-session", "--top", 1).out
    assert re.search(r"2 more .*\$[\d.]+ to -?\$[\d.]+", shown)


@pytest.mark.parametrize("command", ["savings", "replay"])
def test_sessions_staged_without_the_evidence(command):
    report = document(command, STAGED_BY_0_2_0)
    assert report["total"]["saved_cost_cautious"] is None
    assert "The cautious figure is unknown for 1 session" in report["verdict"]
