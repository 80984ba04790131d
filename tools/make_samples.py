"""Writes the made-up sessions in sample_sessions/: `python -m tools.make_samples [FOLDER]`."""

import argparse
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from tools.madeup.agent import Agent, Setting
from tools.madeup.claude_code import ClaudeCodeAgent
from tools.madeup.codex import CodexAgent
from tools.madeup.languages import PYTHON, TYPESCRIPT

SAMPLES_FOLDER = Path(__file__).parents[1] / "sample_sessions"
_PARCEL_API = ("/home/dev/parcel-api", TYPESCRIPT)
_DEPOT_JOBS = ("/home/dev/depot-jobs", PYTHON)
_OPUS = ("anthropic", "claude-opus-4-5")
_NEWER_OPUS = ("anthropic", "claude-opus-4-6")
_SONNET = ("anthropic", "claude-sonnet-4-6")
_HAIKU = ("anthropic", "claude-haiku-4-5")
_CODEX = ("openai", "gpt-5.3-codex")
_ROUTINES = (
    "search skim read edit edit check edit edit test",
    "skim read edit edit fail edit edit check edit test",
    "log json read edit edit edit fail edit test",
    "skim read write edit edit check edit edit test diff",
)


def _refactor(agent: Agent) -> None:
    turn = agent.turn
    turn("Tariff rules are all over the code. Map them.", "tariff", "list notes skim search plan")
    turn("How do quotes use them?", "quote", "skim read missing skim history")
    turn("Give tariffs one module.", "tariff", "plan read write edit edit check skim edit test")
    turn("Move quotes over to it.", "quote", "skim write read edit edit fail edit test")
    turn("Same for invoices.", "invoice", "search skim write read edit edit check edit test")
    turn("Do our zones match the carrier's?", "zone", "html csv json plan read edit test")
    turn("Refunds next. Mind the rounding.", "refund", "plan write read edit edit fail edit test")
    turn("Show me what we have so far.", "tariff", "diff build")
    turn("Bookings still use the old path.", "booking", "search skim read edit edit edit test")
    turn("Split the manifest code in two.", "manifest", "read write write edit check edit test")
    agent.pause(minutes=48)
    turn("Back. Staging logs errors for labels.", "label", "log skim read edit fail edit test")
    turn("Do the workers need new limits?", "batch", "yaml plan read edit edit build")
    turn("Convert the routes too.", "route", "skim write read edit edit check edit test")
    turn("Contracts can override a price. Keep that.", "contract", "read edit fail edit edit test")
    turn("Anything left on the old rules?", "tariff", "search skim edit edit check edit edit test")
    turn("Tidy the claim code while we're here.", "claim", "read edit edit check edit test")
    turn("Make payments round the same way.", "payment", "read edit edit fail edit edit test")
    turn("Last look, then sum it up for the review.", "tariff", "diff build test")


def _debugging(agent: Agent) -> None:
    turn = agent.turn
    turn("Last night's shipment sync stopped halfway. Why?", "shipment", "list log log search read")
    turn("Which shipments are stuck?", "shipment", "json json csv missing")
    turn("Is it the worker settings?", "batch", "yaml history log read")
    turn("Reproduce it in a test and fix it.", "shipment", "write fail read edit fail edit test")
    turn("I ran the job again. Is it clean now?", "shipment", "log json diff")


def _migration(agent: Agent) -> None:
    turn = agent.turn
    turn("Pallets move to the new store. Read up on it first.", "pallet", "huge list read search")
    turn("What does the data look like?", "pallet", "csv json notes read")
    turn("Write the migration.", "pallet", "read write fail edit edit test")
    before_detour = agent.recorder.bookmark()
    turn("Try writing to both stores for a while.", "scan", "read edit edit fail log edit fail")
    agent.recorder.branch_from(before_detour)
    turn("Switch scans over in one step.", "scan", "search read edit read edit check edit test")
    turn("Now the depots.", "depot", "yaml read edit edit read edit test diff")
    agent.compact()
    turn("Go on with the vehicles.", "vehicle", "read edit edit fail edit test")
    agent.pause(minutes=25)
    turn("The dry run is done. Check its log.", "pallet", "log json read edit test")
    turn("Remove the old store.", "pallet", "search read edit edit check edit test diff")


def _question(agent: Agent) -> None:
    agent.turn("When does a delivery slot expire?", "slot", "search read")
    agent.turn("Do the docs agree?", "slot", "notes")


def _long_day(agent: Agent, task: str, nouns: str, then: Mapping[str, Callable[[], None]]) -> None:
    """The same task for each noun. `then` says what happens after some of them."""
    for number, noun in enumerate(nouns.split()):
        steps = _ROUTINES[number % len(_ROUTINES)]
        agent.turn(task.format(noun), noun, steps)
        if noun in then:
            then[noun]()


