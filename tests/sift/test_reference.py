"""Every tool result of the reference sessions, against what sift's own logic made of it."""

import gzip
import json

import pytest

from siftkit.sift.detection import detect
from siftkit.sift.extension import offer
from siftkit.sift.settings import SiftSettings
from siftkit.sift.stash import assumed_folder
from siftkit.sift.strings import well_formed
from tests.shared import SHARED, needs_shared, shared_files

UPSTREAM_LABELS = {
    "json": "json_array",
    "diff": "git_diff",
    "html": "html",
    "search": "search_results",
    "log": "build_output",
    "table": "tabular",
    "config": "structured_config",
    "code": "source_code",
    "text": "plain_text",
}


def simulated_rows(session):
    entries = [json.loads(line) for line in session.read_bytes().splitlines()]
    folder = assumed_folder(entries[0]["id"])
    arguments = {}
    for line, entry in enumerate(entries, start=1):
        message = entry.get("message", {})
        if message.get("role") == "assistant":
            calls = [block for block in message["content"] if block["type"] == "toolCall"]
            arguments.update((call["id"], call["arguments"]) for call in calls)
        if message.get("role") != "toolResult":
            continue
        outcome = offer(message, arguments[message["toolCallId"]], SiftSettings(), folder)
        row = {
            "line": line,
            "tool_call_id": message["toolCallId"],
            "tool": message["toolName"],
            "outcome": outcome.label,
        }
        if outcome.label in ("no-savings", "reformatted", "lossy"):
            text = well_formed("\n".join(block["text"] for block in message["content"]))
            row["detected"] = UPSTREAM_LABELS[detect(text)]
        if outcome.text is not None:
            row |= {"tokens_saved": outcome.tokens_saved, "text": outcome.text}
        if outcome.stash_key is not None:
            assert outcome.text.endswith(f"<<stash:{outcome.stash_key}>>")
        yield row


@needs_shared
@pytest.mark.parametrize(
    "session", shared_files("sessions/real/*.jsonl") + shared_files("sessions/made/*.jsonl")
)
def test_every_result_matches_byte_for_byte(session):
    recorded = gzip.decompress((SHARED / "expected/sift" / f"{session.name}.gz").read_bytes())
    expected = [json.loads(line) for line in recorded.splitlines()]
    for row, expected_row in zip(simulated_rows(session), expected, strict=True):
        assert row == expected_row
