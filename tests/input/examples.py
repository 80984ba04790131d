"""One small session with every kind of entry, and the commands to try on it."""

import base64
import json
import sys

from siftkit.agents.pi.records import ID_WITHOUT_HEADER
from tests.build import Builder, prose, source_code, usage
from tests.cli import run

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

DOCS = "<docs>\n" + prose(300) + "\n</docs>"
# Small enough for the DP policy to compact.
WINDOW = ("--window", "14000", "--keep-recent-tokens", "1000", "--summary-tokens", "100")
REPORTS = [
    ("stats",),
    ("stats", "--context"),
    ("savings", *WINDOW),
    ("savings", "--by-tool"),
    ("replay", *WINDOW),
    ("sections",),
    ("compare", *WINDOW, "--reserve-tokens", "2000"),
    ("diff",),
    ("check", "--max-cost", "0.01", "--max-tool-result-tokens", "100", "--max-risky-edits", "0"),
]
STAGES = [
    ("sift",),
    ("slim",),
    ("mask", "--mask-keep", "1", "--mask-trigger", "1", "--mask-min-free", "1"),
    ("compact", *WINDOW),
]


def varied(size=1000):
    session = Builder(ID_WITHOUT_HEADER)
    session.add("model_change", provider="test", modelId="test-model")
    session.system({"preamble": prose(50), "docs": DOCS}, tools=["read", "bash", "edit"])
    session.user("Please tidy the café's orders.")
    code = source_code(4)
    session.tool("read", {"path": "orders.py"}, code)
    edit = {"path": "orders.py", "edits": [{"oldText": code.split("\n")[12], "newText": "pass"}]}
    session.tool("edit", edit, "Done.")
    fork = session.reply()
    session.turn(tokens=size // 2)
    session.go_to(fork)
    session.add("branch_summary", 30, summary=prose(20), fromId=fork, usage=usage(300, 20))
    session.turn(2, size)
    kept = session.user()
    noise = session.tool("bash", {"command": "ls", "timeout": 5}, prose(size // 4))
    session.reply()
    session.edit(noise, "gone")
    session.compaction(kept, 100, usage=usage(3000, 100))
    session.add("custom_message", 5, customType="note", content="Mind the gap.", display=True)
    session.message("bashExecution", 10, command="pwd", output="/project", exitCode=0)
    session.turn(3, 2 * size)
    warm = usage(0, 1, session.cached)
    session.add("usage", provider="test", model="test-model", usage=warm)
    session.entries[-1]["kind"] = "cache_warm"
    session.turn(tokens=size)
    return session


def objects(session):
    return json.loads(json.dumps([session.header, *session.entries]))


def short(session_id="short", **header):
    """A prompt at line 2, a call at 3, its result at 4 and an answer at 5; then the same again."""
    session = Builder(session_id, **header)
    session.turn(tokens=100)
    session.turn(tokens=100)
    return session


def as_lines(entries, **layout):
    return "".join(json.dumps(entry, **layout) + "\n" for entry in entries).encode()


def saved(data, name="session.jsonl"):
    with open(name, "wb") as file:
        file.write(data)
    return name


def as_html(entries, leaf=None):
    data = {"header": entries[0], "entries": entries[1:], "leafId": leaf or entries[-1]["id"]}
    script = b'<script id="session-data" type="application/json">%s</script>'
    return b"<!DOCTYPE html>\n<html>" + script % base64.b64encode(json.dumps(data).encode())


def outputs(path, reports=REPORTS, stages=STAGES):
    """All that the reports say of a file, and what `savings` says of each stage's output."""
    found = {}
    for command in reports:
        result = run(*command, "--format", "json", "--no-cache", "-v", path)
        found[command] = result.status, result.out, result.err
    for command in stages:
        staged = run(*command, "-v", path)
        result = run("savings", "--format", "json", "-v", stdin=staged.data)
        found[command] = max(staged.status, result.status), result.out, staged.err + result.err
    return {
        command: (status, out.replace(str(path), "FILE"), err.replace(str(path), "FILE"))
        for command, (status, out, err) in found.items()
    }


def as_events(entries):
    """What `pi --mode json` prints while it records these entries."""
    events = [entries[0], {"type": "agent_start"}]
    for entry in entries[1:]:
        if entry["type"] == "message":
            stages = ("message_start", "message_update", "message_end", "turn_end")
            events += [{"type": stage, "message": entry["message"]} for stage in stages]
        elif entry["type"] == "compaction":
            result = {key: entry.get(key) for key in ("summary", "firstKeptEntryId", "usage")}
            events += [{"type": "compaction_start"}, {"type": "compaction_end", "result": result}]
        else:
            events.append({"type": "entry_appended", "entry": entry})
    return [*events, {"type": "agent_end", "messages": []}]
