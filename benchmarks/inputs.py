"""The inputs of the benchmark. Generated ones are kept, until their generator changes."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REAL_SESSIONS = ROOT.parent / "shared" / "sessions" / "real"
SHAPE_COUNTS = {
    "compactions": 100,
    "branches": 400,
    "changed-branches": 600,
    "tools": 300,
    "models": 200,
    "sections": 200,
}
DESCRIPTIONS = {
    "small": "a session of 0.2 MB",
    "real": "12 real sessions, 9.3 MB",
    "compacted": "a real session of 2.4 MB",
    "49mb": "a history of 49 MB",
    "100mb": "a history of 100 MB",
    "1gb": "a history of 1 GB",
    "large": "a session of 30 MB",
    "5k": "a session of 5,000 requests",
    "50k": "a session of 50,000 requests, 103 MB",
    "images": "a session of images, 1 GB",
}
_GENERATED = {
    "49mb": ("history", 49),
    "100mb": ("history", 100),
    "1gb": ("history", 1000),
    "large": ("large", 30),
    "5k": ("long", 5_000),
    "50k": ("long", 50_000),
    "images": ("images", 1000),
    **{shape: (shape, count) for shape, count in SHAPE_COUNTS.items()},
    **{f"10x{shape}": (shape, 10 * count) for shape, count in SHAPE_COUNTS.items()},
}


def prepare(name: str, scratch: Path, real: Path) -> Path:
    """The input's file or folder. Real sessions may be absent."""
    if name in _GENERATED:
        return _generated(scratch / "inputs" / name, *_GENERATED[name])
    return {
        "small": ROOT / "sample_sessions" / "debugging.jsonl",
        "real": real,
        "compacted": real / "opus-two-compactions.jsonl",
    }[name]


def _generated(folder: Path, kind: str, size: int) -> Path:
    path = folder / ("sessions" if kind == "history" else "session.jsonl")
    stamp, version = folder / "generator", f"{kind} {size} {_generator_digest()}"
    if not stamp.is_file() or stamp.read_text() != version:
        print(f"generating {path}", file=sys.stderr)
        if folder.exists():
            shutil.rmtree(folder)
        # Not in this process, whose peak memory every measured command would inherit.
        command = [sys.executable, "-m", "benchmarks.histories", kind, str(path), str(size)]
        subprocess.run(command, cwd=ROOT, check=True)
        stamp.write_text(version)
    return path


def _generator_digest() -> str:
    sources = [ROOT / "benchmarks" / name for name in ("histories.py", "shapes.py")]
    sources += sorted(ROOT.glob("tools/madeup/*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
