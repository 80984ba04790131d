"""Large made-up inputs for benchmarks. A megabyte is 1,000,000 bytes.

python -m benchmarks.histories history FOLDER MEGABYTES
python -m benchmarks.histories long FILE REQUESTS
python -m benchmarks.histories large FILE MEGABYTES
python -m benchmarks.histories images FILE MEGABYTES
python -m benchmarks.histories SHAPE FILE COUNT  (the shapes are those of shapes.py)
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from benchmarks.shapes import SHAPES, write_shape
from tools.madeup import prose
from tools.madeup.agent import Agent, Setting
from tools.madeup.dice import WORDS, Dice
from tools.madeup.languages import PYTHON, TYPESCRIPT

MEGABYTE = 1_000_000
_START = datetime(2026, 6, 1, 8, tzinfo=UTC)
_PROJECTS = (
    ("/home/dev/parcel-api", TYPESCRIPT),
    ("/home/dev/depot-jobs", PYTHON),
    ("/home/dev/tracking-site", TYPESCRIPT),
)
_MODELS = (
    ("anthropic", "claude-opus-4-5"),
    ("anthropic", "claude-sonnet-4-6"),
    ("openai", "gpt-5.3-codex"),
)
# Weighted so that reads, other results, calls and details share the bytes as in real sessions.
_STEP_WEIGHTS = {
    "read": 24, "notes": 8, "write": 40, "edit": 40, "search": 4, "test": 6, "fail": 3, "check": 2,
    "list": 4, "history": 2, "missing": 2, "log": 1, "build": 1, "json": 1, "html": 1, "csv": 1,
    "yaml": 2, "huge": 2,
}  # fmt: skip
_STEPS = [step for step, weight in _STEP_WEIGHTS.items() for _ in range(weight)]
# These take exactly one request each, which lets a session end on a given count.
_SMALL_STEPS = ("read", "write", "test", "fail", "check", "list", "history", "json", "notes")
_SESSION_BYTES = (30_000, 3 * MEGABYTE)
# Generous, so that a session's last turn does not run far past its size.
_BYTES_PER_STEP = 20_000


def _setting(name: str, number: int = 0, scale: float = 1.0) -> Setting:
    start = _START + timedelta(minutes=211 * number)
    project = _PROJECTS[number % len(_PROJECTS)]
    model = _MODELS[number // len(_PROJECTS) % len(_MODELS)]
    return Setting(f"{name} {number}", start, *project, *model, scale)


def _turn(agent: Agent, steps: list[str]) -> None:
    dice = agent.dice
    if dice.chance(0.05):
        agent.pause(minutes=dice.between(6, 90))
    noun = dice.pick(WORDS["noun"])
    agent.turn(dice.fill_any(prose.REQUESTS, noun=noun), noun, " ".join(steps))


def _history_session(folder: Path, number: int, size: int) -> Path:
    setting = _setting("history", number, scale=1.5)
    project_folder = folder / f"--{setting.cwd.strip('/').replace('/', '-')}--"
    path = project_folder / f"{setting.start:%Y-%m-%dT%H-%M-%S}_{number:05}.jsonl"
    _usual_session(path, setting, size)
    return path


def large_session(path: Path, megabytes: float) -> None:
    """Like those of a history, but of any size."""
    _usual_session(path, _setting("large session", scale=1.5), int(megabytes * MEGABYTE))


def _usual_session(path: Path, setting: Setting, size: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        agent = Agent(file, setting)
        while (left := size - agent.recorder.bytes_written) > 0:
            count = min(agent.dice.mostly_small(2, 24), 1 + left // _BYTES_PER_STEP)
            steps = [agent.dice.pick(_STEPS) for _ in range(count)]
            # One diff a turn at most, after a fresh edit, so that no two are alike.
            _turn(agent, [*steps, "edit", "diff"] if agent.dice.chance(0.15) else steps)


def history(folder: Path, megabytes: float) -> list[Path]:
    """Sessions of 30 kB to 3 MB in Pi's folder layout, a few percent over that size in all.

    Only one-line results, such as the confirmation of an edit, ever repeat.
    """
    dice, sizes, left = Dice("history"), [], int(megabytes * MEGABYTE)
    while left > 0:
        sizes.append(max(_SESSION_BYTES[0], min(left, dice.mostly_small(*_SESSION_BYTES))))
        left -= sizes[-1]
    with ProcessPoolExecutor() as pool:
        return list(pool.map(_history_session, [folder] * len(sizes), range(len(sizes)), sizes))


def long_session(path: Path, requests: int) -> None:
    """Exactly that many requests with small results, compacted at Pi's threshold."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        agent = Agent(file, _setting("long session", scale=0.25))
        while (left := requests - agent.recorder.requests) > 0:
            steps = min(left - 1, agent.dice.between(2, 16))
            _turn(agent, [agent.dice.pick(_SMALL_STEPS) for _ in range(steps)])


def image_session(path: Path, megabytes: float) -> None:
    """Screenshots of 1 to 3 MB each, until the file has at least that size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        agent = Agent(file, _setting("screenshots"))
        while agent.recorder.bytes_written < megabytes * MEGABYTE:
            _turn(agent, ["image", "edit"])


def main(arguments: list[str] | None = None) -> None:
    writers: dict[str, Callable[[Path, int], object]] = {
        "history": history,
        "long": long_session,
        "images": image_session,
    }
    writers |= {"large": large_session, **{name: partial(write_shape, name) for name in SHAPES}}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=writers)
    parser.add_argument("path", type=Path, help="the folder or file to write")
    parser.add_argument("size", type=int, help="megabytes, or a count")
    options = parser.parse_args(arguments)
    if options.size < 1:
        parser.error("the size must be at least 1")
    writers[options.kind](options.path, options.size)


if __name__ == "__main__":
    main()
