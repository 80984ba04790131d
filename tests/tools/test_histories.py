import base64

import orjson
import pytest

from benchmarks import histories


def entries(path):
    return [orjson.loads(line) for line in path.read_bytes().splitlines()]


def messages(path, role):
    found = (entry["message"] for entry in entries(path) if entry["type"] == "message")
    return [message for message in found if message["role"] == role]


def test_history_has_the_size_asked_for_and_repeats_no_long_result(tmp_path):
    paths = histories.history(tmp_path, 4)
    assert sorted(paths) == sorted(tmp_path.rglob("*.jsonl"))
    assert 4_000_000 <= sum(path.stat().st_size for path in paths) < 5_000_000
    assert len({entries(path)[0]["id"] for path in paths}) == len(paths) > 1
    results = [result for path in paths for result in messages(path, "toolResult")]
    texts = [text for result in results if len(text := result["content"][0]["text"]) >= 200]
    assert len(set(texts)) == len(texts) > 100


@pytest.mark.parametrize("requests", [1, 2, 57])
def test_long_session_has_exactly_the_requests_asked_for(tmp_path, requests):
    path = tmp_path / "long.jsonl"
    histories.main(["long", str(path), str(requests)])
    assert len(messages(path, "assistant")) == requests


def test_long_session_is_compacted_at_the_threshold(tmp_path):
    path = tmp_path / "long.jsonl"
    histories.long_session(path, 1500)
    before = [entry["tokensBefore"] for entry in entries(path) if entry["type"] == "compaction"]
    assert len(before) >= 2
    assert min(before) > 200_000 - 16_384
    assert max(reply["usage"]["totalTokens"] for reply in messages(path, "assistant")) < 200_000


def test_image_session_is_mostly_pictures(tmp_path):
    path = tmp_path / "images.jsonl"
    histories.image_session(path, 5)
    blocks = [block for result in messages(path, "toolResult") for block in result["content"]]
    images = [block["data"] for block in blocks if block["type"] == "image"]
    assert sum(map(len, images)) > 0.95 * path.stat().st_size >= 0.95 * 5_000_000
    for image in images:
        assert 1_000_000 <= len(image) <= 3_000_000
        assert base64.b64decode(image).startswith(b"\x89PNG")
