"""Codex's lines, small enough that their figures can be worked out by hand."""

import io
import json
from datetime import UTC, datetime
from pathlib import Path

from siftkit.history.reading import read_sessions
from tests.cli import document
from tests.shared import SAMPLES, SHARED

RECORDED = SHARED / "sessions/agents/codex"
SAMPLE = SAMPLES / "codex/parcel-weights.jsonl"
START = 1_790_000_000
MODEL = "gpt-6.3-astra"  # $8 in, $40 out, $0.40 to read the cache and $10 to write it


def uuid7(seconds):
    clock = f"{(START + seconds) * 1000:012x}"
    return f"{clock[:8]}-{clock[8:]}-7000-a000-000000000000"


def meta(seconds=0, **fields):
    usual = {"id": uuid7(seconds), "cwd": "/work/shop", "model_provider": "openai"}
    return "session_meta", usual | {"base_instructions": {"text": "Be brief."}} | fields


def event(kind, **fields):
    return "event_msg", {"type": kind, **fields}


def item(kind, **fields):
    return "response_item", {"type": kind, **fields}


def message(role, text):
    return item("message", role=role, content=[{"type": "input_text", "text": text}])


def turn(prompt="Go on.", seconds=0, model=MODEL):
    started = event("task_started", turn_id=uuid7(seconds))
    return [started, ("turn_context", {"model": model}), message("user", prompt)]


def call(name="exec_command", call_id="c", **arguments):
    return item("function_call", name=name, call_id=call_id, arguments=json.dumps(arguments))


def output(text="Done.", call_id="c"):
    return item("function_call_output", call_id=call_id, output=text)


def tokens(prompt, cached=0, written=10):
    return {"input_tokens": prompt, "cached_input_tokens": cached, "output_tokens": written}


def record(prompt, cached=0, written=10, response=None):
    usage = tokens(prompt, cached, written)
    return "token_usage_record", {"response_id": response or f"r{prompt}", "usage": usage}


def count(prompt, total, cached=0, written=10, **info):
    usages = {"last_token_usage": tokens(prompt, cached, written)}
    return event("token_count", info=usages | {"total_token_usage": tokens(total)} | info)


def answer(prompt, cached=0):
    return [message("assistant", "Done."), record(prompt, cached)]


def rollout(*lines, first_ordinal=0, seconds=0):
    """Each line is a type and a payload, or a list of those. They are a second apart."""
    flat = [each for line in lines for each in (line if isinstance(line, list) else [line])]
    written = []
    for at, (kind, payload) in enumerate(flat):
        stamp = datetime.fromtimestamp(START + seconds + at, UTC).isoformat()
        line = {"timestamp": stamp, "ordinal": first_ordinal + at, "type": kind, "payload": payload}
        written.append(json.dumps(line, separators=(",", ":")) + "\n")
    return "".join(written).encode()


def saved(data, folder=".", seconds=0):
    path = Path(folder, f"rollout-2026-09-21T00-00-00-{uuid7(seconds)}.jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def read(data):
    (session,) = read_sessions(io.BytesIO(data), "file")
    return session


def total(*arguments, stdin=None):
    return document(*arguments, stdin=stdin)["total"]
