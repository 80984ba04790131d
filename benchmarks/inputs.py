"""The inputs of the benchmark. Generated ones are kept, until their generator changes."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REAL_SESSIONS = ROOT.parent / "shared" / "sessions" / "real"
DESCRIPTIONS = {
    "small": "one small session",
    "real": "the real sessions",
    "compacted": "opus-two-compactions.jsonl",
    "49mb": "a generated history of 49 MB",
    "100mb": "a generated history of 100 MB",
    "1gb": "a generated history of 1 GB",
    "5k": "one session of 5,000 requests",
    "50k": "one session of 50,000 requests",
    "images": "one 1 GB session of images",
}
_GENERATED = {
    "49mb": ("history", 49),
    "100mb": ("history", 100),
    "1gb": ("history", 1000),
    "5k": ("long", 5_000),
    "50k": ("long", 50_000),
    "images": ("images", 1000),
}


def prepare(name: str, scratch: Path, real: Path) -> Path:
    """The input's file or folder. Real sessions may be absent."""
    if name in _GENERATED:
        return _generated(scratch / "inputs" / name, *_GENERATED[name])
    return {
        "small": ROOT / "sample_sessions" / "debugging.jsonl",
        "real": real,
        "compacted": real / DESCRIPTIONS["compacted"],
    }[name]


def session_files(path: Path) -> list[Path]:
    return sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]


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
    sources = [ROOT / "benchmarks" / "histories.py", *sorted(ROOT.glob("tools/madeup/*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
