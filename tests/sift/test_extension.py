import json
import pickle
import subprocess
import sys

import pytest

from siftkit.sift.extension import Outcome, offer, query_for, sift_details, source_path
from siftkit.sift.settings import SiftSettings
from siftkit.sift.stash import marker, stash_key
from tests.shared import ROOT
from tests.sift.samples import KEPT_PROSE, PROSE, lines, numbered


def result(*texts, **fields):
    return {"toolName": "bash", "content": [{"type": "text", "text": t} for t in texts], **fields}


def outcome_of(message, **settings):
    return offer(message, {}, SiftSettings(**settings), "/s")


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("error", {"isError": True}),
        ("non-text", {}),
        ("non-text", {"content": PROSE}),
        ("non-text", result()),
        ("non-text", result(PROSE, None)),
        ("non-text", {"content": [{"type": "image", "text": PROSE}]}),
        ("non-text", {"content": [PROSE], "toolName": "sift_retrieve"}),
        ("excluded", result("", toolName="sift_retrieve")),
        ("truncated", result("", details={"truncation": {"truncated": True}})),
        ("empty", result("", details={"truncation": {"truncated": 1}})),
        ("empty", result("", details={"truncation": True}, toolName=[])),
        ("too-short", result("", "", details="text")),
        ("too-short", result("x" * 199)),
        ("no-savings", result("é" * 100)),
        ("no-savings", result("\ud800" * 67)),
        ("already-marked", result(PROSE + marker("A" * 24))),
    ],
)
def test_skip_rules(label, message):
    assert outcome_of(message) == Outcome(label)


def test_settings():
    assert outcome_of(result(PROSE), excluded_tools=frozenset({"bash"})).label == "excluded"
    assert outcome_of(result(PROSE), excluded_tools=frozenset({"Bash"})).label == "lossy"
    assert outcome_of(result(PROSE), min_length=len(PROSE) + 0.5).label == "too-short"
    assert outcome_of(result(PROSE), min_length=len(PROSE)).label == "lossy"


def test_a_lossy_outcome():
    key = stash_key(PROSE)
    outcome = outcome_of(result(*PROSE.split("\n")))
    assert outcome == Outcome("lossy", KEPT_PROSE + marker(key), 134, key, {key: PROSE}, "text")
    assert pickle.loads(pickle.dumps(outcome)) == outcome
    assert list(sift_details({"siftLossy": 0, "a": 1}, outcome).items()) == [
        ("siftLossy", True),
        ("a", 1),
        ("siftCompressed", True),
        ("siftTokensSaved", 134),
        ("siftStashKey", key),
    ]


def test_a_reformatted_outcome():
    outcome = outcome_of(result('{"a":' + " " * 600 + "1}"))
    assert outcome == Outcome("reformatted", '{"a":1}', 180, kind="json")
    assert sift_details(["not an object"], outcome) == {
        "siftCompressed": True,
        "siftTokensSaved": 180,
        "siftLossy": False,
    }


def test_lone_surrogates_reach_the_core_as_replacement_characters():
    outcome = offer(result(PROSE + "\ud83d"), {"command": "\udc00"}, SiftSettings(), "/\udc80")
    assert list(outcome.stashed.values()) == [PROSE + "\ufffd"]


def test_markers_made_inside_mixed_content_are_dead():
    rows = json.dumps([{"body": f"{n} " * 200} for n in range(5)])
    outcome = outcome_of(result(lines("See:", rows, PROSE, PROSE)))
    assert (outcome.kind, outcome.dead_markers, len(outcome.stashed)) == ("mixed", 5, 1)


def test_placeholders_leak_from_mixed_content():
    text = lines("<note>hi</note> {{CMPR_TAG_7}}", "[1]", PROSE)
    outcome = outcome_of(result(text))
    assert outcome.text == lines(
        "{{CMPR_TAG_0_0}} {{CMPR_TAG_7}}", "[1]", KEPT_PROSE + marker(stash_key(text))
    )
    assert outcome.leaked_placeholders == 1


@pytest.mark.parametrize(
    ("tool", "arguments", "query"),
    [
        ("bash", {"command": " ls "}, "shell command output:  ls "),
        ("powershell", {"command": 5}, "shell command output: "),
        ("read", {"path": "", "filePath": "a"}, "file content of a"),
        ("ls", {"filePath": "a"}, "directory listing of "),
        ("find", {"pattern": "*.py"}, "find results for *.py"),
        ("websearch", {"query": "x"}, "web fetch/search output"),
        ("Read", {"path": "a"}, "tool Read output"),
    ],
)
def test_the_query_comes_from_the_call(tool, arguments, query):
    assert query_for(tool, arguments) == query


@pytest.mark.parametrize(
    ("tool", "arguments", "path"),
    [
        ("read", {"path": "a.py", "offset": None}, "a.py"),
        ("read", {"path": "a.py", "offset": 0}, None),
        ("read", {"path": "a.py", "limit": 9}, None),
        ("read", {}, None),
        ("edit", {"path": "a.py"}, None),
    ],
)
def test_only_a_whole_read_has_a_source_path(tool, arguments, path):
    assert source_path(tool, arguments) == path


@pytest.mark.parametrize(
    ("text", "loaded"),
    [
        ("short", []),
        (PROSE, ["siftkit.sift.pipeline"]),
        (
            lines(numbered("def f{}():\n    return 1", 40)),
            ["siftkit.sift.pipeline", "tree_sitter", "tree_sitter_python"],
        ),
    ],
    ids=["skipped", "text", "python"],
)
def test_only_what_is_needed_is_imported(text, loaded):
    watched = "click regex siftkit.sift.pipeline tree_sitter tree_sitter_go tree_sitter_python"
    script = (
        "import sys; from siftkit.sift.extension import offer, SiftSettings;"
        f"offer({result(text)!r}, {{}}, SiftSettings(), '/s');"
        f"print(*(name for name in {watched.split()} if name in sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert printed.split() == loaded
