"""Fuzz the reader, and all that lies behind it, with atheris (`pip install atheris`).

    python -m tools.fuzz_reader [AGENT] -max_total_time=600 -max_len=4096 [CORPUS_FOLDER]

The options are libFuzzer's. An input's first byte picks the target. Either the rest is given to
the reader as it is, or it steers changes to the bytes or the values of a session, an event
stream or a staged session, which then goes through one command. With an agent's name, such as
`codex`, the sessions are that agent's samples.
"""

import io
import json
import os
import pkgutil
import sys
import tempfile
from importlib import import_module

import atheris

with atheris.instrument_imports(include=["siftkit"], exclude=["siftkit.sift"]):
    import siftkit

    # Most modules load on first use, which has to happen here for them to be instrumented.
    for module in pkgutil.walk_packages(siftkit.__path__, "siftkit."):
        import_module(module.name)

from siftkit.agents.known import AGENTS
from siftkit.errors import InputError
from siftkit.history.reading import read_sessions
from tests.cli import run
from tests.input import examples, mutations
from tests.shared import SAMPLES

_LONGEST_TEXT, _LINES_OF_A_SEED = 200, 40


def check_reader(data: bytes) -> None:
    """Whatever is read is a sound tree."""
    try:
        for session in read_sessions(io.BytesIO(data), "fuzz"):
            assert len(session.positions) == len(session.entries)
            assert all(parent < position for position, parent in enumerate(session.parents))
            assert all(isinstance(entry.content.text, str) for entry in session.entries)
    except InputError:
        pass


def seeds() -> list[list[object]]:
    plain = examples.objects(examples.varied(200))
    staged = run("sift", stdin=examples.as_lines(plain)).data
    return [plain, plain, examples.as_events(plain), list(map(json.loads, staged.splitlines()))]


def seeds_of(agent: str) -> list[list[object]]:
    """Cut an agent's samples into short sessions, so that most changes meet a field that counts."""

    def shortened(fields: dict[str, object]) -> dict[str, object]:
        return {
            key: each[:_LONGEST_TEXT] if type(each) is str else each for key, each in fields.items()
        }

    found = []
    for path in sorted((SAMPLES / agent).rglob("*.jsonl")):
        lines = [json.loads(each, object_hook=shortened) for each in path.read_bytes().splitlines()]
        starts = range(1, len(lines), _LINES_OF_A_SEED // 2)
        found += [[lines[0], *lines[at : at + _LINES_OF_A_SEED]] for at in starts]
    return found


def run_one(data: bytes) -> None:
    choices = atheris.FuzzedDataProvider(data[1:])

    def below(count: int) -> int:
        return int(choices.ConsumeIntInRange(0, count - 1))

    target = data[0] % 8 if data else 0
    if target < 3:
        check_reader((b"", examples.as_lines(SEEDS[0][:1]), b"{\n")[target] + data[1:])
        return
    entries, command = SEEDS[below(len(SEEDS))], mutations.COMMANDS[below(len(mutations.COMMANDS))]
    form = mutations.FORMATS[below(len(mutations.FORMATS))]
    if target < 5:
        changed = mutations.with_other_bytes(examples.as_lines(entries), below)
    else:
        changed = mutations.with_other_values(entries, below)
    check_reader(changed)
    if target != 3:
        mutations.survives(command, changed, form)


if __name__ == "__main__":
    os.environ["HOME"] = os.path.join(tempfile.gettempdir(), "no-home")
    for each in AGENTS.values():
        os.environ[each.folder_variable] = os.path.join(os.environ["HOME"], each.name)
    SEEDS = seeds_of(sys.argv.pop(1)) if AGENTS.keys() & sys.argv[1:2] else seeds()
    atheris.Setup(sys.argv, run_one)
    atheris.Fuzz()
