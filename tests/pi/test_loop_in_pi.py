"""Real Pi runs, `tune --write` changes it, it runs again, and `tune` gives the real difference."""

import json
from pathlib import Path

import pytest

from tests.build import RATES, prose
from tests.cli import document, rows
from tests.pi.scripted import run_pi, scripted_model
from tests.pi.test_pi_agrees import pytestmark as pytestmark
from tests.tune.histories import configure

CALLS, RESULT_TOKENS = 110, 2000


def test_the_reported_saving_is_the_real_one():
    agent = configure({})
    Path("large.txt").write_text("\n".join(prose(25, line) for line in range(RESULT_TOKENS // 26)))
    with scripted_model() as server:
        provider = {
            "baseUrl": f"http://127.0.0.1:{server.server_port}",
            "api": "anthropic-messages",
            "apiKey": "none",
            "models": [{"id": "large", "contextWindow": 1_000_000, "cost": RATES}],
        }
        (agent / "models.json").write_text(json.dumps({"providers": {"scripted": provider}}))
        run_pi(server, "scripted", "large", CALLS, keeps_session=True)
        assert document("tune", "--write")["written"]
        said, requests = run_pi(server, "scripted", "large", CALLS, keeps_session=True)
    assert said == "Finished." and "summary" in dict(requests)
    before, after = (row["cost"] for row in sorted(rows("stats"), key=lambda row: row["started"]))
    since = document("tune")["since_change"]
    assert (since["outcome"], since["sessions"]) == ("saved", 1)
    assert since["cost"] == pytest.approx(after)
    assert since["saved_cost_at_most"] == pytest.approx(before - after, rel=0.03)
