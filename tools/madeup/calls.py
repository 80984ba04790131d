"""Calls of Pi's built-in tools, each with the result that Pi would record for it."""

import base64
import struct
import zlib
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

from tools.madeup.dice import Dice
from tools.madeup.recorder import Json, text_block
from tools.madeup.source import Edit

_MAX_LINES, _MAX_BYTES = 2000, 51_200
_IMAGE_WIDTH = 1024


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Json
    content: list[Json]
    details: Json | None = None
    failed: bool = False


def bash(command: str, output: str, status: int = 0) -> Call:
    if status:
        output += f"\n\nCommand exited with code {status}"
    return Call("bash", {"command": command}, [text_block(output)], failed=bool(status))


def read(path: str, text: str) -> Call:
    lines = text.split("\n")
    ends = list(accumulate(len(line.encode()) + 1 for line in lines))
    shown = min(bisect_right(ends, _MAX_BYTES + 1), _MAX_LINES)
    if shown == len(lines):
        return Call("read", {"path": path}, [text_block(text)])
    head = "\n".join(lines[:shown])
    by_bytes = shown < _MAX_LINES
    truncation = {
        "content": head,
        "truncated": True,
        "truncatedBy": "bytes" if by_bytes else "lines",
        "totalLines": len(lines),
        "totalBytes": ends[-1] - 1,
        "outputLines": shown,
        "outputBytes": ends[shown - 1] - 1,
    }
    notice = (
        f"[Showing lines 1-{shown} of {len(lines)}{' (50.0KB limit)' if by_bytes else ''}. "
        f"Use offset={shown + 1} to continue.]"
    )
    content = [text_block(f"{head}\n\n{notice}")]
    return Call("read", {"path": path}, content, {"truncation": truncation})


def read_part(path: str, text: str, offset: int, limit: int) -> Call:
    lines = text.split("\n")
    end = offset - 1 + limit
    part = "\n".join(lines[offset - 1 : end])
    if end < len(lines):
        part += f"\n\n[{len(lines) - end} more lines in file. Use offset={end + 1} to continue.]"
    return Call("read", {"path": path, "offset": offset, "limit": limit}, [text_block(part)])


def read_missing(cwd: str, path: str) -> Call:
    error = f"ENOENT: no such file or directory, access '{cwd}/{path}'"
    return Call("read", {"path": path}, [text_block(error)], failed=True)


def read_image(dice: Dice, path: str, encoded_bytes: int) -> Call:
    data = base64.b64encode(_noise_png(dice, encoded_bytes * 3 // 4)).decode()
    image = {"type": "image", "data": data, "mimeType": "image/png"}
    return Call("read", {"path": path}, [text_block("Read image file [image/png]"), image])


def edit(path: str, change: Edit) -> Call:
    arguments = {"path": path, "edits": [{"oldText": change.old, "newText": change.new}]}
    details = {
        "diff": "\n".join(change.marked_lines()),
        "patch": f"--- {path}\n+++ {path}\n{change.hunk()}\n",
        "firstChangedLine": change.line,
    }
    done = text_block(f"Successfully replaced 1 block(s) in {path}.")
    return Call("edit", arguments, [done], details)


def write(path: str, text: str) -> Call:
    done = text_block(f"Successfully wrote to {path}")
    return Call("write", {"path": path, "content": text}, [done])


def _noise_png(dice: Dice, size: int) -> bytes:
    """A valid picture of about that many bytes."""
    height = size // (3 * _IMAGE_WIDTH)
    rows = b"".join(b"\0" + dice.noise(3 * _IMAGE_WIDTH) for _ in range(height))
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", _IMAGE_WIDTH, height, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(rows, level=0),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
