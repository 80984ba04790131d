"""The four stages: a session in, the same session with one more extension out."""

from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from siftkit.errors import SettingError
from siftkit.ledger import trace as kinds
from siftkit.ledger.catalogue import Catalogue
from siftkit.ledger.changes import FROM_THE_START
from siftkit.ledger.ledger import Ledger
from siftkit.ledger.trace import Step
from siftkit.session.entries import mapping, message_of
from siftkit.session.jsontext import Json
from siftkit.session.model import Problem, Session
from siftkit.settings import table
from siftkit.settings.model import SWITCHES, Choices, Settings, Values
from siftkit.sift import stash
from siftkit.sift.extension import sift_details
from siftkit.stages import sift, slim
from siftkit.stages.compress import Compression, Mapper
from siftkit.stages.prepare import traced
from siftkit.stages.rewrite import rewrite
from siftkit.stages.simulation import Simulation
from siftkit.stages.staged import Staging

STAGES = {"sift": 0, "slim": 0, "mask": 1, "compact": 2}  # by their place in a pipe
_SWITCHED_ON: dict[str, Values] = {
    "sift": {"sift": True},
    "slim": {"slim": True},
    "mask": {"mask": True},
    "compact": {"policy": "dp"},
}
_OWN_SETTINGS = {
    "sift": table.SIFT,
    "slim": table.SLIM,
    "mask": table.MASK,
    "compact": (*table.COMPACTION, table.MAX_COMPACTIONS, *table.DP),
}


class Stage(Struct, frozen=True):
    name: str
    choices: Choices
    catalogue: Catalogue
    stash_root: str | None = None

    def apply(
        self, session: Session, mapper: Mapper = map, wanted: Callable[[Step], bool] | None = None
    ) -> tuple[Iterator[Json], list[Problem]] | None:
        """The staged session, and what the user should know of it. None if no request is wanted."""
        tokenizer = (
            self.choices.options.get("tokenizer")
            if session.staged
            else self.choices.given.get("tokenizer")
        )
        session, trace, earlier = traced(session, self.catalogue, tokenizer)
        if wanted and not any(step.usage and wanted(step) for step in trace.steps):
            return None
        problems = [] if earlier else list(trace.problems)
        earlier = earlier or Staging(session.file, [], {})
        self._check_order(earlier.stages)
        staging = Staging(
            earlier.file, list(dict.fromkeys([*earlier.stages, self.name])), self._settings(earlier)
        )
        settings = Settings(**staging.settings)
        compression = None
        if self.name == "sift" and settings.sift and not trace.sift_ran:
            folder = self._stash_folder(session)
            compression = Compression(session, trace, str(folder) if folder else None, mapper)
        simulation = Simulation(trace, settings)
        if compression:
            self._sift(session, simulation.ledger, settings, compression)
        elif self.name == "slim":
            problems += _slim(session, simulation.ledger, settings)
        outcome = simulation.outcome(settings)
        return rewrite(session, outcome, staging, from_hook=settings.policy != "pi"), problems

    def _check_order(self, done: list[str]) -> None:
        if any(STAGES.get(name, 0) > STAGES[self.name] for name in done):
            order = sorted(dict.fromkeys([*done, self.name]), key=lambda name: STAGES.get(name, 0))
            works = " | ".join(f"siftkit {name}" for name in order)
            raise SettingError(f"{self.name} cannot follow {done[-1]}; this order works: {works}")

    def _settings(self, earlier: Staging) -> Values:
        """What the earlier stages recorded, and all of this stage's settings."""
        switch = _SWITCHED_ON[self.name]
        ambient = {
            key: value
            for key, value in self.choices.ambient.items()
            if key not in SWITCHES or key in switch
        }
        chosen = Choices(self.choices.options, ambient).resolve(switch)
        own = {
            name: getattr(chosen, name)
            for name in (*switch, *(each.name for each in _OWN_SETTINGS[self.name]))
        }
        done = earlier.settings
        if (
            self.name == "sift"
            and done.get("sift")
            and (self.stash_root or any(done[key] != own[key] for key in own))
        ):
            raise SettingError(
                "this session was already sifted with other settings, and its originals are gone;"
                " run sift once, on the original"
            )
        if self.name == "slim" and done.get("slim"):
            own["sections"] = tuple(sorted({*done["sections"], *own["sections"]}))
        shared = ("window", "price")
        before = {name: ambient[name] for name in shared if name in ambient}
        after = {
            name: self.choices.options[name] for name in shared if name in self.choices.options
        }
        return before | done | after | own

    def _stash_folder(self, session: Session) -> Path | None:
        if not self.stash_root:
            return None
        try:
            return stash.session_folder(Path(self.stash_root), session.header["id"])
        except stash.StashError as error:
            raise SettingError(f"--stash: {error}") from None

    def _sift(
        self, session: Session, ledger: Ledger, settings: Settings, compression: Compression
    ) -> None:
        folder = self._stash_folder(session)
        for position in sift.compressed(ledger.steps, settings):
            message, outcome = message_of(session.entries[position]), compression.outcomes[position]
            if folder and outcome.stashed:
                stash.store(folder, outcome.stashed)
            message["content"] = [{"type": "text", "text": outcome.text}]
            message["details"] = sift_details(message.get("details"), outcome)
        running = sift.prompts_with_sift(ledger)
        for position, message in _system_messages(session, ledger):
            is_folded = ledger.steps[position].kind == kinds.COMPACTION
            before = ledger.prompt_before(position)
            if (before if is_folded else position) not in running:
                sift.add_to_prompt(message, declare=is_folded or before == FROM_THE_START)


def _slim(session: Session, ledger: Ledger, settings: Settings) -> list[Problem]:
    names = slim.part_names(ledger, settings.sections) if settings.slim else set()
    for _, message in _system_messages(session, ledger):
        slim.drop_from_prompt(message, names)
    absent = [name for name in settings.sections if not slim.part_names(ledger, [name])]
    if not absent or settings.sections == Settings().sections:
        return []
    return [Problem(1, f"the stored prompt has no section {', '.join(absent)}", damage=False)]


def _system_messages(session: Session, ledger: Ledger) -> Iterator[tuple[int, Json]]:
    for position, (entry, step) in enumerate(zip(session.entries, ledger.steps, strict=True)):
        if step.kind == kinds.SYSTEM:
            yield position, message_of(entry)
        elif step.kind == kinds.COMPACTION and (folded := mapping(entry.get("systemMessage"))):
            yield position, folded
