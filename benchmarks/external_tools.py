"""What trying another's tool costs in CPU time, on the sessions in a folder.

Usage: python -m benchmarks.external_tools FOLDER

A command's time is the least of three, over all its processes, which only Linux can sum. The host's
leaves out imports and the loading of the extension; it needs `pi` on PATH.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from tabulate import tabulate

from siftkit.external.extension import ExtensionToReplay, replay
from siftkit.external.pi_install import find_pi
from siftkit.external.processes import scratch_folder
from siftkit.external.serve import CompressorInput, load
from siftkit.history.reading import read_sessions
from siftkit.session.kinds import RESULT
from siftkit.session.model import Session

TOOLS = Path(__file__).resolve().parents[1] / "tests/external/tools"
_REPEATS = 3
_SUMMED_BY_THE_KERNEL = """
import ctypes, os, subprocess, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # adopt orphans, so that their time counts too
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
try:
    while os.wait():
        pass
except ChildProcessError:
    print(sum(os.times()[2:4]))
"""


def cpu_seconds(*arguments: object) -> float:
    siftkit = [sys.executable, "-m", "siftkit", *map(str, arguments), "--no-cache"]
    command = [sys.executable, "-c", _SUMMED_BY_THE_KERNEL, *siftkit]
    return min(float(subprocess.check_output(command)) for _ in range(_REPEATS))


def own_seconds(file: Path, sessions: list[Session]) -> float:
    compress = load(str(file))
    entries = (entry for session in sessions for entry in session.entries)
    texts = [entry.content.text for entry in entries if entry.kind == RESULT]
    started = time.process_time()
    for text in texts:
        compress(CompressorInput(text, "", {}, False))
    return time.process_time() - started


def host_rows(sessions: list[Session]) -> list[list[object]]:
    pi, rows = find_pi(), list[list[object]]()
    with scratch_folder() as folder:
        for session in sessions:
            cutting, masking = (
                replay(ExtensionToReplay(pi, str(TOOLS / name), folder), session)
                for name in ("truncate.ts", "sliding.js")
            )
            plain = min(cutting.plain.seconds, masking.plain.seconds)
            name, requests = os.path.basename(session.file), len(cutting.plain.requests)
            rows.append([name, requests, plain, cutting.run.seconds, masking.run.seconds])
    return rows


def main(folder: str) -> None:
    sessions: list[Session] = []
    for path in sorted(Path(folder).glob("*.jsonl")):
        with path.open("rb") as stream:
            sessions += read_sessions(stream, str(path))
    compressor = TOOLS / "truncate.py"
    rows = [
        ["a first savings", cpu_seconds("savings", folder)],
        ["try --python, with sift beside it", cpu_seconds("try", folder, "--python", compressor)],
        ["apply --python", cpu_seconds("apply", folder, "--python", compressor)],
        ["the compressor's own time", own_seconds(compressor, sessions)],
    ]
    print(tabulate(rows, ["command", "CPU seconds"], "pipe", floatfmt=".2f"), end="\n\n")
    headings = ["one run of the host", "requests", "no extension", "truncating", "masking"]
    print(tabulate(host_rows(sessions), headings, "pipe", floatfmt=".2f"))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
