"""What is timed, and on which inputs."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import orjson

from benchmarks.measure import Failed, Figure, output_of, repeat

SIFTKIT = [sys.executable, "-m", "siftkit"]
_ARGUMENTS = {
    "stats": "stats",
    "savings": "savings --by-tool",
    "all-savings": "savings",
    "replay": "replay",
    "optimal": "replay --policy optimal",
    "sections": "sections",
    "compare": "compare",
    "tune": "tune",
    "diff": "diff",
    "report": "report -o -",
    "check": "check --max-cost 1000000",
    "sift": "sift",
    "slim": "slim",
    "mask": "mask",
    "compact": "compact",
}
LABELS = {
    **{name: f"`{arguments}`" for name, arguments in _ARGUMENTS.items()},
    "retrieve": "`retrieve KEY`",
    "pipe": "`sift`, `slim`, `compact` and `savings` in a pipe",
    "api": "`siftkit.savings()`, one process",
}
_API_CALL = "import sys, siftkit; siftkit.savings(sys.argv[1], cache=True)"
# Slow commands run only on the sizes where they tell something.
PLAN = {
    "small": [name for name in LABELS if name != "tune"],
    "real": list(LABELS),
    "compacted": ["replay"],
    "49mb": [name for name in LABELS if name not in ("optimal", "tune", "retrieve")],
    "100mb": ["stats", "savings"],
    "1gb": ["stats", "savings"],
    "5k": ["all-savings", "replay", "optimal"],
    "50k": ["all-savings", "replay"],
    "images": ["stats", "all-savings", "report"],
}


class Bench:
    """Runs commands away from the user's cache, Pi folder, variables and configuration."""

    def __init__(self, scratch: Path, repeats: int) -> None:
        self.scratch, self.repeats = scratch, repeats
        self._cache = scratch / "cache"
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("DP_", "SIFT_", "PI_", "PYTHONDONTWRITEBYTECODE"))
        } | {"SIFTKIT_CACHE_DIR": str(self._cache), "PI_CODING_AGENT_DIR": str(scratch / "agent")}
        scratch.mkdir(parents=True, exist_ok=True)
        (scratch / "siftkit.toml").write_text("# Ends the search for a configuration file.\n")

    def floor(self, path: Path) -> Figure:
        command = [sys.executable, str(Path(__file__).with_name("floor.py")), str(path)]
        # Every ratio rests on this figure, so it gets more tries than the rest.
        return repeat(command, self.environment, self.scratch, 3 * self.repeats)

    def first_and_again(self, job: str, path: Path) -> tuple[Figure, Figure]:
        """With an empty cache, and with what that run left in it."""
        command = self._command(job, str(path))
        run = (command, self.environment, self.scratch, self.repeats)
        return repeat(*run, before_each=self._empty_cache), repeat(*run)

    def output_tokens(self, path: Path) -> int:
        rows = self._output("stats", "--format", "jsonl", str(path)).splitlines()
        return sum(orjson.loads(row)["output_tokens"] for row in rows)

    def settings_tried(self, path: Path) -> int:
        tuned = orjson.loads(self._output("tune", "--format", "json", str(path)))
        return int(tuned["settings_tried"])

    def _empty_cache(self) -> None:
        if self._cache.exists():
            shutil.rmtree(self._cache)

    def _output(self, *arguments: str) -> bytes:
        return output_of([*SIFTKIT, *arguments], self.environment, self.scratch)

    def _command(self, job: str, path: str) -> list[str]:
        if job == "api":
            return [sys.executable, "-c", _API_CALL, path]
        if job == "pipe":
            stages = (["sift", path], ["slim"], ["compact"], ["savings"])
            line = " | ".join(shlex.join([*SIFTKIT, *stage]) for stage in stages)
            return ["bash", "-o", "pipefail", "-c", line]
        if job == "retrieve":
            marker = re.search(rb"<<stash:[0-9a-f]{24}>>", self._output("diff", path))
            if not marker:
                raise Failed("sift stashes nothing here")
            return [*SIFTKIT, "retrieve", marker[0].decode(), path]
        return [*SIFTKIT, *_ARGUMENTS[job].split(), path]
