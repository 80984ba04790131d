"""Sessions that a release staged open whole, with the figures that it gave. Never remake them."""

import gzip
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cli import document, pipe, run
from tests.input.examples import saved, short
from tests.redact.compare import views
from tests.shared import SAMPLES
from tests.simulate import entries

HERE = Path(__file__).parent
FIGURES = {
    HERE / folder / name: figures
    for folder in ("format1", "format2", "format3")
    for name, figures in json.loads((HERE / folder / "figures.json").read_text()).items()
}
every_file = pytest.mark.parametrize("path", FIGURES, ids=lambda p: f"{p.parent.name}/{p.name}")
STAGES = ["sift", "slim", "mask", "compact"]
WIDE = "--window=200k"
LACKING = "only sift's loss is charged"


def _data(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def _ran(path):
    return entries(_data(path))[0]["siftkit"]["stages"]


def _assert_figures(figures, data):
    assert document("stats", stdin=data)["total"]["cost"] == pytest.approx(figures["bill"])
    saved_cost = {row["name"]: row["saved_cost"] for row in document("savings", stdin=data)["rows"]}
    assert saved_cost == pytest.approx(figures["saved_cost"])


@every_file
def test_the_bill_and_the_saving_before_loss_are_the_same(path):
    _assert_figures(FIGURES[path], path.read_bytes())


@every_file
def test_all_that_was_charged_as_loss_still_is(path):
    total = document("savings", path)["total"]
    for count in ("retrievals", "risky_edits"):
        assert total.get(count, 0) >= FIGURES[path][count]
    was = FIGURES[path]["saved_cost_after_retrievals"]
    assert total["saved_cost_after_retrievals"] <= was + 1e-9


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
@pytest.mark.parametrize("name", ["format1/all-four.jsonl", "format2/all-four.jsonl.gz"])
def test_after_jq(name):
    path = HERE / name
    sorted_keys = subprocess.run(["jq", "-S", "."], input=_data(path), capture_output=True).stdout
    _assert_figures(FIGURES[path], sorted_keys)


@every_file
def test_every_report_opens_it(path):
    others = [("replay",), ("sections",), ("compare", WIDE), ("tune",), ("report", WIDE, "-o-")]
    savings = [(*view, "--sift", "--slim") for view in views("savings")]
    budgets = ("--max-cost", 99, "--max-risky-edits", 99, "--min-savings-percent", -99)
    for report in [*views("stats"), *savings, *others, ("check", *budgets, WIDE)]:
        result = run(*report, path)
        assert result.status == 0, (report, result.err)


@every_file
def test_every_later_stage_takes_it(path):
    last = max(
        (STAGES.index(name) for name in _ran(path) if name in ("mask", "compact")), default=0
    )
    for stage in [name for name in STAGES[last:] if name not in _ran(path)] or ["compact"]:
        data = pipe(path, [stage])
        assert entries(data)[0]["siftkit"]["format"] == 3
        assert document("stats", stdin=data)["total"]["cost"] == pytest.approx(
            FIGURES[path]["bill"]
        )
        assert run("savings", stdin=data).status == 0


@every_file
def test_a_report_says_by_default_where_the_evidence_is_lacking(path):
    """sift's cuts took away the text in which the other uses could be found."""
    lacks = path.parent.name == "format1" and "sift" in _ran(path)
    for report in ("savings", "replay", "compare", "tune"):
        assert (LACKING in run(report, WIDE, path).err) == lacks, report
    assert (LACKING in run("savings", stdin=pipe(path, ["compact"])).err) == lacks
    assert (LACKING in run("check", WIDE, "--min-savings-percent", -99, path).err) == lacks
    page = run("report", WIDE, path, "-o-").out
    assert ("evidence of what summaries" in page) == lacks


def test_a_fork_is_billed_once_across_formats():
    session = short()
    session.header |= {"id": "fork", "timestamp": "2027-01-01T00:00:00Z"}
    session.turn()
    fork = saved(pipe(session.write(), ["slim"]), "fork.jsonl")
    both = document("stats", HERE / "format1/parent.jsonl.gz", fork)["total"]["cost"]
    assert both == pytest.approx(document("stats", fork)["total"]["cost"])


@pytest.mark.parametrize(
    ("name", "stage"),
    [
        ("format1/sift.jsonl.gz", "compact"),
        ("format2/carried.jsonl.gz", "compact"),
        ("format2/redacted.jsonl.gz", "sift"),
    ],
)
def test_the_cautious_figure_is_unknown_where_the_cut_text_is_gone(name, stage):
    for data in (_data(HERE / name), pipe(HERE / name, [stage])):
        assert document("savings", stdin=data)["total"]["saved_cost_cautious"] is None


def test_redacting_again_does_not_make_the_cautious_figure_known():
    data = pipe(HERE / "format2/redacted.jsonl.gz", ["redact"])
    assert document("savings", stdin=data)["total"]["saved_cost_cautious"] is None


def test_the_cautious_figure_is_measured_where_the_text_is_whole():
    def cautious(path):
        total = document("savings", stdin=pipe(path, ["slim"], ["sift"]))["total"]
        return total["saved_cost_cautious"]

    expected = cautious(SAMPLES / "debugging.jsonl")
    assert expected is not None
    assert cautious(HERE / "format2/slim.jsonl.gz") == pytest.approx(expected)
