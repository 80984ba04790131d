"""This times ccusage, which is installed from npm and only sums the recorded usage."""

import os

import orjson

from benchmarks.bench import Bench
from benchmarks.measure import Failed, Figure, output_of

VERSION = "20.0.24"
# By ccusage's name for each agent.
_SESSION_FOLDERS = {
    "pi": ".pi/agent/sessions",
    "claude": ".claude/projects",
    "codex": ".codex/sessions",
}
# It leaves out the usage of some summaries, so its sums are a little under siftkit's.
_MOST_DISAGREEMENT = 0.1


def install(bench: Bench) -> str:
    """Install ccusage unless it is there, and return the path of its command."""
    folder = bench.scratch / f"ccusage-{VERSION}"
    program = folder / "node_modules" / ".bin" / "ccusage"
    if not program.exists():
        folder.mkdir(exist_ok=True)
        npm = ["npm", "install", "--prefix", ".", "--ignore-scripts", "--no-audit", "--no-fund"]
        output_of([*npm, f"ccusage@{VERSION}"], os.environ, folder)
    return str(program)


def time_ccusage(agent: str, input_name: str, bench: Bench) -> Figure:
    """Time it on one agent's sessions, provided that it finds the tokens that siftkit finds."""
    command = [install(bench), agent, "session", "--offline", "--json"]
    expected = bench.output_tokens(input_name)
    bench.empty_home()
    link = bench.home / _SESSION_FOLDERS[agent]
    link.parent.mkdir(parents=True)
    link.symlink_to(bench.path(input_name))
    try:
        counted = orjson.loads(bench.output(command))["totals"]["outputTokens"]
    except (ValueError, LookupError, TypeError):
        raise Failed("it printed no total") from None
    if abs(counted - expected) > _MOST_DISAGREEMENT * expected:
        raise Failed(f"it counted {counted:,} output tokens of {expected:,}")
    return bench.repeat(command)
