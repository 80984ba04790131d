"""The bill, against Pi's own figures."""

import json

import numpy as np
import pytest

from siftkit.errors import NotASession
from tests.cli import document, pipe, rows, run
from tests.shared import SHARED, needs_shared, shared_files
from tests.simulate import simulation, usages

pytestmark = needs_shared
BUCKETS = {
    "input": "input",
    "output": "output",
    "cacheRead": "cache_read",
    "cacheWrite": "cache_write",
}


@pytest.mark.parametrize("path", shared_files("sessions/real/*.jsonl"))
def test_real_totals(path):
    lines = (SHARED / "expected/totals.jsonl").read_text().splitlines()
    (expected,) = [row for row in map(json.loads, lines) if row.pop("file") == path.name]
    (row,) = rows("stats", path)
    assert {key: row[key] for key in expected} == pytest.approx(expected, abs=1e-6, rel=0)


@pytest.mark.parametrize("path", shared_files("sessions/recorded/*.expected.json"))
def test_pis_own_figures(path):
    expected = json.loads(path.read_text())
    report = document("stats", "--by-model", str(path).replace(".expected.json", ".jsonl"))
    total, waste = report["total"], expected["cacheWaste"]
    assert {name: total[f"{key}_tokens"] for name, key in BUCKETS.items()} == {
        name: expected["stats"]["tokens"][name] for name in BUCKETS
    }
    by_model = {each["key"]: each["cost"] for each in expected["costByModel"]}
    assert {row["model"]: row["recorded_cost"] for row in report["rows"]} == pytest.approx(by_model)
    assert (total["cache_misses"], total["missed_tokens"]) == (
        waste["missCount"],
        waste["missedTokens"],
    )
    assert total["missed_cost"] == pytest.approx(waste["missedCost"])


@pytest.mark.parametrize("folder", shared_files("sessions/edge/*"))
def test_edge_folders(folder):
    assert sum(row["output_tokens"] for row in rows("stats", folder)) == 110


def test_zero_cost_is_not_shown_as_free():
    folder = SHARED / "sessions/edge/zero-cost"
    assert rows("stats", folder)[0]["unpriced_tokens"] == 1110
    for command in ("stats", "savings", "replay", "sections", "compare"):
        shown = run(command, folder).out
        assert "unpriced" in shown and "$0.00" not in shown, command


def test_a_fork_is_billed_once():
    tree, fork = (SHARED / f"sessions/recorded/{name}.jsonl" for name in ("tree", "fork"))
    new = json.loads(fork.with_suffix(".expected.json").read_text())["requests"]
    assert rows("stats", fork, tree)[0]["cost"] == pytest.approx(sum(each["cost"] for each in new))


@pytest.mark.parametrize(
    "path", [each for each in shared_files("sessions/**/*.jsonl") if "/agents/" not in each.id]
)
def test_no_change_gives_back_every_request(path):
    try:
        model = simulation(path.read_bytes())
    except NotASession:
        assert "subagent-artifacts" in str(path)
        return
    priced, ledger = model.recorded.priced, model.ledger
    recorded = [ledger.steps[position].usage for position in ledger.requests]
    assert np.array_equal(
        np.column_stack([priced.plain, priced.read, priced.write, priced.cost]),
        np.reshape(
            [
                (each.input, each.cache_read, each.cache_write, each.cost.billed)
                for each in recorded
            ],
            (-1, 4),
        ),
    )
    if path.name != "events.jsonl" and "edge" not in path.parts:
        assert usages(pipe(path, ["compact", "--policy", "recorded"])) == usages(path.read_bytes())
