"""These are the benchmark's inputs. Made-up ones are kept until their folder is deleted."""

import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import output_of

ROOT = Path(__file__).resolve().parents[1]
REAL_SESSIONS = ROOT.parent / "shared" / "sessions" / "real"
_SHAPE_COUNTS = {
    "compactions": 100,
    "branches": 400,
    "changed-branches": 600,
    "tools": 300,
    "models": 200,
    "sections": 200,
}


class MadeUp(NamedTuple):
    """A made-up input is written by `python -m benchmarks.MAKER PATH SIZE`."""

    description: str
    maker: str
    size: int

    @property
    def is_folder(self) -> bool:
        return self.maker.endswith("history")


MADE_UP = {
    "1gb": MadeUp("1 GB of Pi sessions", "histories history", 1000),
    "pi": MadeUp("100 MB of Pi sessions", "histories history", 100),
    "claude": MadeUp("100 MB of Claude Code sessions", "claude_history", 100),
    "codex": MadeUp("100 MB of Codex sessions", "codex_history", 100),
    "new": MadeUp("a session of 1 MB", "histories large", 1),
    "large": MadeUp("one session of 100 MB", "histories large", 100),
    "images": MadeUp("one session of images, 1 GB", "histories images", 1000),
    "5k": MadeUp("a session of 5,000 requests", "histories long", 5_000),
    "50k": MadeUp("a session of 50,000 requests", "histories long", 50_000),
    **{
        prefix + shape: MadeUp(f"{times * count:,} {shape}", f"histories {shape}", times * count)
        for shape, count in _SHAPE_COUNTS.items()
        for prefix, times in (("", 1), ("10x", 10))
    },
}


def prepare(name: str, scratch: Path, real: Path) -> Path:
    """Return the input's file or folder, making it if need be. Real sessions may be absent."""
    if name in MADE_UP:
        return _made(scratch / "inputs" / name, MADE_UP[name])
    return {"small": ROOT / "sample_sessions" / "debugging.jsonl", "real": real}[name]


def _made(folder: Path, wanted: MadeUp) -> Path:
    path = folder / ("sessions" if wanted.is_folder else "session.jsonl")
    stamp, version = folder / "finished", f"{wanted.maker} {wanted.size}"
    if not stamp.is_file() or stamp.read_text() != version:
        print(f"making {path}", file=sys.stderr)
        if folder.exists():
            shutil.rmtree(folder)
        # Not in this process, whose peak memory every measured command would inherit.
        maker = [sys.executable, "-m", *f"benchmarks.{wanted.maker}".split()]
        output_of([*maker, str(path), str(wanted.size)], os.environ, ROOT)
        stamp.write_text(version)
    return path
