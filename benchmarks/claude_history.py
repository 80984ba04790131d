"""This writes a large made-up Claude Code history.

Run it as `python -m benchmarks.claude_history FOLDER MEGABYTES`.
"""

import argparse
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tools.madeup.agent import Setting
from tools.madeup.claude_code import ClaudeCodeAgent
from tools.madeup.dice import Dice
from tools.madeup.languages import TYPESCRIPT
from tools.madeup.turns import SESSION_BYTES, play_until

_START = datetime(2026, 12, 2, 9, tzinfo=UTC)
_PROJECT, _MODEL = "/home/dev/parcel-api", "claude-opus-5-5"


def claude_history(folder: Path, megabytes: float) -> None:
    """Write sessions as they lie under ~/.claude/projects until they are this large together."""
    dice, left, start = Dice("claude history"), int(megabytes * 1_000_000), _START
    unfinished = folder / _PROJECT.replace("/", "-") / "unfinished"
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    while left > 0:
        start += timedelta(minutes=199)
        setting = Setting(str(start), start, _PROJECT, TYPESCRIPT, "anthropic", _MODEL, 1.5)
        with unfinished.open("wb") as file:
            agent = ClaudeCodeAgent(file, setting)
            play_until(agent, min(left, dice.mostly_small(*SESSION_BYTES)))
        agent.write_side_calls(unfinished.rename(unfinished.with_name(f"{agent.id}.jsonl")))
        left -= agent.bytes_written


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=claude_history.__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("megabytes", type=int)
    claude_history(**vars(parser.parse_args()))