def _audit_log(agent: Agent) -> None:
    nouns = "order payment refund invoice claim contract account booking quote label tariff zone"
    then = {"invoice": partial(agent.pause, 55), "quote": partial(agent.pause, 12)}
    _long_day(agent, "Every change to the {}s must reach the audit log.", nouns, then)


def _retries(agent: Agent) -> None:
    nouns = "shipment scan batch pallet manifest vehicle depot route crate carrier slot parcel"
    then = {"vehicle": partial(agent.switch_model, *_NEWER_OPUS)}
    _long_day(agent, "Make the {} job safe to retry.", nouns, then)


def _currencies(agent: Agent) -> None:
    nouns = "tariff quote invoice refund payment claim contract order account booking zone label"
    then = {"claim": partial(agent.recorder.set_thinking, "high")}
    _long_day(agent, "Amounts of {}s need a currency now.", nouns, then)


def _time_zones(agent: Agent) -> None:
    nouns = "slot route depot shipment scan vehicle manifest batch carrier pallet crate parcel"
    then = {"manifest": partial(agent.pause, 95)}
    _long_day(agent, "Store the times of {}s in UTC.", nouns, then)


def _on(month: int, day: int, hour: int) -> datetime:
    return datetime(2026, month, day, hour, 12, tzinfo=UTC)


# The refactor's scale brings its context close to Pi's threshold, but not over it.
SAMPLES: dict[str, tuple[Setting, Callable[[Agent], None]]] = {
    "audit-log.jsonl": (
        Setting("audit log", _on(11, 17, 8), *_PARCEL_API, *_NEWER_OPUS, scale=1.9),
        _audit_log,
    ),
    "retries.jsonl": (
        Setting("safe retries", _on(11, 24, 10), *_DEPOT_JOBS, *_SONNET, scale=2.3),
        _retries,
    ),
    "refactor.jsonl": (
        Setting("tariff refactor", _on(12, 1, 9), *_PARCEL_API, *_OPUS, scale=1.3),
        _refactor,
    ),
    "debugging.jsonl": (
        Setting("stuck shipment sync", _on(12, 2, 7), *_DEPOT_JOBS, *_CODEX, scale=1.4),
        _debugging,
    ),
    "compacted-migration.jsonl": (
        Setting("store migration", _on(12, 4, 13), *_DEPOT_JOBS, *_SONNET, scale=2.0),
        _migration,
    ),
    "quick-question.jsonl": (
        Setting("slot expiry", _on(12, 7, 16), *_PARCEL_API, *_HAIKU),
        _question,
    ),
    "currencies.jsonl": (
        Setting("currencies", _on(12, 10, 9), *_PARCEL_API, *_NEWER_OPUS, scale=1.9),
        _currencies,
    ),
    "time-zones.jsonl": (
        Setting("time zones", _on(12, 15, 11), *_DEPOT_JOBS, *_SONNET, scale=2.3),
        _time_zones,
    ),
}


def _write_codex_sample(path: Path) -> None:
    setting = Setting("parcel weights", _on(12, 17, 10), *_DEPOT_JOBS, "openai", "gpt-6.3-astra")
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        turn = CodexAgent(file, setting, limit=16_000).turn
        turn("Parcel weights are rounded twice. Find where.", "parcel", "search read skim read")
        turn("Round them once.", "parcel", "edit edit fail edit test")
        turn("Do labels show the same weight?", "label", "search read edit check test")


def _write_claude_code_sample(path: Path) -> None:
    setting = Setting("late labels", _on(12, 18, 9), *_PARCEL_API, "anthropic", "claude-opus-5-5")
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        agent = ClaudeCodeAgent(file, setting, limit=16_000)
        agent.turn("Labels are printed late. Find out why.", "label", "search read skim read")
        agent.turn("Print them when the order is paid.", "label", "edit edit fail edit test")
        agent.turn("Does the invoice wait too?", "invoice", "search read edit check test")
    agent.write_side_calls(path)


def write_samples(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (setting, play) in SAMPLES.items():
        with (folder / name).open("wb") as file:
            play(Agent(file, setting))
    _write_claude_code_sample(folder / "claude-code" / "late-labels.jsonl")
    _write_codex_sample(folder / "codex" / "parcel-weights.jsonl")


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the made-up sample sessions.")
    parser.add_argument("folder", nargs="?", type=Path, default=SAMPLES_FOLDER)
    write_samples(parser.parse_args().folder)


if __name__ == "__main__":
    main()
