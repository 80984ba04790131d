"""Seeded histories on which there is something to advise."""

import json
import os
import random
from pathlib import Path

from siftkit.agents.pi.folders import merged_settings, read_pi_file
from tests.build import Builder, prose, source_code

MODELS = ["claude-sonnet-4-6", "claude-haiku-4-5", "claude-opus-4-6"]  # 1M, 200k and 1M


def history(seed=0, count=6, models=MODELS[:1], requests=(150, 220)):
    chance = random.Random(seed)
    Path("sessions").mkdir(exist_ok=True)
    for number in range(count):
        model, start = models[number * len(models) // count], 1_790_000_000 + 90_000 * number
        session = Builder(f"session-{number}", start=start, provider="anthropic", model=model)
        session.system({"tools": prose(60), "docs": prose(300)}, ["bash", "read", "edit"])
        files, wanted = [], chance.randint(*requests)
        while len(session.entries) < 2 * wanted:
            prompt = session.user()
            for _ in range(chance.randint(1, 6)):
                _call(session, chance, files)
            session.reply()
            if session.prompt > 175_000 and model == MODELS[1]:
                session.compaction(prompt, 2000)
        session.write(f"sessions/{count - number}.jsonl")
    return "sessions"


def _call(session, chance, files):
    roll = chance.random()
    if roll < 0.1:
        files.append(source_code(6, len(session.entries)))
        session.tool("read", {"path": f"module{len(files)}.py"}, files[-1])
    elif roll < 0.15 and files:
        old = chance.choice(chance.choice(files).strip().split("\n"))
        session.tool("edit", {"path": "a.py", "oldText": old, "newText": ""}, "Edited.")
    else:
        session.tool("bash", {"command": "make"}, prose(chance.randint(500, 3000), roll))


def configure(settings, folder=None):
    folder = Path(folder or os.environ["PI_CODING_AGENT_DIR"])
    folder.mkdir(exist_ok=True)
    (folder / "settings.json").write_text(json.dumps(settings))
    return folder


def tiny_sessions(count, start):
    """Add sessions of a cent or two each."""
    for number in range(count):
        name = f"tiny-{start}-{number}"
        session = Builder(name, start=start + 100 * number, provider="anthropic", model=MODELS[0])
        session.turn(1, 200)
        session.write(f"sessions/{name}.jsonl")


def follow(report, monkeypatch):
    """Do what the advice says."""
    file = Path(report["settings_file"])
    settings = merged_settings(read_pi_file(file), report["settings"])
    packages = settings.setdefault("packages", [])
    for words in (line.split() for step in report["steps"] for line in step["shell"]):
        if words[:2] == ["pi", "install"]:
            packages.append(words[-1])
        elif words[:2] == ["pi", "remove"]:
            packages.remove(words[-1])
    configure(settings, file.parent)
    for name, value in report["variables"].items():
        monkeypatch.setenv(name, value)


def overrides(report):
    """Give the advised reserve of each model."""
    found = report["settings"].get("compaction", {}).get("modelOverrides", {})
    return {name: own["reserveTokens"] for name, own in found.items()}


def names(report):
    return [step["name"] for step in report["steps"]]
