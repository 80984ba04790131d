"""The settings that `tune` prints do in real Pi what it says."""

import json
from pathlib import Path

from tests.build import prose
from tests.cli import document
from tests.pi.scripted import run_pi, scripted_model
from tests.pi.test_pi_agrees import pytestmark as pytestmark
from tests.tune.histories import configure, history

RESULT_TOKENS = 10_000


def test_pi_compacts_at_the_advised_size_and_leaves_a_smaller_model_alone():
    agent = configure({})
    Path("large.txt").write_text("\n".join(prose(25, line) for line in range(RESULT_TOKENS // 26)))
    history(count=4, models=["large"])
    for file in Path("sessions").iterdir():
        file.write_text(file.read_text().replace('"provider":"anthropic"', '"provider":"scripted"'))
    with scripted_model() as server:
        provider = {
            "baseUrl": f"http://127.0.0.1:{server.server_port}",
            "api": "anthropic-messages",
            "apiKey": "none",
            "models": [
                {"id": "large", "contextWindow": 1_000_000},
                {"id": "small", "contextWindow": 96_000},
            ],
        }
        (agent / "models.json").write_text(json.dumps({"providers": {"scripted": provider}}))
        small_before = run_pi(server, "scripted", "small", 12)
        report = document("tune", "sessions")
        configure(report["pi_settings"])
        said, requests = run_pi(server, "scripted", "large", 30)
        assert run_pi(server, "scripted", "small", 12) == small_before
    options = report["replay_options"]
    size = int(options[options.index("--compact-at") + 1])
    kinds = [kind for kind, _ in requests]
    assert (said, kinds.count("work")) == ("Finished.", 31)
    assert size - 1.1 * RESULT_TOKENS < requests[kinds.index("summary") - 1][1] <= size
    assert max(prompt for _, prompt in requests) <= size
    assert "summary" in [kind for kind, _ in small_before[1]]
