"""This writes a large made-up Codex history: `python -m benchmarks.codex_history FOLDER MB`."""

import argparse
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tools.madeup.agent import Setting
from tools.madeup.codex import CodexAgent
from tools.madeup.dice import Dice
from tools.madeup.languages import PYTHON
from tools.madeup.turns import SESSION_BYTES, play_until

_START = datetime(2026, 12, 1, 8, tzinfo=UTC)


def codex_history(folder: Path, megabytes: float) -> None:
    """Write sessions in Codex's layout of folders until they are this large together."""
    dice, left, number = Dice("codex history"), int(megabytes * 1_000_000), 0
    while left > 0:
        left -= _session(folder, number, min(left, dice.mostly_small(*SESSION_BYTES)))
        number += 1


def _session(folder: Path, number: int, size: int) -> int:
    start = _START + timedelta(minutes=211 * number)
    setting = Setting(
        f"codex {number}", start, "/home/dev/depot-jobs", PYTHON, "openai", "gpt-6.3-astra", 1.5
    )
    path = folder / f"{start:%Y/%m/%d}" / "unfinished"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        agent = CodexAgent(file, setting)
        play_until(agent, size)
    path.rename(path.with_name(f"rollout-{start:%Y-%m-%dT%H-%M-%S}-{agent.id}.jsonl"))
    return agent.bytes_written


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=codex_history.__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("megabytes", type=int)
    codex_history(**vars(parser.parse_args()))
