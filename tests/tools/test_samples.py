"""The sample sessions are what the generator writes, and have what their README promises."""

import ast
from itertools import pairwise

import orjson
import pytest
import tree_sitter
import tree_sitter_typescript

import siftkit
from tools.madeup.dice import Dice
from tools.madeup.languages import PYTHON, TYPESCRIPT
from tools.madeup.source import SourceFile
from tools.make_samples import SAMPLES, SAMPLES_FOLDER, write_samples


def entries(name):
    return [orjson.loads(line) for line in (SAMPLES_FOLDER / name).read_bytes().splitlines()]


def messages(name, role):
    found = (entry["message"] for entry in entries(name) if entry["type"] == "message")
    return [message for message in found if message["role"] == role]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.jsonl")}


def test_committed_samples_are_what_the_generator_writes(tmp_path):
    write_samples(tmp_path)
    written, committed = contents(tmp_path), contents(SAMPLES_FOLDER)
    stale = [name for name in written | committed if written.get(name) != committed.get(name)]
    assert stale == [], "run: python -m tools.make_samples"


def test_samples_stay_small():
    assert sum(map(len, contents(SAMPLES_FOLDER).values())) < 6_000_000


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_says_that_it_is_made_up(name):
    (info,) = (entry for entry in entries(name) if entry["type"] == "session_info")
    assert info["name"].endswith(" (made up)")


@pytest.mark.parametrize("name", SAMPLES)
def test_cache_is_lost_after_five_minutes_or_with_the_model_and_only_then(name):
    for before, reply in pairwise(messages(name, "assistant")):
        expired = reply["timestamp"] - before["timestamp"] > 300_000
        assert (reply["usage"]["cacheRead"] == 0) == (expired or reply["model"] != before["model"])


def test_the_history_spans_two_projects_and_two_months():
    headers = [entries(name)[0] for name in SAMPLES]
    assert len({each["cwd"] for each in headers}) == 2
    assert len({each["timestamp"][:7] for each in headers}) == 2


def test_tune_advises_a_size_that_holds_on_the_unseen_sessions():
    first = siftkit.tune(SAMPLES_FOLDER).extra["steps"][0]
    assert first["name"] == "compact-at"
    checks = ("saved_on_unseen_sessions", "saved_without_best_two", "saved_if_loss_doubled")
    assert all(first[name] > 1 for name in checks)


@pytest.mark.parametrize("name", ["refactor.jsonl", "debugging.jsonl", "compacted-migration.jsonl"])
def test_edits_quote_text_that_the_model_has_seen(name):
    seen, quoted = "", []
    for entry in entries(name):
        for block in entry.get("message", {}).get("content", []):
            arguments = block.get("arguments", {})
            for edit in arguments.get("edits", []):
                quoted.append(all(line in seen for line in edit["oldText"].split("\n")))
                seen += edit["newText"]
            seen += block.get("text", "") + arguments.get("content", "")
    assert quoted
    assert all(quoted)


def test_refactor_nearly_fills_its_window():
    replies = messages("refactor.jsonl", "assistant")
    run_ends = [reply["usage"]["totalTokens"] for reply in replies if reply["stopReason"] == "stop"]
    assert len(replies) >= 150
    assert run_ends == sorted(run_ends)
    assert run_ends[-6] > 0.6 * 200_000
    assert 170_000 < run_ends[-1] < 200_000 - 16_384


@pytest.mark.parametrize("name", [".", "refactor.jsonl"])
def test_each_extension_has_something_to_show(name):
    path = SAMPLES_FOLDER / name
    saving = [row["name"] for row in siftkit.savings(path).rows if row["saved_cost"] > 0]
    assert saving == ["sift", "docs", "compaction"]
    assert any(row["risky_edits"] for row in siftkit.savings(path, by="tool").rows)
    assert any(row["decision"] == "compact" for row in siftkit.replay(path).rows)


def test_openai_sample_has_no_cache_writes():
    replies = messages("debugging.jsonl", "assistant")
    assert {reply["usage"]["cacheWrite"] for reply in replies} == {0}


def test_migration_has_a_billed_compaction_and_a_branch():
    _, *body = entries("compacted-migration.jsonl")
    (compaction,) = (entry for entry in body if entry["type"] == "compaction")
    assert compaction["usage"]["cost"]["total"] > 0
    assert sum(entry["parentId"] != before["id"] for before, entry in pairwise(body)) == 1


def parses_as_typescript(text):
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_typescript.language_typescript()))
    return not parser.parse(text.encode()).root_node.has_error


@pytest.mark.parametrize(
    ("language", "parses"), [(PYTHON, ast.parse), (TYPESCRIPT, parses_as_typescript)]
)
def test_edits_apply_and_leave_source_that_parses(language, parses):
    for seed in range(20):
        file = SourceFile(Dice(str(seed)), language, "parcel", functions=8)
        for edit in [file.edit_head, file.edit_body] * 3:
            before, change = file.text, edit()
            assert before.count(change.old) == 1
            assert before.replace(change.old, change.new) == file.text
        assert parses(file.text)
