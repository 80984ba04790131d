"""Damaging sessions at random, and what must hold whatever the damage."""

import copy
import json

from tests.cli import run
from tests.input.examples import REPORTS, STAGES, as_lines

_NUMBERS = (0, -1, 1, 3, 0.5, 1e-320, 10**6, 10**9, 10**12, 2**63, 10**30, 1e308, float("nan"))
_TEXTS = ("", "x", "\ud83d", "\x1b[2J\x9b", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59Z")
_WORDS = (
    *("session", "message", "compaction", "usage", "context_edit", "custom", "branch_summary"),
    *("entry_appended", "message_end", "compaction_end", "custom_message", "pi-docs"),
    *("assistant", "toolResult", "system", "user", "compactionSummary", "hookMessage"),
    *("text", "image", "thinking", "toolCall", "error", "aborted", "toolUse", "sift_retrieve"),
    *("siftkit-replaced-compaction", "00000002", "00000005", "0000000e"),
)
_SHAPES = (None, True, [], {}, [None], [[]], [{}], ["x"], {"type": []}, {"\ud83d": {"x": 1}})
VALUES = (*_NUMBERS, *_TEXTS, *_WORDS, *_SHAPES)
_KEYS = (
    *("siftkit", "usage", "details", "entry", "result", "systemMessage", "toolsRemoved", "data"),
    *("firstKeptEntryIndex", "responseModel", "cacheWrite1h", "errorMessage", "fromHook"),
)
_BYTES = (b"\n", b"\0", b"\xff", b"\xc3", b'"', b"\\", b"{", b"}", b"[", b"\r", b"\\ud800", b"9")
COMMANDS = (
    *REPORTS,
    *STAGES,
    ("stats", "--accuracy"),
    ("stats", "--by-day"),
    ("savings", "--by-model", "--mask", "--mask-trigger", "1", "--mask-min-free", "1"),
    ("replay", "--policy", "optimal", "--window", "30000", "--keep-recent-tokens", "500"),
    ("replay", "--explain", "1"),
    ("check", "--min-savings-percent", "1", "--max-section-tokens", "docs=0", "--no-overflow"),
)
FORMATS = ("table", "json", "csv", "markdown")


def places(value):
    """Every container in a JSON value with each of its keys, outermost first."""
    found, waiting = [], [value]
    for holder in waiting:
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        found += [(holder, key) for key in keys]
        waiting += [holder[key] for key in keys if isinstance(holder[key], dict | list)]
    return found


def with_other_values(entries, below):
    """`below(n)` picks a number from 0 to n - 1."""
    entries = json.loads(json.dumps(entries))
    for _ in range(1 + below(6)):
        every = places(entries)
        holder, key = every[below(len(every))]
        other, other_key = every[below(len(every))]
        donated = copy.deepcopy(other[other_key] if below(4) == 0 else VALUES[below(len(VALUES))])
        action = below(8)
        if action == 0 and len(every) > 1 and holder is not entries:
            del holder[key]
        elif action == 1 and isinstance(holder, dict):
            holder[_KEYS[below(len(_KEYS))]] = donated
        elif action == 2:
            entries.insert(below(len(entries)), entries.pop(below(len(entries))))
        elif action == 3:
            entries.insert(below(len(entries)), copy.deepcopy(entries[below(len(entries))]))
        else:
            holder[key] = donated
    return as_lines(entries)


def with_other_bytes(data, below):
    for _ in range(1 + below(5)):
        start = below(len(data) + 1)
        end = start + (0, 1, 20, 2000)[below(4)]
        copied = below(len(data) + 1)
        new = (b"", _BYTES[below(len(_BYTES))], data[copied : copied + 500])[below(3)]
        data = data[:start] + new + data[end:]
    return data


def survives(command, data, form="table"):
    """No exception, a documented status, nothing active printed, and stages that read back."""
    is_stage = command in STAGES
    result = run(*command, *([] if is_stage else ["--format", form]), stdin=data)
    assert result.status in ((0, 1, 2) if command[0] == "check" else (0, 2))
    assert result.status != 2 or result.err.splitlines()[-1].startswith("error: ")
    assert not {"\x1b", "\x9b"} & set(result.out + result.err)
    if is_stage and result.status == 0:
        again = run("savings", stdin=result.data)
        assert again.status == 0, again.err
    return result
