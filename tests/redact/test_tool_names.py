"""A tool's name is kept only if the tool was declared or called with success."""

import gzip
from pathlib import Path

import pytest

from tests.build import Builder
from tests.cli import pipe, rows, run

INVENTED = ["admin:hunter2", "clients/acme-merger", "payroll-2026.xlsx"]
UNANSWERED = "made-up-login"
OLD = Path(__file__).parents[1] / "pipe/format2"


def with_invented_tools():
    session = Builder()
    session.system({"preamble": "Hello."}, ["declared"])
    session.user()
    for name in [*INVENTED, "declared", "works_later", "edit"]:
        session.tool(name, {}, "That failed.", isError=True)
    session.tool("works_later", {}, "Done.")
    session.reply(calls=[(UNANSWERED, {})], stop="aborted")
    return session


def _leaked(data):
    return [name for name in [*INVENTED, UNANSWERED] if name.encode() in data]


def test_only_real_tools_are_named():
    names = {row["name"] for row in rows("stats", "--context", with_invented_tools().write())}
    tools = {name.removeprefix("results: ") for name in names if name.startswith("results: ")}
    assert tools == {"declared", "works_later", "edit", "not-a-name"}


def test_no_shared_or_stored_file_names_an_invented_one(monkeypatch):
    monkeypatch.setenv("SIFTKIT_CACHE_DIR", "cache")
    path = with_invented_tools().write()
    assert run("report", path, "-o", "page.html").status == 0
    assert run("check", path, "--write-baseline", "baseline.json").status == 0
    cached = [each for each in Path("cache").rglob("*") if each.is_file()]
    assert cached
    for file in [Path("page.html"), Path("baseline.json"), *cached]:
        assert _leaked(file.read_bytes()) == [], file
    redacted = pipe(path, ["redact"])
    assert _leaked(redacted) == []
    assert redacted.count(b'"name":"works_later"') == 2


@pytest.mark.parametrize("kind", ["redacted", "staged"])
def test_those_that_an_earlier_release_stored_are_forgotten(kind):
    path = OLD / f"invented-tools-{kind}.jsonl.gz"
    assert _leaked(gzip.decompress(path.read_bytes()))
    context = run("stats", "--context", "--all", path).data
    assert (_leaked(context), b"declared" in context) == ([], True)
    assert _leaked(run("report", path, "-o-").data) == []
    if kind == "redacted":
        assert _leaked(pipe(path, ["redact"])) == []
