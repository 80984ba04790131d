"""What is timed: each command, a pipe, and the API."""

import shlex
import sys
from pathlib import Path

SIFTKIT = [sys.executable, "-m", "siftkit"]
_COMPRESSOR = f"{Path(__file__).with_name('compressor.py')}:compress"

COMMANDS = (
    "tune",
    "savings",
    "savings --by-tool",
    "compare",
    "report",
    "replay",
    "replay --policy optimal",
    "stats",
    "stats --by-project",
    "stats --by-month",
    "stats --by-turn",
    "stats --misses",
    "stats --dearest",
    "stats --context",
    "sections",
    "diff",
    "check",
    "try",
)
STAGES = ("redact", "sift", "slim", "mask", "compact", "apply", "retrieve")
PIPES = (
    "sift | slim | compact | savings",
    "redact | stats --dearest",
    "apply | savings",
)
CALLS = (
    "siftkit.savings(path)",
    "siftkit.stats(path, by='dearest')",
    "siftkit.try_tools(path, python=tool)",
    "list(siftkit.redact(path))",
    "list(siftkit.apply(path, python=tool))",
)
_NEEDED = {
    "report": ["-o", "-"],
    "check": ["--max-cost", "1000000"],
    "try": ["--python", _COMPRESSOR],
    "apply": ["--python", _COMPRESSOR],
}


def command(job: str, path: Path) -> list[str]:
    if job in CALLS:
        program = f"import sys, siftkit; path, tool = sys.argv[1:]; {job}"
        return [sys.executable, "-c", program, str(path), _COMPRESSOR]
    parts = [part.split() for part in job.split(" | ")]
    first, *rest = ([*SIFTKIT, *words, *_NEEDED.get(words[0], ())] for words in parts)
    first.append(str(path))
    if not rest:
        return first
    return ["bash", "-o", "pipefail", "-c", " | ".join(map(shlex.join, [first, *rest]))]
